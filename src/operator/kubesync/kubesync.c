#include "kubesync_private.h"
#include "operator/core/core.h"
#include "operator/fleet/fleet.h"
#include "varroa/base/text.h"
#include "varroa/model/pipeline.h"
#include "varroa/model/secret.h"

#define MAX_CALLS 8

static void entry_free(void *data)
{
    VrKubeSyncEntry *entry = data;
    vr_kube_cancel(entry->call);
    vr_timer_free(entry->retry);
    json_t *values[] = {entry->remote, entry->agreed,      entry->saved,
                        entry->sent,   entry->sent_status, entry->event};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        json_decref(values[i]);
    char *texts[] = {entry->key,     entry->namespace, entry->name,         entry->gone_uid,
                     entry->refusal, entry->link_uid,  entry->status_digest};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(entry);
}

char *vr_kubesync_key(const VrKind *kind, const json_t *object)
{
    return g_strconcat(vr_kind_title(kind), " ", vr_object_namespace(object) ?: "", "/",
                       vr_object_name(object), NULL);
}

static void on_retry(void *entry)
{
    vr_entry_touch(entry);
}

VrKubeSyncEntry *vr_kubesync_entry(VrKubeSync *kubesync, const VrKind *kind, const json_t *object)
{
    g_autofree char *key = vr_kubesync_key(kind, object);
    VrKubeSyncEntry *entry = g_hash_table_lookup(kubesync->entries, key);
    if (entry)
        return entry;
    entry = g_new(VrKubeSyncEntry, 1);
    *entry = (VrKubeSyncEntry){.kubesync = kubesync,
                               .kind = kind,
                               .key = g_steal_pointer(&key),
                               .namespace = g_strdup(vr_object_namespace(object)),
                               .name = g_strdup(vr_object_name(object)),
                               .retry = vr_timer_new(kubesync->op->loop, on_retry, entry)};
    g_hash_table_insert(kubesync->entries, entry->key, entry);
    return entry;
}

const json_t *vr_entry_local(const VrKubeSyncEntry *entry)
{
    return vr_registry_get(entry->kubesync->op, entry->kind, entry->namespace, entry->name);
}

bool vr_kubesync_same_content(const VrKind *kind, const json_t *a, const json_t *b)
{
    if (a == b || !json_is_object(a) || !json_is_object(b))
        return a == b;
    return vr_kind_same_content(kind, a, b) &&
           vr_json_same(vr_json_at(a, "metadata.labels"), vr_json_at(b, "metadata.labels")) &&
           vr_json_same(vr_json_at(a, "metadata.annotations"), vr_json_at(b, "metadata.annotations"));
}

bool vr_kubesync_is_leaving(const json_t *remote)
{
    return vr_json_at(remote, "metadata.deletionTimestamp") != NULL;
}

int64_t vr_kubesync_version(const json_t *remote)
{
    return g_ascii_strtoll(vr_json_text(remote, "metadata.resourceVersion"), NULL, 10);
}

