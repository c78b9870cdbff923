#include <malloc.h>

#include "support.h"
#include "varroa/protocol/attempt_result.h"

#define COMMON                                                                                               \
    "'team': 'payments', 'teamUid': 'u1', 'node': 'n1', 'step': '1', 'generation': 2, 'logOffset': 30, "     \
    "'timeoutMs': 60000, 'storageBudget': 1024, "

static const char command[] =
    "{" COMMON "'variables': {'CI': 'true'}, 'command': ['make', 'test'], 'upload': 'abc', "
    "'results': ['*.xml'], 'artifacts': ['out/*'], 'cloud': 'c1', 'container': {'image': 'debian'}, "
    "'bindings': [{'name': 'TOKEN', 'value': 'c2VjcmV0', 'masked': true}], 'cancel': 'cancelled by ann', "
    "'resume': {'startedAt': 1000}}";
static const char pipeline[] =
    "{" COMMON "'repositories': [{'url': 'https://git.example/a', 'since': ''}], 'bindings': [], "
    "'repoLogin': {'username': 'u', 'password': 'p'}, 'masks': [{'value': 'cA==', 'masked': true}], "
    "'resume': {'serial': 4, 'pages': 0, 'state': {'heard': 3}, 'startedAt': 1000, 'stages': [], "
    "'nodes': ['n2']}, 'timeoutIsDefault': false, 'cancelResult': 'NOT_BUILT', "
    "'pipeline': {'file': 'Jenkinsfile', 'job': 'payments/app', 'hasSource': true}, 'baselines': [], "
    "'fork': {'target': ''}, 'workspace': 'app_PR-1', 'refusal': 'the Secret has gone'}";
static const char allocation[] =
    "{" COMMON "'bindings': [], 'part': {'of': 'run-1', 'ask': '0-1', 'labels': ['linux'], 'tools': {}, "
    "'isLimited': true}}";

static json_t *literal(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *document = json_loads(quoted, 0, NULL);
    cr_assert_not_null(document, "%s", quoted);
    return document;
}

static VrAssignment *round_trip(const char *text)
{
    json_auto_t *entry = literal(text);
    VrAssignment *assignment = vr_assignment_from_json(entry, NULL);
    cr_assert_not_null(assignment);
    json_auto_t *encoded = vr_assignment_to_json(assignment);
    cr_assert(json_equal(encoded, entry), "%s", vr_json_dump(encoded, 0));
    return assignment;
}

Test(assignment, of_a_command)
{
    g_autoptr(VrAssignment) assignment = round_trip(command);
    cr_assert_eq(assignment->kind, VR_ASSIGNMENT_COMMAND);
    cr_assert_str_eq(assignment->cancel, "cancelled by ann");
    cr_assert_eq(assignment->log_offset, 30);
    cr_assert_null(vr_assignment_job(assignment));
    cr_assert_eq(vr_assignment_time_left(assignment, 11000), 50000);
    cr_assert_eq(vr_assignment_time_left(assignment, 99000), 0);
}

Test(assignment, of_a_pipeline)
{
    g_autoptr(VrAssignment) assignment = round_trip(pipeline);
    cr_assert_eq(assignment->kind, VR_ASSIGNMENT_PIPELINE);
    cr_assert_eq(assignment->pipeline.cancel_result, VR_RESULT_NOT_BUILT);
    cr_assert_eq(assignment->resume.serial, 4);
    cr_assert_str_eq(vr_assignment_job(assignment), "payments/app");
}

Test(assignment, of_a_node_allocation)
{
    g_autoptr(VrAssignment) assignment = round_trip(allocation);
    cr_assert_eq(assignment->kind, VR_ASSIGNMENT_ALLOCATION);
    cr_assert_str_eq(assignment->allocation.request_id, "0-1");
    cr_assert_not(assignment->is_resumed);
    cr_assert_eq(vr_assignment_time_left(assignment, 99000), 60000);
}

