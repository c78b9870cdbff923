#include "check.h"

#include <string.h>
#include <sys/stat.h>

#include "launcher.h"
#include "runners_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/checkout/tree.h"
#include "varroa/node/files.h"

#define SAMPLE_NAME "sample"

struct VrCellCheck {
    VrCell *cell;
    char *id; /* also names its workspace */
    char *node, *root;
    bool has_begun;
    VrLink *link;
    VrMachine *machine; /* its own if it has a link, and otherwise the node's */
    VrNodeOperation *operation;
    const char *step; /* the one in hand */
    json_t *steps;
    int sample;
    GString *output;
    VrFetch *answer;
};

static void let_go(VrCellCheck *check)
{
    g_clear_pointer(&check->operation, vr_operation_cancel);
    if (check->link) {
        vr_machine_free(check->machine);
        check->link->driver->free(check->link);
    }
    check->link = NULL;
    check->machine = NULL;
}

void vr_cell_check_free(void *data)
{
    VrCellCheck *check = data;
    let_go(check);
    vr_fetch_cancel(check->answer);
    vr_fd_close(check->sample);
    json_decref(check->steps);
    g_string_free(check->output, TRUE);
    g_free(check->id);
    g_free(check->node);
    g_free(check->root);
    g_free(check);
}

VrCellNode *vr_cell_check_node(const VrCellCheck *check)
{
    return vr_cell_node_find(check->cell, check->node);
}

static void add_step(VrCellCheck *check, const char *name, bool passed, const char *message)
{
    json_t *step = json_pack("{ss sb}", "name", name, "passed", passed);
    vr_json_put_str(step, "message", message);
    json_array_append_new(check->steps, step);
}

static void on_answered(void *data, const VrResponse *response)
{
    ((VrCellCheck *)data)->answer = NULL;
}

static void answer(VrCellCheck *check)
{
    g_autofree char *path = g_strconcat("/api/v1/roles/cell/checks/", check->id, NULL);
    json_auto_t *body = json_pack("{sO}", "steps", check->steps);
    check->answer = vr_api_post(check->cell->api, path, body, on_answered, check);
}

static void fail(VrCellCheck *check, const char *cause, const char *fix)
{
    g_autofree char *message = g_strconcat(cause, fix ? "; " : NULL, fix, NULL);
    add_step(check, check->step, false, message);
    let_go(check);
    answer(check);
}

void vr_cell_check_pass(VrCellCheck *check, const char *step, const char *message)
{
    add_step(check, step, true, message);
}

void vr_cell_check_fail(VrCellCheck *check, const char *step, const char *cause, const char *fix)
{
    check->step = step;
    fail(check, cause, fix);
}

static bool went_well(VrCellCheck *check, const VrNodeOperationResult *result)
{
    check->operation = NULL;
    if (result->fault)
        fail(check, result->fault,
             "checkouts and results need tar, head and find on the PATH, and room in remoteFS");
    return !result->fault;
}

static bool on_output(void *data, const char *bytes, size_t length)
{
    VrCellCheck *check = data;
    return g_string_append_len(check->output, bytes, (gssize)length)->len < 65536;
}

static void on_packed(void *data, const VrNodeOperationResult *result)
{
    VrCellCheck *check = data;
    if (!went_well(check, result))
        return;
    bool came_back = memmem(check->output->str, check->output->len, SAMPLE_NAME, strlen(SAMPLE_NAME)) &&
                     check->output->len >= 512;
    add_step(check, check->step, came_back,
             came_back ? "a file went there and came back"
                       : "tar gave no archive back; install a working tar");
    /* On the node's own link if it has one, since the check's may close before this ends. */
    const VrCellNode *node = vr_cell_check_node(check);
    vr_machine_clean(node && node->machine ? node->machine : check->machine, check->root, check->id, false);
    answer(check);
}

static void on_listed(void *data, const VrNodeOperationResult *result)
{
    VrCellCheck *check = data;
    g_string_truncate(check->output, 0);
    if (went_well(check, result))
        check->operation =
            vr_machine_pack(check->machine, &(VrPlace){check->root, check->id},
                            (const char *[]){SAMPLE_NAME, NULL}, false, on_output, on_packed, check);
}

