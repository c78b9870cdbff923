#include "varroa/jenkins/sync.h"

#include "jenkins_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/fence.h"

#define COMPUTERS_PATH                                                                                       \
    "/computer/api/json?tree=computer%5BdisplayName,description,offline,idle,numExecutors,"                  \
    "assignedLabels%5Bname%5D,executors%5BcurrentExecutable%5Burl%5D%5D%5D"
#define STOP_WAIT_MS (5 * VR_SECOND)
#define STOP_POLL_MS 200

struct VrJenkinsSync {
    int stopped;
    int64_t fence_every_ms;
    json_t *sound_bundle; /* the last that the controller took */

    /* What is known of the controller since it last rolled. */
    char *session;
    int64_t fence_due;
    json_t *applied; /* {"bundle", "nodes"}, as planned */
    char *refusal;   /* of that bundle */
    json_t *folders, *folder_faults;
    json_t *stale_links; /* the names of nodes that should reconnect once they are idle */
};

typedef struct {
    VrJenkinsSync *sync;
    VrJenkins *jenkins;
    const json_t *plan;
    json_t *report;
    json_t *computers; /* by name */
    bool fence_is_fresh;
    const char *reason; /* for a VR_ERROR_INVALID */
} Pass;

VrJenkinsSync *vr_jenkins_sync_new(int64_t fence_every_ms)
{
    VrJenkinsSync *sync = g_new(VrJenkinsSync, 1);
    *sync = (VrJenkinsSync){.fence_every_ms = fence_every_ms,
                            .folders = json_object(),
                            .folder_faults = json_object(),
                            .stale_links = json_object()};
    return sync;
}

void vr_jenkins_sync_stop(VrJenkinsSync *sync)
{
    g_atomic_int_set(&sync->stopped, 1);
}

void vr_jenkins_sync_free(VrJenkinsSync *sync)
{
    json_decref(sync->sound_bundle);
    json_decref(sync->applied);
    json_decref(sync->folders);
    json_decref(sync->folder_faults);
    json_decref(sync->stale_links);
    g_free(sync->session);
    g_free(sync->refusal);
    g_free(sync);
}

static json_t *emptied(const json_t *folder)
{
    return json_pack("{sO}", "uid", json_object_get(folder, "uid"));
}

static void forget_session(VrJenkinsSync *sync)
{
    sync->fence_due = 0;
    g_clear_pointer(&sync->applied, json_decref);
    /* Each is provided again, or closed if its team has left meanwhile. */
    const char *team;
    json_t *folder;
    json_object_foreach (sync->folders, team, folder)
        json_object_set_new(sync->folders, team, emptied(folder));
    json_object_clear(sync->folder_faults);
}

static bool list_computers(Pass *pass, GError **error)
{
    g_autofree char *session = NULL;
    json_auto_t *answer = vr_jenkins_get(pass->jenkins, COMPUTERS_PATH, &session, error);
    if (!answer)
        return false;
    if (!session || !json_is_array(json_object_get(answer, "computer")))
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s does not answer as Jenkins does; check spec.url",
                       vr_json_text(pass->plan, "connection.url"));
    if (!vr_str_equal(session, pass->sync->session)) {
        vr_str_set(&pass->sync->session, session);
        forget_session(pass->sync);
        pass->fence_is_fresh = false;
        if (vr_json_bool(pass->report, "answered")) {
            vr_json_put(pass->report, "again", json_true());
            return vr_fail(error, VR_ERROR_UNAVAILABLE, "the controller has just rolled");
        }
    }
    json_object_clear(pass->computers);
    size_t index;
    json_t *computer;
    json_array_foreach (json_object_get(answer, "computer"), index, computer) {
        if (vr_description_is_ours(vr_json_text(computer, "description")))
            json_object_set(pass->computers, vr_json_text(computer, "displayName"), computer);
    }
    vr_json_put(pass->report, "answered", json_true());
    return true;
}

static bool has_label(const json_t *computer, const char *name)
{
    const json_t *labels = json_object_get(computer, "assignedLabels");
    for (size_t i = 0; i < json_array_size(labels); i++) {
        if (vr_str_equal(vr_json_str(json_array_get(labels, i), "name"), name))
            return true;
    }
    return false;
}

