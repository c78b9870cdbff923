#include "kubesync_private.h"
#include "operator/core/core.h"
#include "operator/gitlab/gitlab.h"
#include "varroa/base/clock.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/model/export.h"

#define LONGEST_PAUSE_MS (10 * VR_SECOND)

/* The kinds whose deletion leaves work to do. */
static bool wants_finalizer(const VrKind *kind)
{
    return kind == &vr_kind_team || vr_kind_is_gitlab(kind);
}

static bool has_finalizer(const json_t *remote)
{
    return vr_json_contains(vr_json_at(remote, "metadata.finalizers"), VR_FINALIZER);
}

static void set_finalizer(json_t *object, bool present)
{
    json_t *kept = json_array(), *name;
    size_t index;
    json_array_foreach (vr_json_at(object, "metadata.finalizers"), index, name) {
        if (!vr_str_equal(json_string_value(name), VR_FINALIZER))
            json_array_append(kept, name);
    }
    if (present)
        json_array_append_new(kept, json_string(VR_FINALIZER));
    vr_json_put(object, "metadata.finalizers", kept);
}

static char *path_of(const VrKubeSyncEntry *entry)
{
    return vr_kind_path(entry->kind, entry->namespace, entry->name);
}

/* What the cluster has, with @object's content in place of its own. */
static json_t *manifest_for(const VrKubeSyncEntry *entry, const json_t *object)
{
    json_t *manifest =
        json_deep_copy(entry->remote)
            ?: json_pack("{s{ss ss*}}", "metadata", "name", entry->name, "namespace", entry->namespace);
    vr_json_put_str(manifest, "apiVersion", entry->kind->api_version);
    vr_json_put_str(manifest, "kind", entry->kind->name);
    for (const VrField *field = entry->kind->fields; field->name; field++)
        vr_json_put(manifest, field->name, json_deep_copy(json_object_get(object, field->name)));

    json_t *labels = json_copy(vr_json_at(object, "metadata.labels")) ?: json_object();
    json_t *annotations = json_copy(vr_json_at(object, "metadata.annotations")) ?: json_object();
    for (const char *const *key = (const char *[]){VR_LAST_APPLIED, VR_CREATED_AS, NULL}; *key; key++) {
        if (vr_kubesync_mark(entry->remote, "annotations", *key))
            json_object_set_new(annotations, *key,
                                json_string(vr_kubesync_mark(entry->remote, "annotations", *key)));
    }
    if (!entry->remote)
        json_object_set_new(annotations, VR_CREATED_AS, json_string(vr_object_uid(object)));
    if (entry->kind == &vr_kind_network_policy)
        json_object_set_new(labels, VR_MANAGED_BY, json_string("varroa"));
    vr_json_put(manifest, "metadata.labels", labels);
    vr_json_put(manifest, "metadata.annotations", annotations);
    if (wants_finalizer(entry->kind) && !has_finalizer(manifest))
        set_finalizer(manifest, true);
    return manifest;
}

VrKubeCall *vr_entry_send(VrKubeSyncEntry *entry, const json_t *object, VrKubeCallback callback, void *data)
{
    VrKube *kube = entry->kubesync->kube;
    if (!object)
        return vr_kube_call(kube, "DELETE", path_of(entry),
                            json_pack("{s{ss}}", "preconditions", "uid", vr_object_uid(entry->remote)),
                            callback, data);
    return vr_kube_call(kube, entry->remote ? "PUT" : "POST",
                        entry->remote ? path_of(entry) : vr_kind_path(entry->kind, entry->namespace, NULL),
                        manifest_for(entry, object), callback, data);
}

VrKubeCall *vr_entry_send_status(VrKubeSyncEntry *entry, json_t *status, VrKubeCallback callback, void *data)
{
    g_autofree char *path = path_of(entry);
    json_t *manifest = json_copy(entry->remote);
    json_object_set_new(manifest, "status", status);
    return vr_kube_call(entry->kubesync->kube, "PUT", g_strconcat(path, "/status", NULL), manifest, callback,
                        data);
}

void vr_entry_announce(VrKubeSyncEntry *entry, bool is_warning, const char *reason, const char *message)
{
    g_autofree char *now = vr_time_format(vr_wall_ms()), *text = vr_text_printable(message, -1, 1000);
    json_decref(entry->event);
    entry->event = json_pack(
        "{s{ss+} s{ss ss ss ss* ss} ss ss ss s{ss} ss ss si}", "metadata", "generateName", entry->name, "-",
        "involvedObject", "apiVersion", entry->kind->api_version, "kind", entry->kind->name, "name",
        entry->name, "namespace", entry->namespace, "uid", vr_object_uid(entry->remote), "type",
        is_warning ? "Warning" : "Normal", "reason", reason, "message", text, "source", "component",
        "varroa-operator", "firstTimestamp", now, "lastTimestamp", now, "count", 1);
}