static void on_unpacked(void *data, const VrNodeOperationResult *result)
{
    VrCellCheck *check = data;
    const VrSearchArea top = {.from = ".", .below = "", .depth = 1, .name = "*"};
    if (went_well(check, result))
        check->operation = vr_machine_find(check->machine, &(VrPlace){check->root, check->id}, &top, 1, 0,
                                           on_output, on_listed, check);
}

static void on_machine_checked(void *data, const VrNodeOperationResult *result)
{
    VrCellCheck *check = data;
    check->operation = NULL;
    if (result->fault && !g_str_has_prefix(result->fault, "remoteFS")) {
        fail(check, result->fault, "the login needs a working shell, with the usual programs on its PATH");
        return;
    }
    add_step(check, check->step, true,
             json_string_value(json_array_get(json_object_get(result->facts, "platform"), 0)));
    check->step = "remoteFS";
    if (result->fault) {
        fail(check, result->fault, "let the runner's user write there, or change spec.remoteFS");
        return;
    }
    add_step(check, check->step, true, check->root);
    check->step = "tar";
    g_autoptr(GBytes) sample = vr_tree_of_one(SAMPLE_NAME, S_IFREG | 0644, NULL);
    check->sample = vr_file_scratch(check->cell->scratch, NULL);
    if (!vr_write_all(check->sample, g_bytes_get_data(sample, NULL), g_bytes_get_size(sample))) {
        fail(check, "the cell cannot write in its data directory", "make room there");
        return;
    }
    check->operation = vr_machine_unpack(check->machine, &(VrPlace){check->root, check->id}, check->sample,
                                         on_unpacked, check);
}

void vr_cell_check_use_machine(VrCellCheck *check, VrMachine *machine)
{
    check->machine = machine;
    check->step = "shell";
    check->operation = vr_machine_check(machine, check->root, on_machine_checked, check);
}

void vr_cell_check_take_link(VrCellCheck *check, VrLink *link)
{
    check->link = link;
}

const VrLink *vr_cell_check_link(const VrCellCheck *check)
{
    return check->link;
}

void vr_cell_check_link_up(VrCellCheck *check)
{
    const VrCellNode *node = vr_cell_check_node(check);
    VrMachine *machine = vr_machine_new(check->cell->loop, check->link, check->node);
    vr_machine_find_shell(machine, node ? node->config->shell : NULL);
    vr_cell_check_use_machine(check, machine);
}

bool vr_cell_check_link_was_up(const VrCellCheck *check)
{
    return check->machine != NULL;
}

void vr_cell_check_link_down(VrCellCheck *check, const char *cause)
{
    if (check->operation)
        fail(check, cause, NULL);
    else
        let_go(check);
}

void vr_cell_checks_lose_machine(const VrCellNode *node)
{
    VrCellCheck *check;
    vr_table_foreach (node->cell->runners->checks, check) {
        if (check->operation && check->machine == node->machine)
            fail(check, "the agent's link dropped during the check", NULL);
    }
}

void vr_cell_checks_begin_waiting(VrCellNode *node)
{
    VrCellCheck *check;
    vr_table_foreach (node->cell->runners->checks, check) {
        if (!check->has_begun && vr_str_equal(check->node, node->name))
            check->has_begun = node->launcher->begin_check(node, check);
    }
}

void vr_cell_check_update(VrCell *cell, const char *id, const json_t *entry)
{
    g_hash_table_remove(cell->runners->checks, id);
    VrCellNode *node = vr_cell_node_find(cell, vr_json_text(entry, "node"));
    if (!node)
        return;
    VrCellCheck *check = g_new(VrCellCheck, 1);
    *check = (VrCellCheck){.cell = cell,
                           .id = g_strdup(id),
                           .node = g_strdup(node->name),
                           .root = g_strdup(node->config->remote_fs),
                           .steps = json_array(),
                           .sample = -1,
                           .output = g_string_new(NULL)};
    g_hash_table_insert(cell->runners->checks, check->id, check);
    check->has_begun = node->launcher->begin_check(node, check);
}
