#include <string.h>

#include "kubesync_private.h"
#include "operator/core/core.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/export.h"
#include "varroa/model/names.h"

#define REFUSALS_TO_BELIEVE 4
/* Time for cells to remove what a deleted team had running there. */
#define LINGER_HEARTBEATS 4
#define HELM_TYPE "helm.sh/release.v1"
#define ACCOUNT_TYPE "kubernetes.io/service-account-token"
#define ROOT_CA_NAME "kube-root-ca.crt"
#define BINDINGS_PATH "/apis/rbac.authorization.k8s.io/v1/namespaces/%s/rolebindings"

enum {
    SECRETS,
    CONFIG_MAPS,
    POLICIES,
    SOURCES
};

typedef struct {
    VrKubeSync *kubesync;
    char *name;
    char *team; /* that has it, or had it last */
    bool is_owned, has_cell, is_doubted;
    int64_t unwanted_since;
    guint step; /* of making it and its RoleBindings */
    VrKubeCall *call;
    VrKubeSyncSource sources[SOURCES];
} Namespace;

static bool covers(const VrKubeSyncSource *source, const VrKubeSyncEntry *entry)
{
    return entry->kind == source->kind &&
           (!source->namespace || vr_str_equal(entry->namespace, source->namespace));
}

static void on_changed(void *data, json_t *object, bool deleted)
{
    VrKubeSyncSource *source = data;
    VrKubeSyncEntry *entry = vr_kubesync_entry(source->kubesync, source->kind, object);
    if (!deleted) {
        if (vr_entry_see(entry, object))
            vr_entry_note_news(entry);
        return;
    }
    entry->version = MAX(entry->version, vr_kubesync_version(object));
    if (vr_str_equal(entry->gone_uid, vr_object_uid(object)))
        g_clear_pointer(&entry->gone_uid, g_free);
    if (vr_str_equal(vr_object_uid(entry->remote), vr_object_uid(object)))
        vr_entry_see_deletion(entry, NULL);
    vr_entry_note_news(entry);
}

/* GitLab's objects wait to hear of the Secrets beside them. */
static void wake_neighbours(const VrKubeSyncSource *source)
{
    VrKubeSyncEntry *entry;
    vr_table_foreach (source->kubesync->entries, entry) {
        if (vr_kind_is_gitlab(entry->kind) && vr_str_equal(entry->namespace, source->namespace))
            vr_entry_note_news(entry);
    }
    vr_kubesync_wake(source->kubesync);
}

/* A watch knows nothing of what went before it began, or came and went by our own writes during a gap. */
static void on_listed(void *data, const json_t *list)
{
    VrKubeSyncSource *source = data;
    json_auto_t *present = json_object();
    size_t index;
    json_t *object;
    json_array_foreach (json_object_get(list, "items"), index, object)
        json_object_set(present, vr_object_uid(object), object);
    source->is_listed = true;

    VrKubeSyncEntry *entry;
    vr_table_foreach (source->kubesync->entries, entry) {
        if (!covers(source, entry))
            continue;
        if (entry->gone_uid && !json_object_get(present, entry->gone_uid))
            g_clear_pointer(&entry->gone_uid, g_free);
        /* A list can also be behind what was seen because the cluster was restored from a backup. */
        bool is_behind = entry->version > vr_kubesync_version(list);
        entry->is_stale |= is_behind;
        if (!is_behind && !json_object_get(present, vr_object_uid(entry->remote)))
            vr_entry_see_deletion(entry, NULL);
        vr_entry_note_news(entry);
    }
    wake_neighbours(source);
}

bool vr_source_is_refused(const VrKubeSyncSource *source)
{
    return source->refusals >= REFUSALS_TO_BELIEVE || (source->refusals > 0 && !source->namespace);
}

static void on_troubled(void *data, const VrKubeReply *reply)
{
    VrKubeSyncSource *source = data;
    bool was_refused = vr_source_is_refused(source);
    vr_str_set(&source->trouble, reply ? reply->fault : NULL);
    source->refusals = reply && (reply->status == 403 || reply->status == 404) ? source->refusals + 1 : 0;
    if (reply && reply->status == 404) {
        g_free(source->trouble);
        source->trouble = g_strdup_printf(
            "the cluster has no definition of %s; install it with: varroa crds%s | "
            "kubectl apply -f -",
            vr_kind_title_plural(source->kind), vr_kind_is_gitlab(source->kind) ? " --gitlab" : "");
    }
    if (source->refusals > 0)
        vr_kubesync_doubt_namespace(source->kubesync, source->namespace);
    if (source->namespace && was_refused != vr_source_is_refused(source)) {
        source->kubesync->warnings_are_stale = true;
        wake_neighbours(source);
    }
    vr_kubesync_wake(source->kubesync);
}