/* Plugins may add labels of their own, so only those that the fence reads may not be extra. */
static bool is_as_planned(const json_t *computer, const json_t *node)
{
    g_autofree char *description = vr_node_description(node);
    const json_t *wanted = json_object_get(node, "labels");
    bool same = vr_str_equal(vr_json_str(computer, "description"), description) &&
                vr_json_int(computer, "numExecutors") == vr_json_int(node, "executors") &&
                has_label(computer, VR_PAUSED_LABEL) ==
                    (vr_json_bool(node, "paused") || vr_json_contains(wanted, VR_PAUSED_LABEL) ||
                     vr_str_equal(vr_json_str(node, "name"), VR_PAUSED_LABEL));
    size_t index;
    json_t *label;
    json_array_foreach (wanted, index, label)
        same &= has_label(computer, json_string_value(label));
    json_array_foreach (json_object_get(computer, "assignedLabels"), index, label)
        same &= !vr_label_is_reserved(vr_json_text(label, "name")) ||
                vr_json_contains(wanted, vr_json_text(label, "name"));
    return same;
}

static bool has_drifted(const Pass *pass, const json_t *nodes)
{
    const char *name;
    json_t *node;
    json_object_foreach ((json_t *)nodes, name, node) {
        if (!is_as_planned(json_object_get(pass->computers, name), node))
            return true;
    }
    return json_object_size(pass->computers) != json_object_size(nodes);
}

/* Those of @nodes that the controller has already, for the same machine. */
static json_t *nodes_that_stay(const Pass *pass, const json_t *nodes)
{
    json_t *staying = json_object(), *node;
    const char *name;
    json_object_foreach ((json_t *)nodes, name, node) {
        if (vr_description_has_machine(vr_json_text(json_object_get(pass->computers, name), "description"),
                                       node))
            json_object_set(staying, name, node);
    }
    return staying;
}

static json_t *builds_on(const Pass *pass, const json_t *nodes, bool among_them)
{
    json_t *builds = json_array(), *computer;
    const char *name;
    json_object_foreach (pass->computers, name, computer) {
        if ((json_object_get(nodes, name) != NULL) == among_them)
            vr_builds_on(computer, builds);
    }
    return builds;
}

/* Left alone, Jenkins would abort such a pipeline only five minutes after its node had gone, and could no
 * longer end its processes. */
static bool stop_builds_elsewhere(Pass *pass, const json_t *staying, GError **error)
{
    json_auto_t *builds = builds_on(pass, staying, false);
    for (size_t i = 0; i < json_array_size(builds); i++) {
        const char *path = vr_json_text(json_array_get(builds, i), "path");
        if (!vr_build_stop(pass->jenkins, path, error))
            return false;
        json_object_set_new(
            json_object_get(pass->report, "ended"), path,
            json_pack("{ss ss}", "result", "INTERRUPTED", "reason", "its runner left the cell"));
    }
    for (int64_t deadline = vr_monotonic_ms() + STOP_WAIT_MS;
         json_array_size(builds) > 0 && vr_monotonic_ms() < deadline;) {
        g_usleep((gulong)STOP_POLL_MS * 1000);
        if (!list_computers(pass, error))
            return false;
        json_decref(builds);
        builds = builds_on(pass, staying, false);
    }
    return true;
}

static bool send_document(const Pass *pass, const json_t *bundle, const json_t *nodes, GError **error)
{
    json_auto_t *document = vr_jenkins_render(bundle, nodes);
    return vr_jenkins_configure(pass->jenkins, document, error);
}