static void pause_entry(VrKubeSyncEntry *entry)
{
    vr_timer_start(entry->retry, vr_backoff_ms(entry->failures++, 100, LONGEST_PAUSE_MS));
}

/* Whether it went well. */
static bool end_call(VrKubeSyncEntry *entry, const VrKubeReply *reply)
{
    bool is_outdated = reply->status == 409 || reply->status == 404;
    entry->call = NULL;
    entry->kubesync->calls--;
    entry->is_stale = is_outdated;
    if (reply->status == 403 || reply->status == 404)
        vr_kubesync_doubt_namespace(entry->kubesync, entry->namespace);
    if (reply->fault && reply->status && entry->failures == (is_outdated ? 3 : 0))
        vr_log("operator", "cannot write %s to the cluster yet: %s", entry->key, reply->fault);
    if (reply->fault)
        pause_entry(entry);
    vr_entry_touch(entry);
    return !reply->fault;
}

static void on_refreshed(void *data, VrKubeReply *reply)
{
    VrKubeSyncEntry *entry = data;
    json_auto_t *known = g_steal_pointer(&entry->sent);
    bool is_absent =
        reply->status == 404 || (!reply->fault && vr_kubesync_is_hidden(entry->kind, reply->body));
    /* Unless the watch has spoken meanwhile, this is the truth, even if its version is an earlier one. */
    if (known == entry->remote && (is_absent || !reply->fault)) {
        entry->version = 0;
        if (is_absent ? vr_entry_see_deletion(entry, NULL) : vr_entry_see(entry, reply->body))
            vr_entry_note_news(entry);
    }
    entry->is_stale = !end_call(entry, is_absent ? &(VrKubeReply){.status = 200} : reply);
}

static void on_content_sent(void *data, VrKubeReply *reply)
{
    VrKubeSyncEntry *entry = data;
    json_auto_t *sent = g_steal_pointer(&entry->sent);
    if (!reply->fault) {
        (sent ? vr_entry_see : vr_entry_see_deletion)(entry, reply->body);
        vr_entry_agree(entry, sent);
        if (entry->kind != &vr_kind_network_policy && (sent || !entry->remote))
            vr_str_set(&entry->link_uid, sent ? vr_object_uid(reply->body) : NULL);
        entry->was_absorbed = true;
    }
    end_call(entry, reply);
}

static void on_marks_sent(void *data, VrKubeReply *reply)
{
    VrKubeSyncEntry *entry = data;
    if (!reply->fault && vr_entry_see_deletion(entry, reply->body))
        vr_entry_note_news(entry);
    end_call(entry, reply);
}

static void on_status_sent(void *data, VrKubeReply *reply)
{
    VrKubeSyncEntry *entry = data;
    json_auto_t *was_ready = g_steal_pointer(&entry->sent);
    const json_t *ready = vr_object_ready(reply->body);
    if (reply->fault) {
        g_clear_pointer(&entry->sent_status, json_decref);
    } else {
        vr_entry_see(entry, reply->body);
        g_free(entry->status_digest);
        entry->status_digest = vr_kubesync_status_digest(reply->body);
    }
    if (ready && !entry->refusal &&
        !vr_str_equal(vr_json_str(ready, "reason"), vr_json_str(was_ready, "reason")))
        vr_entry_announce(entry, !vr_str_equal(vr_json_str(ready, "status"), "True"),
                          vr_json_text(ready, "reason"), vr_json_text(ready, "message"));
    end_call(entry, reply);
}

/* An Event is not worth a second try. */
static void on_event_sent(void *data, VrKubeReply *reply)
{
    end_call(data, &(VrKubeReply){.status = 200});
}

/* NULL if the cluster has the one that it should. */
static json_t *unsent_status(const VrKubeSyncEntry *entry)
{
    const json_t *local = vr_entry_local(entry), *there = json_object_get(entry->remote, "status");
    if (!entry->remote || !entry->kind->status || !vr_kind_is_custom(entry->kind) ||
        vr_kubesync_is_leaving(entry->remote) || !(entry->refusal || (local && entry->link_uid)))
        return NULL;
    json_auto_t *status = vr_status_copy(local ?: entry->remote);
    if (entry->refusal) {
        vr_json_put(status, "conditions", json_deep_copy(json_object_get(there, "conditions")));
        vr_status_set_ready(status, false, entry->refusal_reason, entry->refusal);
    }
    if (vr_json_same(status, there) || json_object_size(status) == 0)
        return NULL;
    /* The cluster may keep less than it was given. */
    g_autofree char *digest =
        vr_json_same(status, entry->sent_status) ? vr_kubesync_status_digest(entry->remote) : NULL;
    return digest && vr_str_equal(digest, entry->status_digest) ? NULL : json_incref(status);
}

