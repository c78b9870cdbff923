#include <string.h>
#include <unistd.h>

#include "kubesync_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/signals.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define HOME_RECORD "cluster-home"
#define LEASE_NAME "varroa-operator"
#define SHORTEST_LEASE_MS (3 * VR_SECOND)
#define GLANCE_MS 25
/* How long a start waits for a cluster before it makes do with the cache. */
#define DEADLINE_MS (10 * VR_SECOND)

typedef struct {
    bool has_come;
    unsigned status;
    char *fault;
    json_t *body;
} Answer;

static void answer_clear(Answer *answer)
{
    g_free(answer->fault);
    json_decref(answer->body);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_clear)

static void quit(void *loop)
{
    vr_loop_quit(loop);
}

/* Lets the loop run for a moment. Nothing reads signals yet, so they are looked for here. */
static bool glance(const VrKubeSync *kubesync, GError **error)
{
    VrTimer *timer = vr_timer_new(kubesync->op->loop, quit, kubesync->op->loop);
    vr_timer_start(timer, GLANCE_MS);
    vr_loop_run(kubesync->op->loop);
    vr_timer_free(timer);
    return !vr_signals_ask_to_stop() ||
           vr_fail(error, VR_ERROR_UNAVAILABLE, "stopped while waiting for the cluster");
}

static void on_answer(void *data, VrKubeReply *reply)
{
    *(Answer *)data = (Answer){true, reply->status, g_strdup(reply->fault), json_incref(reply->body)};
}

/* Steals @body. */
static Answer call_cluster(const VrKubeSync *kubesync, const char *method, const char *path, json_t *body)
{
    Answer answer = {0};
    VrKubeCall *call = vr_kube_call(kubesync->kube, method, g_strdup(path), body, on_answer, &answer);
    int64_t deadline = vr_monotonic_ms() + DEADLINE_MS;
    while (!answer.has_come && vr_monotonic_ms() < deadline && glance(kubesync, NULL))
        continue;
    if (!answer.has_come) {
        vr_kube_cancel(call);
        answer.fault = g_strdup("the Kubernetes API does not answer");
    }
    return answer;
}

static void save_home(const VrKubeSync *kubesync)
{
    vr_store_put(kubesync->op->store, HOME_RECORD, "", kubesync->home, false);
}

/* The next operator has begun, so this one does as little more as a crash would. */
static void step_down(void *data, const GError *error)
{
    _exit(EXIT_FAILURE);
}

static void on_lease(void *data, const char *holder, const VrKubeReply *reply)
{
    VrKubeSync *kubesync = data;
    bool is_ours = vr_str_equal(holder, kubesync->identity);
    if (reply->fault && !kubesync->lease_fault && reply->status != 409)
        vr_log("operator", "cannot hold the Lease " LEASE_NAME ": %s", reply->fault);
    else if (is_ours && kubesync->lease_fault)
        vr_log("operator", "the cluster answers again");
    else if (holder && !is_ours && !vr_str_equal(holder, kubesync->holder))
        vr_log("operator", "the operator %.100s holds the Lease " LEASE_NAME ", so this one %s", holder,
               kubesync->is_starting ? "waits" : "stops");
    vr_str_set(&kubesync->lease_fault, reply->status == 409 ? kubesync->lease_fault : reply->fault);
    kubesync->lease_status = reply->status;
    vr_kubesync_wake(kubesync);
    if (!holder)
        return;
    vr_str_set(&kubesync->holder, holder);
    if (kubesync->home && vr_json_bool(kubesync->home, "deposed") == is_ours) {
        vr_json_put(kubesync->home, "deposed", is_ours ? NULL : json_true());
        save_home(kubesync);
    }
    if (!is_ours && !kubesync->is_starting)
        vr_store_after_commit(kubesync->op->store, false, step_down, NULL);
}

/* It stays with the data directory, so that a restart need not wait for its own Lease. No backup has it. */
static char *read_identity(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "operator.id", NULL), *word = vr_random_word(16);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return vr_file_read_line(path, error);
    g_autofree char *identity = g_strconcat(g_get_host_name(), "-", word, NULL);
    return vr_file_write(path, identity, strlen(identity), 0600, error) ? g_steal_pointer(&identity) : NULL;
}

/* In another cluster, every cached object would seem to have been deleted. */
static bool identify_cluster(VrKubeSync *kubesync, char **uid, GError **error)
{
    g_auto(Answer) found = call_cluster(kubesync, "GET", "/api/v1/namespaces/" VR_SYSTEM_NAMESPACE, NULL);
    g_auto(Answer) made = found.status == 404 && !kubesync->home
                              ? call_cluster(kubesync, "POST", "/api/v1/namespaces",
                                             json_pack("{s{ss}}", "metadata", "name", VR_SYSTEM_NAMESPACE))
                              : (Answer){0};
    const Answer *answer = made.has_come ? &made : &found;
    const char *known = vr_json_str(kubesync->home, "cluster");
    *uid = g_strdup(answer->fault ? NULL : vr_object_uid(answer->body));
    if (known && (answer->status == 404 || (*uid && !vr_str_equal(*uid, known))))
        return vr_fail(
            error, VR_ERROR_CONFLICT,
            "this data directory is the cache of another cluster, or " VR_SYSTEM_NAMESPACE
            " was deleted; use the right kubeconfig, or start once with --objects local to make the "
            "cached objects the real ones");
    return *uid || (known && answer->status / 100 != 4) ||
           vr_fail(error, VR_ERROR_UNAVAILABLE, "cannot read the namespace " VR_SYSTEM_NAMESPACE ": %s",
                   answer->fault);
}