Test(assignment, refuses_a_missing_field_and_ignores_an_unknown_one)
{
    const char *const cases[][2] = {{command, "teamUid"},
                                    {command, "generation"},
                                    {command, "command"},
                                    {pipeline, "pipeline.job"},
                                    {allocation, "part.ask"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *entry = literal(cases[i][0]);
        g_autoptr(GError) error = NULL;
        vr_json_put(entry, "ofALaterRelease", json_true());
        g_autoptr(VrAssignment) accepted = vr_assignment_from_json(entry, NULL);
        cr_assert_not_null(accepted);
        vr_json_put(entry, cases[i][1], NULL);
        cr_assert_null(vr_assignment_from_json(entry, &error), "%s", cases[i][1]);
        cr_assert_eq(error->code, VR_ERROR_INVALID);
    }
}

static bool freed_a_secret;

static void inspect_and_free(void *block)
{
    freed_a_secret = freed_a_secret || memmem(block, malloc_usable_size(block), "c2VjcmV0", 8);
    free(block);
}

static void *allocate_cleared(size_t size)
{
    return calloc(1, size);
}

Test(assignment, one_that_cannot_be_decoded_can_still_be_reported_on)
{
    json_auto_t *entry =
        json_pack("{si si s{si} si}", "generation", 3, "logOffset", 40, "resume", "serial", 7, "pipeline", 1);
    g_autoptr(VrAssignment) assignment = vr_assignment_refused(entry, "malformed");
    cr_expect_eq(assignment->kind, VR_ASSIGNMENT_COMMAND);
    cr_expect_str_eq(assignment->refusal, "malformed");
    cr_expect_not(assignment->is_resumed);
    cr_expect(assignment->generation == 3 && assignment->log_offset == 40 && assignment->resume.serial == 7);
}

Test(assignment, wipes_the_secrets_that_only_it_holds)
{
    json_t *entry = literal(command);
    vr_assignment_unref(vr_assignment_from_json(entry, NULL));
    cr_assert_str_eq(vr_json_str(json_array_get(json_object_get(entry, "bindings"), 0), "value"), "c2VjcmV0");

    VrAssignment *assignment = vr_assignment_from_json(entry, NULL);
    json_decref(entry);
    json_set_alloc_funcs(allocate_cleared, inspect_and_free);
    vr_assignment_unref(assignment);
    cr_assert_not(freed_a_secret);
}

Test(attempt_result, each_kind_keeps_its_fields)
{
    const struct {
        VrAssignmentKind kind;
        VrResult result;
        const char *text;
    } cases[] = {
        {VR_ASSIGNMENT_COMMAND, VR_RESULT_FAILURE,
         "{'repositories': [{'commit': 'abc'}], 'result': 'FAILURE', 'reason': 'exit code 3', 'exitCode': 3, "
         "'machineFault': false, 'pulledNothing': true, 'delays': {'connectMs': 5}, 'neverBegan': false, "
         "'logOmittedBytes': 7}"},
        {VR_ASSIGNMENT_PIPELINE, VR_RESULT_SUCCESS,
         "{'result': 'SUCCESS', 'exitCode': -1, 'reason': '', 'logOmittedBytes': 0}"},
        {VR_ASSIGNMENT_ALLOCATION, VR_RESULT_UNSET,
         "{'exitCode': -1, 'neverBegan': false, 'machineFault': false, 'pulledNothing': true, 'delays': {}}"},
        {VR_ASSIGNMENT_ALLOCATION, VR_RESULT_INTERRUPTED,
         "{'result': 'INTERRUPTED', 'exitCode': -1, 'neverBegan': true, 'reason': 'it went', "
         "'machineFault': true, 'pulledNothing': false}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *document = literal(cases[i].text);
        g_auto(VrAttemptResult) attempt = VR_ATTEMPT_RESULT_INIT;
        cr_assert(vr_attempt_result_from_json(document, cases[i].kind, &attempt, NULL));
        cr_assert_eq(attempt.result, cases[i].result);
        json_auto_t *encoded = vr_attempt_result_to_json(&attempt, cases[i].kind);
        cr_assert(json_equal(encoded, document), "%s", vr_json_dump(encoded, 0));
    }
}

static bool is_accepted(const char *text, VrAssignmentKind kind)
{
    json_auto_t *document = literal(text);
    g_auto(VrAttemptResult) attempt = VR_ATTEMPT_RESULT_INIT;
    return vr_attempt_result_from_json(document, kind, &attempt, NULL);
}

Test(attempt_result, refuses_a_missing_field_and_ignores_an_unknown_one)
{
    cr_assert(is_accepted("{'result': 'SUCCESS', 'exitCode': 0, 'later': 1}", VR_ASSIGNMENT_COMMAND));
    cr_assert_not(is_accepted("{'exitCode': 0}", VR_ASSIGNMENT_COMMAND));
    cr_assert_not(is_accepted("{'result': 'SUCCESS'}", VR_ASSIGNMENT_COMMAND));
    cr_assert_not(is_accepted("{'result': 'FINE', 'exitCode': -1}", VR_ASSIGNMENT_ALLOCATION));
}
