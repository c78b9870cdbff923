#include "fakes/fake_cell.h"
#include "support.h"
#include "varroa/model/secret.h"

#define CAP 4000 /* so the head has 3,000 bytes */

static VrCell *cell;
static VrUplink *uplink;
static VrBuildLog *build_log;

static void set_up(void)
{
    static const VrCellModule *const modules[] = {NULL};
    g_autoptr(VrAssignment) assignment = vr_assignment_new(VR_ASSIGNMENT_COMMAND);
    json_auto_t *bindings = json_pack("[o]", vr_secret_mask("hunter22", 8));
    cell = fake_cell_new(modules);
    uplink = vr_uplink_new(cell, "run-1", assignment, NULL, NULL);
    build_log = vr_build_log_new(uplink, bindings, CAP);
}

static void tear_down(void)
{
    vr_build_log_free(build_log);
    vr_uplink_free(uplink);
    fake_cell_free(cell);
}

TestSuite(log_stream, .init = set_up, .fini = tear_down, .timeout = 60);

static void write_text(VrLogStream *stream, const char *text)
{
    vr_log_stream_write(stream, text, strlen(text));
}

static int64_t checkpoint_has(const char *key)
{
    json_auto_t *state = vr_build_log_state(build_log);
    return vr_json_int(state, key);
}

static size_t bytes_logged(void)
{
    return (size_t)(CAP * 3 / 4 - checkpoint_has("headLeft"));
}

Test(log_stream, a_checkpoint_goes_on_from_before_what_could_be_a_secret)
{
    VrLogStream *stream = vr_log_stream_new_sole(build_log);
    write_text(stream, "see hunt");
    cr_assert_eq(vr_build_log_received(build_log), 8);
    cr_assert_eq(checkpoint_has("offset"), 4);
    write_text(stream, "er22!");
    cr_assert_eq(checkpoint_has("offset"), 13);
    vr_log_stream_close(stream, true);
    cr_assert_eq(bytes_logged(), strlen("see ****!"));
}

Test(log_stream, output_that_was_cut_off_loses_what_could_be_a_secret)
{
    VrLogStream *stream = vr_log_stream_new_sole(build_log);
    write_text(stream, "see hunt");
    vr_log_stream_close(stream, false);
    cr_assert_eq(bytes_logged(), strlen("see "));
}

Test(log_stream, a_branchs_unfinished_line_is_finished_by_a_later_process)
{
    json_auto_t *state = json_object();
    VrLogStream *first = vr_log_stream_new(build_log, "a"), *later = vr_log_stream_new(build_log, "a");
    write_text(first, "one\nsee hunt");
    cr_assert_eq(bytes_logged(), strlen("[a] one\n"));
    vr_log_stream_save(first, 12, state);
    cr_assert_eq(vr_log_stream_resume(later, state), 8);
    write_text(later, "hunter22");
    vr_log_stream_close(later, true);
    cr_assert_eq(bytes_logged(), strlen("[a] one\n[a] see ****\n"));
    vr_log_stream_close(first, false);
}
