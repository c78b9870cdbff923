#include "kubesync_private.h"
#include "operator/fleet/fleet.h"
#include "varroa/base/log.h"
#include "varroa/base/patch.h"
#include "varroa/base/text.h"
#include "varroa/model/export.h"
#include "varroa/model/secret.h"

static void refuse(VrKubeSyncEntry *entry, const char *reason, const char *message)
{
    bool concerns_us = vr_kind_is_custom(entry->kind) || vr_secret_count_uses(entry->remote) > 0;
    if (message && concerns_us && !vr_str_equal(message, entry->refusal)) {
        vr_log("operator", "cannot use the cluster's %s: %s", entry->key, message);
        vr_entry_announce(entry, true, reason, message);
    }
    vr_str_set(&entry->refusal, message);
    entry->refusal_reason = reason;
}

void vr_entry_drop(VrKubeSyncEntry *entry)
{
    const json_t *local = vr_entry_local(entry);
    if (local)
        vr_registry_stage(entry->kubesync->op, entry->kind, local, NULL, NULL);
    vr_entry_agree(entry, NULL);
    if (!vr_str_equal(entry->link_uid, vr_object_uid(entry->remote)))
        g_clear_pointer(&entry->link_uid, g_free);
    vr_entry_touch(entry);
}

/* Kubernetes leaves an empty list out. */
static bool says_the_same(const json_t *policy, const json_t *remote)
{
    json_auto_t *spec = json_copy(json_object_get(policy, "spec"));
    if (json_array_size(json_object_get(spec, "egress")) == 0)
        json_object_del(spec, "egress");
    return vr_json_same(spec, json_object_get(remote, "spec"));
}

/* Only the operator writes these, so a difference is the cluster's to lose. */
static void compare_policy(VrKubeSyncEntry *entry)
{
    const json_t *local = vr_entry_local(entry);
    bool is_anothers =
        entry->remote && !vr_str_equal(vr_kubesync_mark(entry->remote, "labels", VR_MANAGED_BY), "varroa");
    if (is_anothers && local)
        vr_log("operator", "the cluster's %s is not one that Varroa made, so it is left as it is",
               entry->key);
    vr_entry_agree(entry, !entry->remote                                       ? NULL
                          : is_anothers || says_the_same(local, entry->remote) ? local
                                                                               : json_null());
}

/* Without its Secrets, it would seem to have no runner in GitLab yet. */
static bool awaits_secrets(VrKubeSyncEntry *entry)
{
    if (!vr_kind_is_gitlab(entry->kind))
        return false;
    const VrKubeSyncSource *secrets = vr_kubesync_source(entry->kubesync, &vr_kind_secret, entry->namespace);
    if (secrets && vr_source_is_refused(secrets) && !secrets->is_listed)
        refuse(entry, "NoAccess", secrets->trouble);
    return !secrets || !secrets->is_listed;
}

/* The status here is the later one, unless another operator has written since this cache last did. */
static json_t *choose_status(const VrKubeSyncEntry *entry, const json_t *local, json_t *exported)
{
    json_t *there = json_object_get(entry->remote, "status");
    g_autofree char *digest = local && !entry->was_absorbed ? vr_kubesync_status_digest(entry->remote) : NULL;
    if (local && (!digest || vr_str_equal(digest, entry->status_digest)))
        return json_incref(json_object_get(local, "status"));
    return exported && !local ? vr_merge_patch_apply(there, exported) : json_deep_copy(there);
}

static json_t *admit(const VrKubeSyncEntry *entry, const json_t *local, const json_t *status_patch,
                     GError **error)
{
    json_auto_t *input = json_deep_copy(entry->remote);
    json_auto_t *exported = vr_export_take_status(entry->kind, input);
    json_object_del(vr_json_at(input, "metadata.annotations"), VR_CREATED_AS);
    json_t *object = vr_kind_admit(entry->kind, input, entry->link_uid ? local : NULL, error);
    if (!object)
        return NULL;
    vr_add_server_fields(entry->kind, object, local ?: entry->remote);
    vr_json_put(object, "metadata.generation",
                json_integer(vr_json_int(entry->remote, "metadata.generation")
                                 ?: MAX(1, vr_json_int(object, "metadata.generation"))));
    json_auto_t *status = choose_status(entry, local, exported);
    vr_json_put(object, "status",
                status_patch ? vr_merge_patch_apply(status, status_patch) : json_incref(status));
    return object;
}