bool vr_kubesync_is_hidden(const VrKind *kind, const json_t *object)
{
    const char *type = vr_json_str(object, "type");
    if (kind == &vr_kind_secret)
        return vr_str_equal(type, HELM_TYPE) || vr_str_equal(type, ACCOUNT_TYPE) ||
               vr_kubesync_mark(object, "labels", VR_INTERNAL);
    return kind == &vr_kind_config_map && vr_str_equal(vr_object_name(object), ROOT_CA_NAME);
}

static const char *query_for(const VrKind *kind)
{
    if (kind == &vr_kind_secret)
        return "?fieldSelector=type!%3D" HELM_TYPE ",type!%3D" ACCOUNT_TYPE "&labelSelector=!" VR_INTERNAL;
    if (kind == &vr_kind_config_map)
        return "?fieldSelector=metadata.name!%3D" ROOT_CA_NAME;
    return kind == &vr_kind_network_policy ? "?labelSelector=" VR_MANAGED_BY "%3Dvarroa" : "?fieldSelector=";
}

static void start_source(VrKubeSyncSource *source)
{
    static const VrKubeWatchHandlers handlers = {on_changed, on_troubled, on_listed};
    g_autofree char *path = vr_kind_path(source->kind, source->namespace, NULL);
    if (!source->watch)
        source->watch = vr_kube_watch(source->kubesync->kube,
                                      g_strconcat(path, query_for(source->kind), NULL), &handlers, source);
}

static void stop_source(VrKubeSyncSource *source)
{
    vr_kube_watch_free(source->watch);
    g_free(source->trouble);
}

static void source_free(void *source)
{
    stop_source(source);
    g_free(source);
}

static void namespace_free(void *data)
{
    Namespace *namespace = data;
    vr_kube_cancel(namespace->call);
    for (size_t i = 0; i < SOURCES; i++)
        stop_source(&namespace->sources[i]);
    g_free(namespace->name);
    g_free(namespace->team);
    g_free(namespace);
}

/* @binding is CLUSTERROLE=SERVICEACCOUNT. */
static json_t *role_binding(const char *binding)
{
    g_auto(GStrv) parts = g_strsplit(binding, "=", 2);
    return json_pack("{s{ss s{ss}} s{ss ss ss} s[{ss ss ss}]}", "metadata", "name", parts[0], "labels",
                     VR_MANAGED_BY, "varroa", "roleRef", "apiGroup", "rbac.authorization.k8s.io", "kind",
                     "ClusterRole", "name", parts[0], "subjects", "kind", "ServiceAccount", "name", parts[1],
                     "namespace", VR_SYSTEM_NAMESPACE);
}

/* Whatever fails here shows in the watches, and somebody else may well have seen to it. */
static void prepare(void *data, VrKubeReply *reply)
{
    Namespace *namespace = data;
    VrKubeSync *kubesync = namespace->kubesync;
    guint step = namespace->step++;
    namespace->call = NULL;
    namespace->is_doubted |=
        reply && reply->fault && reply->status != 409 && (step > 1 || reply->status != 403);
    if (namespace->is_owned && step == 0) {
        namespace->call = vr_kube_call(kubesync->kube, "POST", g_strdup("/api/v1/namespaces"),
                                       json_pack("{s{ss so}}", "metadata", "name", namespace->name, "labels",
                                                 vr_team_namespace_labels(namespace->team)),
                                       prepare, namespace);
    } else if (namespace->is_owned && step > 0 && step <= g_strv_length(kubesync->bindings)) {
        namespace->call =
            vr_kube_call(kubesync->kube, "POST", g_strdup_printf(BINDINGS_PATH, namespace->name),
                         role_binding(kubesync->bindings[step - 1]), prepare, namespace);
    } else {
        for (size_t i = 0; i < (namespace->has_cell ? SOURCES : POLICIES); i++)
            start_source(&namespace->sources[i]);
        vr_kubesync_wake(kubesync);
    }
}