bool vr_entry_status_is_unsent(const VrKubeSyncEntry *entry)
{
    json_auto_t *status = unsent_status(entry);
    return status != NULL;
}

static bool is_cleaned_up(const VrKubeSyncEntry *leaving)
{
    if (vr_entry_local(leaving))
        return false;
    if (leaving->kind != &vr_kind_team)
        return !vr_gitlab_is_cleaning_up(leaving->kubesync->op, leaving->namespace, leaving->name);
    const VrKubeSyncEntry *entry;
    vr_table_foreach (leaving->kubesync->entries, entry) {
        if ((vr_json_contains(vr_json_at(leaving->remote, "spec.namespaces"), entry->namespace) ||
             vr_json_contains(vr_json_at(entry->remote, "spec.teams"), leaving->name) ||
             vr_str_equal(vr_json_str(entry->remote, "spec.team"), leaving->name)) &&
            entry->remote && !vr_kubesync_is_leaving(entry->remote) && vr_entry_is_unsent(entry))
            return false;
    }
    return true;
}

static VrKubeCall *send_marks(VrKubeSyncEntry *entry, bool finalizer)
{
    json_t *manifest = json_deep_copy(entry->remote);
    set_finalizer(manifest, finalizer);
    vr_export_erase_status(manifest);
    return vr_kube_call(entry->kubesync->kube, "PUT", path_of(entry), manifest, on_marks_sent, entry);
}

static VrKubeCall *send_content(VrKubeSyncEntry *entry)
{
    const json_t *local = vr_entry_local(entry);
    if (!local && !entry->remote) {
        vr_entry_agree(entry, NULL);
        vr_entry_note_news(entry);
        return NULL;
    }
    /* An immutable one can only be deleted, and then made again. */
    entry->sent = vr_json_bool(entry->remote, "immutable") ? NULL : json_incref((json_t *)local);
    return vr_entry_send(entry, entry->sent, on_content_sent, entry);
}

static VrKubeCall *send_next(VrKubeSyncEntry *entry)
{
    VrKube *kube = entry->kubesync->kube;
    if (entry->is_stale) {
        entry->sent = json_incref(entry->remote);
        return vr_kube_call(kube, "GET", path_of(entry), NULL, on_refreshed, entry);
    }
    if (entry->event)
        return vr_kube_call(kube, "POST",
                            g_strdup_printf("/api/v1/namespaces/%s/events", entry->namespace ?: "default"),
                            g_steal_pointer(&entry->event), on_event_sent, entry);
    if (vr_kubesync_is_leaving(entry->remote)) {
        if (has_finalizer(entry->remote) && is_cleaned_up(entry))
            return send_marks(entry, false);
        if (has_finalizer(entry->remote))
            vr_timer_start(entry->retry, vr_backoff_ms(entry->failures++, 50, VR_SECOND));
        return NULL;
    }
    if (vr_entry_is_unsent(entry))
        return send_content(entry);
    json_t *status = unsent_status(entry);
    if (status) {
        json_decref(entry->sent_status);
        entry->sent_status = json_incref(status);
        entry->sent = json_incref((json_t *)vr_object_ready(entry->remote));
        return vr_entry_send_status(entry, status, on_status_sent, entry);
    }
    if (entry->link_uid && entry->remote &&
        (wants_finalizer(entry->kind) != has_finalizer(entry->remote) ||
         vr_kubesync_mark(entry->remote, "annotations", VR_EXPORTED_STATUS)))
        return send_marks(entry, wants_finalizer(entry->kind));
    entry->failures = 0;
    return NULL;
}

/* Whatever holds it up here touches it again. */
void vr_entry_push(VrKubeSyncEntry *entry)
{
    const VrKubeSyncSource *source = vr_kubesync_source(entry->kubesync, entry->kind, entry->namespace);
    if (entry->call || entry->write || vr_entry_has_news(entry) || vr_timer_pending(entry->retry) ||
        !source || !source->is_listed)
        return;
    entry->call = send_next(entry);
    entry->kubesync->calls += entry->call != NULL;
}