void vr_entry_absorb(VrKubeSyncEntry *entry, const json_t *status_patch)
{
    const json_t *local = vr_entry_local(entry);
    g_autoptr(GError) error = NULL;
    json_auto_t *object = admit(entry, local, status_patch, &error);
    if (object && (json_equal(object, local) ||
                   vr_registry_stage(entry->kubesync->op, entry->kind, local, json_incref(object), &error))) {
        vr_str_set(&entry->link_uid, vr_object_uid(entry->remote));
        entry->was_absorbed = true;
    }
    vr_entry_agree(entry, vr_entry_local(entry));
    refuse(entry, "Invalid", error ? error->message : NULL);
}

static bool has_ended(const VrKubeSyncEntry *entry)
{
    return entry->link_uid && entry->kind != &vr_kind_network_policy &&
           (!vr_str_equal(entry->link_uid, vr_object_uid(entry->remote)) ||
            vr_kubesync_is_leaving(entry->remote));
}

/* The operator only takes deleted teams out of a Cloud, which it can do again on top of an edit. */
static void merge_cloud(VrKubeSyncEntry *entry)
{
    json_auto_t *had = json_incref(vr_json_at(entry->agreed, "spec.teams"));
    json_auto_t *kept = json_incref(vr_json_at(vr_entry_local(entry), "spec.teams"));
    vr_entry_absorb(entry, NULL);
    size_t index;
    json_t *name;
    json_array_foreach (had, index, name) {
        if (!vr_json_contains(kept, json_string_value(name)))
            vr_clouds_drop_team(entry->kubesync->op, json_string_value(name));
    }
}

static void take_in(VrKubeSyncEntry *entry)
{
    const json_t *local = vr_entry_local(entry);
    /* Our own creation, whose answer was lost. Any other object that had the name first wins. */
    if (!entry->link_uid && local &&
        vr_str_equal(vr_kubesync_mark(entry->remote, "annotations", VR_CREATED_AS), vr_object_uid(local))) {
        entry->link_uid = g_strdup(vr_object_uid(entry->remote));
        vr_entry_agree(entry, json_null());
    }
    if (entry->link_uid && vr_kubesync_is_leaving(entry->remote))
        return;
    if (entry->link_uid && vr_entry_is_unsent(entry)) {
        if (entry->kind == &vr_kind_cloud && local && json_is_object(entry->agreed))
            merge_cloud(entry);
        return;
    }
    if (awaits_secrets(entry))
        return;
    vr_entry_absorb(entry, NULL);
    /* One that was deleted while no cache knew of it comes and goes, so that it is cleaned up after. */
    if (has_ended(entry))
        vr_entry_note_news(entry);
}

/* Of two objects that claim one name, the one that had it keeps it, and then the older one. */
static int by_seniority(const void *a, const void *b)
{
    const json_t *first = (*(VrKubeSyncEntry *const *)a)->remote,
                 *second = (*(VrKubeSyncEntry *const *)b)->remote;
    int refused[] = {vr_str_equal(vr_json_str(vr_object_ready(first), "reason"), "Invalid"),
                     vr_str_equal(vr_json_str(vr_object_ready(second), "reason"), "Invalid")};
    return refused[0] - refused[1]
               ?: g_strcmp0(vr_json_str(first, "metadata.creationTimestamp"),
                            vr_json_str(second, "metadata.creationTimestamp"));
}

/* All that there is goes into one commit, so that after a lost cache no object is judged without the others.
 */
void vr_kubesync_absorb_news(VrKubeSync *kubesync)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    VrKubeSyncEntry *entry;
    vr_table_foreach (kubesync->news, entry) {
        if (entry->call || entry->write)
            continue;
        g_ptr_array_add(entries, entry);
        g_hash_table_iter_remove(entry_at);
    }
    g_ptr_array_sort(entries, by_seniority);
    for (guint i = 0; i < entries->len; i++) {
        if (has_ended(entries->pdata[i]))
            vr_entry_drop(entries->pdata[i]);
    }
    vr_registry_commit(kubesync->op);

    for (guint i = 0; i < entries->len; i++) {
        entry = entries->pdata[i];
        if (entry->remote && entry->kind != &vr_kind_network_policy)
            take_in(entry);
        else
            g_clear_pointer(&entry->refusal, g_free);
    }
    vr_registry_commit(kubesync->op);
    for (guint i = 0; i < entries->len; i++) {
        entry = entries->pdata[i];
        if (entry->kind == &vr_kind_network_policy)
            compare_policy(entry);
        vr_entry_touch(entry);
    }
}