static void prepare_anew(Namespace *namespace)
{
    vr_kube_cancel(namespace->call);
    namespace->step = 0;
    namespace->is_doubted = false;
    prepare(namespace, NULL);
}

static void keep_namespace(VrKubeSync *kubesync, const char *name, const json_t *spec)
{
    static const VrKind *const kinds[SOURCES] = {&vr_kind_secret, &vr_kind_config_map,
                                                 &vr_kind_network_policy};
    Namespace *namespace = g_hash_table_lookup(kubesync->namespaces, name);
    const char *team = vr_json_str(spec, "team");
    bool has_cell = vr_json_bool(spec, "cell");
    bool is_changed = !namespace || (team && !namespace->is_owned) || (has_cell && !namespace->has_cell);
    if (!namespace) {
        namespace = g_new(Namespace, 1);
        *namespace = (Namespace){.kubesync = kubesync, .name = g_strdup(name)};
        for (size_t i = 0; i < SOURCES; i++) {
            VrKubeSyncSource source = {.kubesync = kubesync, .kind = kinds[i], .namespace = namespace->name};
            namespace->sources[i] = source;
        }
        g_hash_table_insert(kubesync->namespaces, namespace->name, namespace);
    }
    if (team)
        vr_str_set(&namespace->team, team);
    namespace->is_owned = team != NULL;
    namespace->has_cell |= has_cell;
    namespace->unwanted_since = 0;
    if (is_changed)
        prepare_anew(namespace);
}

static json_t *spec_for(json_t *specs, const char *namespace)
{
    if (!json_object_get(specs, namespace))
        json_object_set_new(specs, namespace, json_object());
    return json_object_get(specs, namespace);
}

/* Teams' namespaces, and those of the objects that read Secrets beside them or have yet to delete some. */
void vr_kubesync_sync_namespaces(VrKubeSync *kubesync)
{
    json_auto_t *specs = json_pack("{s{sb}}", VR_SYSTEM_NAMESPACE, "cell", true);
    kubesync->namespaces_are_stale = false;
    const VrKubeSyncEntry *entry;
    vr_table_foreach (kubesync->entries, entry) {
        const json_t *local = vr_entry_local(entry);
        const json_t *team = entry->kind != &vr_kind_team ? NULL
                             : kubesync->is_starting      ? entry->remote ?: local
                                                          : local;
        const json_t *names = vr_json_at(team, "spec.namespaces");
        for (size_t i = 0; i < json_array_size(names); i++) {
            const char *name = json_string_value(json_array_get(names, i));
            if (name && vr_check_dns_label(name, NULL) && !vr_str_equal(name, VR_SYSTEM_NAMESPACE))
                vr_json_put_str(spec_for(specs, name), "team", entry->name);
        }
        if (entry->kind == &vr_kind_cell && (local || entry->remote))
            vr_json_put(spec_for(specs, entry->namespace), "cell", json_true());
        if (vr_kind_is_gitlab(entry->kind)
                ? local || entry->remote
                : entry->namespace && entry->link_uid && !local && vr_entry_is_unsent(entry))
            spec_for(specs, entry->namespace);
    }
    const char *name;
    json_t *spec;
    json_object_foreach (specs, name, spec)
        keep_namespace(kubesync, name, spec);
    Namespace *namespace;
    vr_table_foreach (kubesync->namespaces, namespace) {
        if (!json_object_get(specs, namespace->name) && !namespace->unwanted_since) {
            namespace->unwanted_since = vr_monotonic_ms();
            namespace->is_owned = false;
        }
    }
}

static bool is_in_use(const Namespace *namespace)
{
    const VrKubeSyncEntry *entry;
    vr_table_foreach (namespace->kubesync->entries, entry) {
        if (vr_str_equal(entry->namespace, namespace->name) && (entry->call || entry->write))
            return true;
    }
    return false;
}

/* What is left there stays in the cluster, and leaves the cache. */
static void leave(Namespace *namespace)
{
    VrKubeSync *kubesync = namespace->kubesync;
    VrKubeSyncEntry *entry;
    vr_table_foreach (kubesync->entries, entry) {
        if (vr_str_equal(entry->namespace, namespace->name) && !vr_kind_is_custom(entry->kind)) {
            vr_entry_see_deletion(entry, NULL);
            g_clear_pointer(&entry->gone_uid, g_free);
            entry->version = 0;
            vr_entry_note_news(entry);
        }
    }
    for (char **binding = kubesync->bindings; *binding && namespace->team; binding++)
        vr_kube_call(
            kubesync->kube, "DELETE",
            g_strdup_printf(BINDINGS_PATH "/%.*s", namespace->name, (int)strcspn(*binding, "="), *binding),
            NULL, NULL, NULL);
}