/* A bad bundle must not keep a runner from joining or leaving. */
static bool configure(Pass *pass, const json_t *nodes, GError **error)
{
    VrJenkinsSync *sync = pass->sync;
    json_t *bundle = json_object_get(pass->plan, "bundle");
    g_autoptr(GError) fault = NULL;
    g_clear_pointer(&sync->refusal, g_free);
    if (send_document(pass, bundle, nodes, &fault)) {
        json_decref(sync->sound_bundle);
        sync->sound_bundle = json_incref(bundle);
        return true;
    }
    if (fault->code != VR_ERROR_INVALID)
        return vr_fail(error, fault->code, "%s", fault->message);
    /* The bundle that it took before may be the very one that a new controller refuses. */
    if (sync->sound_bundle &&
        (vr_json_same(bundle, sync->sound_bundle) || !send_document(pass, sync->sound_bundle, nodes, NULL)))
        g_clear_pointer(&sync->sound_bundle, json_decref);
    if (!sync->sound_bundle && (!bundle || !send_document(pass, NULL, nodes, NULL))) {
        pass->reason = "ConfigurationRefused";
        return vr_fail(error, VR_ERROR_INVALID, "the controller refused its configuration: %s",
                       fault->message);
    }
    sync->refusal = g_strdup(fault->message);
    return true;
}

static bool replace_nodes(Pass *pass, const json_t *nodes, GError **error)
{
    json_auto_t *staying = nodes_that_stay(pass, nodes);
    bool some_are_remade = false;
    const char *name;
    json_t *node;
    json_object_foreach ((json_t *)nodes, name, node) {
        const json_t *computer = json_object_get(pass->computers, name);
        g_autofree char *description = vr_node_description(node);
        if (computer && !json_object_get(staying, name))
            some_are_remade = true;
        else if (computer && !vr_str_equal(vr_json_str(computer, "description"), description))
            json_object_set_new(pass->sync->stale_links, name, json_true());
    }
    /* A node that keeps its name keeps its connection and its host key, so one for another machine goes
     * first. */
    return stop_builds_elsewhere(pass, staying, error) &&
           (!some_are_remade || configure(pass, staying, error)) && configure(pass, nodes, error) &&
           list_computers(pass, error);
}

/* A controller with no fence is open to every team, so it loses the nodes that it has. */
static bool verify_fence(Pass *pass, GError **error)
{
    g_autoptr(GError) fault = NULL;
    VrJenkinsSync *sync = pass->sync;
    if (pass->fence_is_fresh)
        return true;
    pass->fence_is_fresh = vr_jenkins_run(pass->jenkins, vr_fence_script(), VR_FENCE_MARKER, &fault);
    sync->fence_due = pass->fence_is_fresh ? vr_monotonic_ms() + sync->fence_every_ms : 0;
    if (pass->fence_is_fresh)
        return true;
    if (fault->code == VR_ERROR_UNAVAILABLE)
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "%s", fault->message);
    json_auto_t *none = json_object();
    g_clear_pointer(&sync->applied, json_decref);
    if (json_object_size(pass->computers) > 0)
        replace_nodes(pass, none, NULL);
    pass->reason = "FenceUnverified";
    return vr_fail(error, fault->code == VR_ERROR_UNAUTHORIZED ? VR_ERROR_UNAUTHORIZED : VR_ERROR_INVALID,
                   "the fence could not be verified, so the controller gets no runners: %s", fault->message);
}

static void forget_others(json_t *known, const json_t *wanted)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (known, next, key, value) {
        if (!json_object_get(wanted, key))
            json_object_del(known, key);
    }
}

/* The jobs of a team that has left would go on with their triggers, and its pods with them. */
static bool close_folders(const Pass *pass, const json_t *wanted, GError **error)
{
    const char *team;
    json_t *folder;
    void *next;
    json_object_foreach_safe (pass->sync->folders, next, team, folder) {
        if (json_object_get(wanted, team))
            continue;
        g_autoptr(GError) fault = NULL;
        json_auto_t *closed = emptied(folder);
        g_autofree char *script = vr_folder_script(team, closed);
        if (!vr_jenkins_run(pass->jenkins, script, VR_FOLDER_MARKER, &fault) &&
            fault->code != VR_ERROR_INVALID)
            return vr_fail(error, fault->code, "%s", fault->message);
        json_object_del(pass->sync->folders, team);
    }
    return true;
}