char *vr_kubesync_status_digest(const json_t *remote)
{
    const json_t *status = json_object_get(remote, "status");
    g_autofree char *text = status ? vr_json_dump(status, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    return text ? vr_sha256_hex(text) : NULL;
}

const char *vr_kubesync_mark(const json_t *remote, const char *map, const char *key)
{
    return json_string_value(json_object_get(json_object_get(json_object_get(remote, "metadata"), map), key));
}

bool vr_entry_is_unsent(const VrKubeSyncEntry *entry)
{
    return !vr_kubesync_same_content(entry->kind, vr_entry_local(entry), entry->agreed);
}

bool vr_entry_has_news(const VrKubeSyncEntry *entry)
{
    return g_hash_table_contains(entry->kubesync->news, entry);
}

void vr_entry_agree(VrKubeSyncEntry *entry, const json_t *local)
{
    json_incref((json_t *)local);
    json_decref(entry->agreed);
    entry->agreed = (json_t *)local;
}

static void save(VrKubeSyncEntry *entry)
{
    json_t *link = !entry->link_uid
                       ? NULL
                       : json_pack("{ss s{ss* ss} ss ss* sb}", "kind", vr_kind_title(entry->kind), "metadata",
                                   "namespace", entry->namespace, "name", entry->name, "uid", entry->link_uid,
                                   "status", entry->status_digest, "unsent", vr_entry_is_unsent(entry));
    if (!vr_json_same(link, entry->saved))
        vr_store_put(entry->kubesync->op->store, VR_LINK_RECORDS, entry->key, link, false);
    json_decref(entry->saved);
    entry->saved = link;
}

void vr_kubesync_wake(VrKubeSync *kubesync)
{
    if (!vr_timer_pending(kubesync->pump))
        vr_timer_start(kubesync->pump, 0);
}

void vr_entry_touch(VrKubeSyncEntry *entry)
{
    save(entry);
    if (!entry->is_due)
        g_queue_push_tail(&entry->kubesync->due, entry);
    entry->is_due = true;
    vr_kubesync_wake(entry->kubesync);
}

void vr_entry_note_news(VrKubeSyncEntry *entry)
{
    g_hash_table_add(entry->kubesync->news, entry);
    vr_kubesync_wake(entry->kubesync);
}

static void set_remote(VrKubeSyncEntry *entry, json_t *remote)
{
    if (vr_kind_is_custom(entry->kind) && entry->kind != &vr_kind_runner &&
        vr_json_int(remote, "metadata.generation") != vr_json_int(entry->remote, "metadata.generation"))
        entry->kubesync->namespaces_are_stale = true;
    json_object_del(json_object_get(remote, "metadata"), "managedFields");
    json_decref(entry->remote);
    entry->remote = json_incref(remote);
}

static bool is_gone(const json_t *answer)
{
    return vr_str_equal(vr_json_str(answer, "kind"), "Status") ||
           (vr_kubesync_is_leaving(answer) &&
            json_array_size(vr_json_at(answer, "metadata.finalizers")) == 0);
}

bool vr_entry_see(VrKubeSyncEntry *entry, json_t *remote)
{
    if (vr_kubesync_version(remote) <= entry->version || vr_str_equal(vr_object_uid(remote), entry->gone_uid))
        return false;
    entry->version = vr_kubesync_version(remote);
    set_remote(entry, remote);
    return true;
}

bool vr_entry_see_deletion(VrKubeSyncEntry *entry, json_t *answer)
{
    if (answer && !is_gone(answer))
        return vr_entry_see(entry, answer);
    if (!entry->remote)
        return false;
    vr_str_set(&entry->gone_uid, answer ? vr_object_uid(entry->remote) : NULL);
    set_remote(entry, NULL);
    return true;
}

static bool is_empty(const VrKubeSyncEntry *entry)
{
    return !entry->remote && !entry->link_uid && !entry->gone_uid && !entry->call && !entry->write &&
           !entry->is_due && !vr_entry_has_news(entry) && !vr_entry_local(entry);
}

static void pump(void *data)
{
    VrKubeSync *kubesync = data;
    if (kubesync->namespaces_are_stale)
        vr_kubesync_sync_namespaces(kubesync);
    if (kubesync->is_starting)
        return;
    vr_kubesync_absorb_news(kubesync);
    if (kubesync->warnings_are_stale) {
        kubesync->warnings_are_stale = false;
        vr_placement_sync(kubesync->op);
        vr_registry_commit(kubesync->op);
    }
    vr_kubesync_advance_writes(kubesync);
    while (kubesync->calls < MAX_CALLS && kubesync->due.length > 0 &&
           vr_kube_lease_is_held(kubesync->lease)) {
        VrKubeSyncEntry *entry = g_queue_pop_head(&kubesync->due);
        entry->is_due = false;
        vr_entry_push(entry);
        if (is_empty(entry))
            g_hash_table_remove(kubesync->entries, entry->key);
    }
}

VrKubeSync *vr_kubesync_new(VrOperator *op, const VrOperatorSetup *setup)
{
    VrKubeSync *kubesync = g_new(VrKubeSync, 1);
    *kubesync = (VrKubeSync){.op = op,
                             .kube = vr_kube_new(op->loop),
                             .bindings = g_strdupv((char **)setup->team_bindings),
                             .is_starting = true,
                             .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
                             .news = g_hash_table_new(NULL, NULL),
                             .pump = vr_timer_new(op->loop, pump, kubesync)};
    vr_kube_configure(kubesync->kube, &(VrKubeconfig){.path = setup->kubeconfig});
    return kubesync;
}

/* An object without a link has never been in the cluster, so it counts as unsent. */
bool vr_kubesync_load(VrKubeSync *kubesync, GError **error)
{
    json_auto_t *links = vr_store_load(kubesync->op->store, VR_LINK_RECORDS, error);
    size_t index;
    json_t *link;
    json_array_foreach (links, index, link) {
        VrKubeSyncEntry *entry =
            vr_kubesync_entry(kubesync, vr_kind_find(vr_json_text(link, "kind"), NULL), link);
        entry->saved = json_incref(link);
        entry->link_uid = g_strdup(vr_json_text(link, "uid"));
        entry->status_digest = g_strdup(vr_json_str(link, "status"));
        vr_entry_agree(entry, vr_json_bool(link, "unsent") ? json_null() : vr_entry_local(entry));
    }
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_autoptr(GPtrArray) objects = vr_registry_list(kubesync->op, *kind);
        for (guint i = 0; i < objects->len; i++)
            vr_kubesync_entry(kubesync, *kind, objects->pdata[i]);
    }
    return links != NULL;
}