void vr_kubesync_reconcile_namespaces(VrKubeSync *kubesync)
{
    if (!vr_kube_lease_is_held(kubesync->lease))
        return;
    vr_kubesync_sync_namespaces(kubesync);
    int64_t long_ago = vr_monotonic_ms() - LINGER_HEARTBEATS * kubesync->op->limits.heartbeat_ms;
    Namespace *namespace;
    vr_table_foreach (kubesync->namespaces, namespace) {
        if (namespace->unwanted_since && namespace->unwanted_since < long_ago && !is_in_use(namespace)) {
            leave(namespace);
            g_hash_table_iter_remove(namespace_at);
        } else if (namespace->is_doubted && namespace->is_owned && !namespace->call) {
            prepare_anew(namespace);
        }
    }
}

void vr_kubesync_doubt_namespace(VrKubeSync *kubesync, const char *name)
{
    Namespace *namespace = name ? g_hash_table_lookup(kubesync->namespaces, name) : NULL;
    if (namespace)
    namespace->is_doubted = true;
}

void vr_kubesync_warn_team(const VrOperator *op, const json_t *team, json_t *warnings)
{
    const json_t *names = vr_json_at(team, "spec.namespaces");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const VrKubeSyncSource *secrets = vr_kubesync_source(op->kubesync, &vr_kind_secret, name);
        if (!secrets || !vr_source_is_refused(secrets))
            continue;
        json_array_append_new(
            warnings,
            *op->kubesync->bindings
                ? json_sprintf("the operator may not read Secrets in %s; let it in with: kubectl label "
                               "namespace %s " VR_GROUP "/team=%.63s",
                               name, name, vr_object_name(team))
                : json_sprintf("the operator may not read Secrets in %s; bind a Role for Secrets and "
                               "ConfigMaps to its account there, or list the namespace in the chart's values",
                               name));
    }
}

const VrKubeSyncSource *vr_kubesync_source(const VrKubeSync *kubesync, const VrKind *kind, const char *name)
{
    for (guint i = 0; i < kubesync->sources->len; i++) {
        if (((const VrKubeSyncSource *)kubesync->sources->pdata[i])->kind == kind)
            return kubesync->sources->pdata[i];
    }
    const Namespace *namespace = name ? g_hash_table_lookup(kubesync->namespaces, name) : NULL;
    for (size_t i = 0; namespace && i < SOURCES; i++) {
        if (namespace->sources[i].kind == kind)
            return &namespace->sources[i];
    }
    return NULL;
}

static bool is_settled(const VrKubeSyncSource *source)
{
    return source->is_listed || vr_source_is_refused(source);
}

const VrKubeSyncSource *vr_kubesync_unsettled_source(const VrKubeSync *kubesync)
{
    for (guint i = 0; i < kubesync->sources->len; i++) {
        if (!is_settled(kubesync->sources->pdata[i]))
            return kubesync->sources->pdata[i];
    }
    const Namespace *namespace;
    vr_table_foreach (kubesync->namespaces, namespace) {
        for (size_t i = 0; i < (namespace->has_cell ? SOURCES : POLICIES); i++) {
            if (!is_settled(&namespace->sources[i]))
                return &namespace->sources[i];
        }
    }
    return NULL;
}

void vr_kubesync_watch(VrKubeSync *kubesync)
{
    kubesync->sources = g_ptr_array_new_with_free_func(source_free);
    kubesync->namespaces = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, namespace_free);
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        if (!vr_kind_is_custom(*kind))
            continue;
        VrKubeSyncSource *source = g_new(VrKubeSyncSource, 1);
        *source = (VrKubeSyncSource){.kubesync = kubesync, .kind = *kind};
        g_ptr_array_add(kubesync->sources, source);
        start_source(source);
    }
    vr_kubesync_sync_namespaces(kubesync);
}

void vr_kubesync_unwatch(VrKubeSync *kubesync)
{
    g_clear_pointer(&kubesync->sources, g_ptr_array_unref);
    g_clear_pointer(&kubesync->namespaces, g_hash_table_unref);
}