/* One team's folder failing keeps no other's back. It is tried again whenever the fence is. */
static bool provide_folders(const Pass *pass, GError **error)
{
    VrJenkinsSync *sync = pass->sync;
    json_t *folders = json_object_get(pass->plan, "folders"), *folder;
    const char *team;
    if (!close_folders(pass, folders, error))
        return false;
    forget_others(sync->folder_faults, folders);
    json_object_foreach (folders, team, folder) {
        if (json_equal(folder, json_object_get(sync->folders, team)) &&
            !(pass->fence_is_fresh && json_object_get(sync->folder_faults, team)))
            continue;
        g_autoptr(GError) fault = NULL;
        g_autofree char *script = vr_folder_script(team, folder);
        if (vr_jenkins_run(pass->jenkins, script, VR_FOLDER_MARKER, &fault))
            json_object_del(sync->folder_faults, team);
        else if (fault->code == VR_ERROR_INVALID)
            json_object_set_new(sync->folder_faults, team, json_string(fault->message));
        else
            return vr_fail(error, fault->code, "%s", fault->message);
        json_object_set(sync->folders, team, folder);
    }
    return true;
}

static bool apply_if_changed(Pass *pass, GError **error)
{
    json_t *nodes = json_object_get(pass->plan, "nodes");
    json_auto_t *wanted =
        json_pack("{sO* sO}", "bundle", json_object_get(pass->plan, "bundle"), "nodes", nodes);
    if (json_equal(wanted, pass->sync->applied) && !has_drifted(pass, nodes))
        return true;
    g_clear_pointer(&pass->sync->applied, json_decref);
    if (!verify_fence(pass, error) || !replace_nodes(pass, nodes, error))
        return false;
    pass->sync->applied = json_incref(wanted);
    return true;
}

/* Jenkins keeps a node's connection whatever changes, and after failures redials only every twelfth minute.
 */
static bool renew_links(const Pass *pass, GError **error)
{
    const json_t *nodes = json_object_get(pass->plan, "nodes");
    const char *name;
    json_t *value;
    void *next;
    forget_others(pass->sync->stale_links, pass->computers);
    json_object_foreach_safe (pass->sync->stale_links, next, name, value) {
        if (!vr_json_bool(json_object_get(pass->computers, name), "idle"))
            continue;
        g_autofree char *disconnect = g_strdup_printf("/computer/%s/doDisconnect", name);
        g_autofree char *launch = g_strdup_printf("/computer/%s/launchSlaveAgent", name);
        bool is_ssh = json_object_get(json_object_get(nodes, name), "ssh") != NULL;
        json_object_del(pass->sync->stale_links, name);
        if (!vr_jenkins_post(pass->jenkins, disconnect, error) ||
            (is_ssh && !vr_jenkins_post(pass->jenkins, launch, error)))
            return false;
    }
    return true;
}

static bool observe(const Pass *pass, const json_t *watched, GError **error)
{
    json_auto_t *staying = nodes_that_stay(pass, json_object_get(pass->plan, "nodes"));
    json_t *seen = builds_on(pass, staying, true);
    vr_json_put(pass->report, "builds", seen);
    return vr_builds_follow(pass->jenkins, watched, seen, json_object_get(pass->report, "ended"), error);
}

json_t *vr_jenkins_sync_pass(VrJenkinsSync *sync, const json_t *plan, const json_t *watched)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VrJenkins) jenkins =
        vr_jenkins_new(json_object_get(plan, "connection"), &sync->stopped, &error);
    json_auto_t *computers = json_object();
    Pass pass = {sync, jenkins, plan, json_pack("{s{}}", "ended"), computers, .reason = "Offline"};
    bool ready = jenkins && list_computers(&pass, &error) && observe(&pass, watched, &error) &&
                 (vr_monotonic_ms() < sync->fence_due || verify_fence(&pass, &error)) &&
                 provide_folders(&pass, &error) && apply_if_changed(&pass, &error) &&
                 renew_links(&pass, &error);
    vr_json_put_str(pass.report, "reason",
                    ready                                  ? "Connected"
                    : error->code == VR_ERROR_UNAUTHORIZED ? "LoginRefused"
                                                           : pass.reason);
    vr_json_put_str(pass.report, "message",
                    ready ? "the fence is verified, and the controller has its nodes" : error->message);
    vr_json_put_str(pass.report, "session", sync->session);
    vr_json_put_str(pass.report, "refusal", sync->refusal);
    vr_json_put(pass.report, "folders", json_deep_copy(sync->folder_faults));
    return pass.report;
}