static bool may_use_cache(const VrKubeSync *kubesync)
{
    return kubesync->home && !vr_json_bool(kubesync->home, "deposed");
}

static bool await_lease(VrKubeSync *kubesync, bool is_reachable, GError **error)
{
    kubesync->lease =
        vr_kube_lease_new(kubesync->kube, VR_SYSTEM_NAMESPACE, LEASE_NAME, kubesync->identity,
                          MAX(kubesync->op->limits.heartbeat_ms, SHORTEST_LEASE_MS), on_lease, kubesync);
    while (!vr_kube_lease_is_held(kubesync->lease) &&
           !(may_use_cache(kubesync) && (kubesync->lease_fault || !is_reachable))) {
        if (kubesync->lease_status == 403)
            return vr_fail(error, VR_ERROR_FORBIDDEN,
                           "the operator needs a Lease; give its account the chart's rights, or pass "
                           "--objects local: %s",
                           kubesync->lease_fault);
        if (!glance(kubesync, error))
            return false;
    }
    return true;
}

static bool await_objects(VrKubeSync *kubesync, GError **error)
{
    int64_t deadline = vr_monotonic_ms() + DEADLINE_MS;
    vr_kubesync_watch(kubesync);
    while (vr_kubesync_unsettled_source(kubesync) || kubesync->namespaces_are_stale) {
        if (may_use_cache(kubesync) &&
            (!vr_kube_lease_is_held(kubesync->lease) || vr_monotonic_ms() > deadline)) {
            vr_log("operator", "the cluster has not been read, so the cached objects serve until it is");
            return true;
        }
        if (!glance(kubesync, error))
            return false;
    }
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        const VrKubeSyncSource *source = vr_kubesync_source(kubesync, *kind, VR_SYSTEM_NAMESPACE);
        if (!source->is_listed && !vr_kind_is_gitlab(*kind))
            return vr_fail(error, VR_ERROR_FORBIDDEN, "cannot keep objects in Kubernetes: %s",
                           source->trouble);
    }
    return true;
}

static bool join_cluster(VrKubeSync *kubesync, const char *directory, GError **error)
{
    g_autofree char *uid = NULL;
    kubesync->identity = read_identity(directory, error);
    if (!kubesync->identity || !identify_cluster(kubesync, &uid, error) ||
        !await_lease(kubesync, uid != NULL, error) || !vr_kubesync_load(kubesync, error) ||
        !await_objects(kubesync, error))
        return false;
    if (!kubesync->home) {
        /* Going by the cluster, the next cache knows this one's pods and containers as its own. */
        g_autofree char *installation = vr_registry_revision(kubesync->op) == 0 ? vr_sha256_hex(uid) : NULL;
        kubesync->home = json_pack("{ss ss*}", "cluster", uid, "installation", installation);
        save_home(kubesync);
    }
    vr_log("operator", "objects live in Kubernetes");
    return true;
}

static bool leave_cluster(VrOperator *op, GError **error)
{
    json_auto_t *links = vr_store_load(op->store, VR_LINK_RECORDS, error);
    size_t index;
    json_t *link;
    json_array_foreach (links, index, link) {
        g_autofree char *key = vr_kubesync_key(vr_kind_find(vr_json_text(link, "kind"), NULL), link);
        vr_store_put(op->store, VR_LINK_RECORDS, key, NULL, false);
    }
    if (links) {
        vr_store_put(op->store, HOME_RECORD, "", NULL, false);
        vr_log("operator", "the objects that were cached from Kubernetes now live in this data directory");
    }
    return links != NULL;
}

/* A cluster without Varroa's kinds is only a place for builds. */
static bool has_definitions(const VrKubeSync *kubesync, bool *has, GError **error)
{
    g_auto(Answer) answer = call_cluster(kubesync, "GET", "/apis/" VR_API_VERSION, NULL);
    *has = !answer.fault;
    if (answer.status == 404)
        vr_log("operator",
               "the cluster does not define Varroa's kinds, so objects live in the data directory");
    return *has || answer.status == 404 ||
           vr_fail(
               error, VR_ERROR_UNAVAILABLE,
               "cannot tell whether objects should live in Kubernetes; say so with --objects kubernetes or "
               "--objects local: %s",
               answer.fault);
}

bool vr_kubesync_start(VrOperator *op, const VrOperatorSetup *setup, GError **error)
{
    json_auto_t *homes = vr_store_load(op->store, HOME_RECORD, error);
    json_t *home = json_array_get(homes, 0);
    if (!homes || setup->objects == VR_OBJECTS_LOCAL)
        return homes && (!home || leave_cluster(op, error));
    bool joins = home || setup->objects == VR_OBJECTS_KUBERNETES;
    if (!joins && (vr_registry_revision(op) > 0 || !(setup->kubeconfig || vr_kube_is_in_pod())))
        return true;

    op->kubesync = vr_kubesync_new(op, setup);
    vr_backend_use(op, &vr_kubesync_backend);
    op->kubesync->home = json_incref(home);
    if (!joins && !has_definitions(op->kubesync, &joins, error))
        return false;
    if (!joins)
        vr_kubesync_close(op);
    return !joins || join_cluster(op->kubesync, setup->data_directory, error);
}