void vr_kubesync_catch_up(VrOperator *op)
{
    if (!op->kubesync)
        return;
    op->kubesync->is_starting = false;
    op->kubesync->namespaces_are_stale = true;
    vr_kubesync_absorb_news(op->kubesync);
    vr_kubesync_wake(op->kubesync);
}

static void follow(VrOperator *op, const VrChange *change)
{
    if (!op->kubesync)
        return;
    if (change->kind == &vr_kind_team && vr_change_touches(change, (const char *[]){"spec.namespaces", NULL}))
        op->kubesync->namespaces_are_stale = true;
    vr_entry_touch(vr_kubesync_entry(op->kubesync, change->kind, change->after ?: change->before));
}

/* What stood in the way of an object, such as another's claim to a name, may have gone. */
static void tick(VrOperator *op)
{
    if (!op->kubesync)
        return;
    vr_kubesync_reconcile_namespaces(op->kubesync);
    VrKubeSyncEntry *entry;
    vr_table_foreach (op->kubesync->entries, entry) {
        if (entry->refusal && vr_kind_is_custom(entry->kind))
            vr_entry_note_news(entry);
    }
}

static bool is_foreign(const VrOperator *op, const VrKind *kind, const json_t *object)
{
    if (kind != &vr_kind_secret && kind != &vr_kind_config_map)
        return false;
    g_autofree char *key = vr_kubesync_key(kind, object);
    const VrKubeSyncEntry *entry = g_hash_table_lookup(op->kubesync->entries, key);
    if (!entry || !entry->remote || vr_kubesync_mark(entry->remote, "annotations", VR_CREATED_AS) ||
        vr_str_equal(vr_kubesync_mark(entry->remote, "labels", VR_MANAGED_BY), "varroa") ||
        vr_str_equal(entry->name, VR_WEBHOOK_SECRET))
        return false;
    return vr_secret_count_uses(entry->remote) == 0;
}

void vr_kubesync_close(VrOperator *op)
{
    g_autofree VrKubeSync *kubesync = g_steal_pointer(&op->kubesync);
    if (!kubesync)
        return;
    vr_backend_use(op, NULL);
    vr_kubesync_unwatch(kubesync);
    vr_kube_lease_free(kubesync->lease);
    g_queue_clear(&kubesync->due);
    g_hash_table_unref(kubesync->news);
    g_hash_table_unref(kubesync->entries);
    vr_kube_free(kubesync->kube);
    vr_timer_free(kubesync->pump);
    json_decref(kubesync->home);
    g_strfreev(kubesync->bindings);
    g_free(kubesync->identity);
    g_free(kubesync->holder);
    g_free(kubesync->lease_fault);
}

static const char *installation(const VrOperator *op)
{
    return vr_json_str(op->kubesync->home, "installation");
}

const VrObjectBackend vr_kubesync_backend = {
    .write = vr_kubesync_write,
    .is_foreign = is_foreign,
    .warn_team = vr_kubesync_warn_team,
    .installation = installation,
};

const VrReconciler vr_kubesync_reconciler = {.committed = follow, .tick = tick, .close = vr_kubesync_close};
