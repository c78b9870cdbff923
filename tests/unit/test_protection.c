#include "support.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"
#include "varroa/model/protection.h"
#include "varroa/queue/schedule.h"

#define ID "0123456789012345678901234567890123456789"

/* With ' for ". */
static json_t *object_from(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    json_t *object = json_loads(quoted, 0, NULL);
    cr_assert(object, "%s", text);
    return object;
}

Test(protection, only_the_named_branches_and_tags_are_protected)
{
    static const struct {
        const char *spec, *ref;
        bool is_protected;
    } cases[] = {
        {"", NULL, true},
        {"", "refs/heads/main", true},
        {"", "refs/tags/main", false},
        {"", "refs/heads/Main", false},
        {"", "refs/heads/refs/heads/main", false},
        {",'source':{'ref':'live'}", NULL, true},
        {",'source':{'ref':'live'}", "refs/heads/main", false},
        {",'source':{'ref':'live'}", "refs/tags/live", false},
        {",'source':{'ref':'" ID "'}", NULL, true},
        {",'source':{'ref':'" ID "'}", "refs/heads/" ID, false},
        {",'source':{'ref':'refs/pull/1/head'}", NULL, false},
        {",'protectedRefs':['release/*']", NULL, false},
        {",'protectedRefs':['release/*']", "refs/heads/release/1", true},
        {",'protectedRefs':['release/*']", "refs/tags/release/1", false},
        {",'protectedRefs':['*']", NULL, true},
        {",'protectedRefs':['*']", "refs/tags/v1", false},
        {",'protectedRefs':['*']", "refs/pull/1/head", false},
        {",'protectedRefs':['refs/tags/v*']", "refs/tags/v1", true},
        {",'protectedRefs':['refs/tags/v*']", "refs/heads/refs/tags/v1", false},
        {",'protectedRefs':['*','!try/*']", "refs/heads/try/x", false},
        {",'protectedRefs':['!try/*']", "refs/heads/x", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strdup_printf("{'status':{'defaultBranch':'main'},'spec':{'protected':true%s}}", cases[i].spec);
        json_auto_t *pipeline = object_from(text);
        cr_expect_eq(vr_pipeline_protects_ref(pipeline, cases[i].ref), cases[i].is_protected, "case %zu", i);
        vr_json_put(pipeline, "spec.protected", json_false());
        cr_expect_not(vr_pipeline_protects_ref(pipeline, cases[i].ref), "case %zu", i);
    }
}

Test(protection, a_librarys_version_is_exact)
{
    json_auto_t *library = object_from("{'metadata':{'name':'a'},'spec':{'protected':true,'ref':'main',"
                                       "'protectedRefs':['refs/tags/v*','" ID "']}}");
    static const char *const cases[][2] = {
        {NULL, "refs/heads/main"}, {"main", "refs/heads/main"}, {"v1", "refs/tags/v1"}, {ID, ID},
        {"refs/tags/main", NULL},  {"refs/heads/v1", NULL},     {"HEAD", NULL},         {"0123456", NULL},
        {"refs/pull/1/head", NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *exact = NULL;
        cr_expect_eq(vr_library_protected_version(library, cases[i][0], &exact, NULL), cases[i][1] != NULL);
        cr_expect(g_strcmp0(exact, cases[i][1]) == 0, "case %zu gives %s", i, exact ?: "nothing");
    }
}

Test(protection, every_way_for_a_pod_to_name_a_secret_is_found)
{
    json_auto_t *pod =
        object_from("{'spec':{'imagePullSecrets':[{'name':'a'}],"
                    "'initContainers':[{'name':'no','env':[{'name':'no','valueFrom':{'secretKeyRef':{'name':'"
                    "b','key':'no'}}}]}],"
                    "'containers':[{'envFrom':[{'secretRef':{'name':'c'}},{'configMapRef':{'name':'no'}}]}],"
                    "'volumes':[{'name':'no','secret':{'secretName':'d'}},{'projected':{'sources':[{'secret':"
                    "{'name':'e'}}]}}]}}");
    json_auto_t *names = vr_pod_secret_names(pod);
    g_autofree char *joined = vr_json_join(names, "");
    cr_assert_str_eq(joined, "abcde");
}

Test(protection, the_two_pools_are_apart_unless_no_protected_node_suits)
{
    VrNode open = {"a-open", (char *[]){"varroa-tenant-a", "x", NULL}, .online = true, .executors = 9};
    VrNode signer = {"a-signer", (char *[]){"varroa-tenant-a", VR_PROTECTED_LABEL, "y", NULL}, .online = true,
                     .executors = 1};
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_ptr_array_add(nodes, &open);
    g_ptr_array_add(nodes, &signer);
    const struct {
        const char *label;
        bool is_protected;
        unsigned signer_busy;
        const VrNode *gets;
        const char *wait;
    } cases[] = {{"", false, 0, &open},       {"", true, 0, &signer},
                 {"", true, 1, NULL, "Busy"}, {"y", false, 0, NULL, "Protected"},
                 {"x", true, 0, &open},       {"z", false, 0, NULL, "NoMatch"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(VrLabelExpr) label = vr_label_expr_parse(cases[i].label, NULL);
        VrDemand demand = {"a", cases[i].label, label, .is_protected = cases[i].is_protected};
        signer.busy = cases[i].signer_busy;
        g_autoptr(GArray) grants = vr_schedule(&(VrLane){&(GList){&demand}, nodes, 1}, 1);
        cr_expect_eq(grants->len ? g_array_index(grants, VrGrant, 0).node : NULL, cases[i].gets, "case %zu",
                     i);
        g_auto(VrWaitReason) reason = vr_wait_reason(&demand, nodes, 0, false);
        cr_expect(cases[i].gets || vr_str_equal(reason.code, cases[i].wait), "case %zu", i);
    }
    cr_expect_not(vr_fence_allows("b", true, (const char *const *)signer.labels));
}
