#include "kubesync_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/patch.h"
#include "varroa/base/text.h"

/* How long a write waits for the cluster to be within reach, or a new namespace to be ready. */
#define DEADLINE_MS (10 * VR_SECOND)

/* What a request asks of one object. */
typedef struct {
    VrKubeSyncEntry *entry; /* NULL once it is let go */
    json_t *before, *after;
    json_t *status_patch; /* NULL if the status is to stay */
    enum {
        SENDS_CONTENT,
        SENDS_STATUS,
        IS_SENT
    } stage;
} PendingWrite;

struct VrKubeSyncWrite {
    VrKubeSync *kubesync;
    VrCall *call;
    GArray *pending; /* PendingWrite, in the order of sending */
    guint granted;
    bool starts_over; /* it was judged by objects that were changing */
    char *awaited;    /* the key of one that another write has */
    unsigned status;
    const VrKind *reply_kind;
    json_t *reply;
    VrKubeCall *sending;
    VrTimer *deadline;
};

static void let_go(PendingWrite *pending)
{
    if (!pending->entry)
        return;
    pending->entry->write = NULL;
    vr_entry_touch(g_steal_pointer(&pending->entry));
}

static void pending_clear(void *data)
{
    PendingWrite *pending = data;
    let_go(pending);
    json_decref(pending->before);
    json_decref(pending->after);
    json_decref(pending->status_patch);
}

/* The watch brings whatever became of a call that is cut short. */
static void write_free(void *data)
{
    VrKubeSyncWrite *write = data;
    write->kubesync->writes = g_list_remove(write->kubesync->writes, write);
    vr_kube_cancel(write->sending);
    vr_timer_free(write->deadline);
    g_array_unref(write->pending);
    json_decref(write->reply);
    g_free(write->awaited);
    g_free(write);
}

static PendingWrite *current_pending(const VrKubeSyncWrite *write)
{
    return write->granted < write->pending->len ? &g_array_index(write->pending, PendingWrite, write->granted)
                                                : NULL;
}

static void fail(VrKubeSyncWrite *write, VrErrorCode code, const char *cause)
{
    const PendingWrite *pending = current_pending(write);
    g_autoptr(GString) message = g_string_new(NULL);
    if (pending && pending->entry)
        g_string_printf(message, "%s \"%s\": ", vr_kind_title(pending->entry->kind), pending->entry->name);
    g_string_append(message, cause);
    if (write->granted > 0)
        g_string_append_printf(message, "; %u of the %u changes were made before this, so apply again",
                               write->granted, write->pending->len);
    g_autoptr(GError) error = g_error_new_literal(VR_ERROR, (int)code, message->str);
    vr_call_fail(write->call, error, NULL);
    write_free(write);
}

static void on_sent(void *data, VrKubeReply *reply)
{
    VrKubeSyncWrite *write = data;
    PendingWrite *pending = current_pending(write);
    VrKubeSyncEntry *entry = pending->entry;
    write->sending = NULL;
    if (reply->fault) {
        bool is_refusal = reply->status / 100 == 4 && reply->status != 401 && reply->status != 429;
        g_autofree char *cause = g_strconcat(
            is_refusal ? "Kubernetes refuses it: " : "Kubernetes may not have taken it: ", reply->fault,
            NULL);
        entry->is_stale = reply->status == 409 || reply->status == 404;
        fail(write,
             is_refusal ? vr_error_code_for(reply->status, vr_json_str(reply->body, "reason"))
                        : VR_ERROR_UNAVAILABLE,
             cause);
        return;
    }
    if ((pending->after ? vr_entry_see : vr_entry_see_deletion)(entry, reply->body))
        vr_entry_note_news(entry);
    if (pending->stage++ == SENDS_STATUS) {
        g_free(entry->status_digest);
        entry->status_digest = vr_kubesync_status_digest(reply->body);
    }
    vr_kubesync_wake(write->kubesync);
}

/* Why @entry cannot be written yet, or NULL. */
static const char *obstacle(const VrKubeSyncEntry *entry)
{
    const VrKubeSync *kubesync = entry->kubesync;
    const VrKubeSyncSource *own = vr_kubesync_source(kubesync, entry->kind, entry->namespace);
    const VrKubeSyncSource *secrets = vr_kubesync_source(kubesync, &vr_kind_secret, entry->namespace);
    if (!vr_kube_lease_is_held(kubesync->lease))
        return kubesync->lease_fault ?: "the Kubernetes API does not answer";
    if (!own->is_listed || own->trouble)
        return own->trouble ?: "the Kubernetes API has not listed them yet";
    if (secrets && !secrets->watch)
        return "its namespace is still being made";
    if (vr_kubesync_is_leaving(entry->remote))
        return "the last one of this name is still being deleted";
    return entry->call ? "the Kubernetes API does not answer" : NULL;
}

/* What no wait will cure. */
static const char *refusal_of(const VrKubeSyncWrite *write, const PendingWrite *pending, VrErrorCode *code)
{
    const VrKubeSyncEntry *entry = pending->entry;
    const VrKubeSyncSource *source = vr_kubesync_source(write->kubesync, entry->kind, entry->namespace);
    *code = VR_ERROR_FORBIDDEN;
    if (!source)
        return "on Kubernetes, Varroa keeps these only in teams' namespaces; add the namespace to a Team "
               "first";
    if (vr_source_is_refused(source) && !source->namespace)
        return source->trouble;
    if (vr_kubesync_is_hidden(entry->kind, pending->after))
        return "its type, name or " VR_INTERNAL " label is one that Varroa leaves to Kubernetes; change that";
    *code = VR_ERROR_CONFLICT;
    if (!pending->before && entry->refusal && !vr_kubesync_is_leaving(entry->remote))
        return "the cluster has one of this name that Varroa cannot use; fix or delete it with kubectl";
    if (vr_entry_has_news(entry) && !entry->namespace && write->granted > 0)
        return "it has just been changed in the cluster";
    return NULL;
}

/* Whether the write is still there. */
static bool grant(VrKubeSyncWrite *write, PendingWrite *pending)
{
    VrKubeSyncEntry *entry = pending->entry;
    if (pending->after && entry->remote)
        vr_entry_absorb(entry, pending->status_patch);
    else
        vr_entry_drop(entry);
    vr_audit_staged(write->call);
    vr_registry_commit(write->kubesync->op);
    if (pending->after && entry->refusal) {
        fail(write, VR_ERROR_INVALID, entry->refusal);
        return false;
    }
    let_go(pending);
    write->granted++;
    vr_timer_start(write->deadline, DEADLINE_MS);
    return true;
}

static void send_pending(VrKubeSyncWrite *write, PendingWrite *pending)
{
    VrKubeSyncEntry *entry = pending->entry;
    bool is_needless = entry->remote
                           ? vr_kubesync_same_content(entry->kind, pending->before, pending->after) &&
                                 !vr_entry_is_unsent(entry)
                           : !pending->after;
    if (pending->stage == SENDS_CONTENT && is_needless)
        pending->stage++;
    if (pending->stage == SENDS_STATUS && !(pending->status_patch && entry->remote))
        pending->stage++;
    if (pending->stage == SENDS_CONTENT)
        write->sending = vr_entry_send(entry, pending->after, on_sent, write);
    else if (pending->stage == SENDS_STATUS)
        write->sending = vr_entry_send_status(
            entry,
            vr_merge_patch_apply(json_object_get(vr_entry_local(entry), "status"), pending->status_patch),
            on_sent, write);
    else
        vr_kubesync_wake(write->kubesync);
}

static void start_over(VrKubeSyncWrite *write)
{
    const VrKubeSyncEntry *awaited =
        write->awaited ? g_hash_table_lookup(write->kubesync->entries, write->awaited) : NULL;
    if (awaited && awaited->write)
        return;
    VrCall *call = write->call;
    g_autoptr(GError) error = NULL;
    write_free(write);
    if (!call->handler(call, &error))
        vr_call_fail(call, error, NULL);
}

/* A reply may hold a token that reconciling has just made, which should outlive the cache. */
static void finish(VrKubeSyncWrite *write)
{
    VrKubeSyncEntry *entry =
        write->reply_kind ? vr_kubesync_entry(write->kubesync, write->reply_kind, write->reply) : NULL;
    if (entry && vr_entry_status_is_unsent(entry) && entry->failures < 3 &&
        vr_kube_lease_is_held(write->kubesync->lease) && vr_timer_pending(write->deadline))
        return;
    vr_reply_written(write->call, write->status, write->reply_kind, write->reply);
    write_free(write);
}

static void advance(VrKubeSyncWrite *write)
{
    PendingWrite *pending = current_pending(write);
    if (write->sending || (pending && pending->stage == IS_SENT && !grant(write, pending)))
        return;
    if (!(pending = current_pending(write))) {
        finish(write);
        return;
    }
    if (pending->stage != SENDS_CONTENT) {
        send_pending(write, pending);
        return;
    }
    if (write->kubesync->namespaces_are_stale)
        vr_kubesync_sync_namespaces(write->kubesync);
    VrErrorCode code;
    const char *refusal = refusal_of(write, pending, &code),
               *waits_for = refusal ? NULL : obstacle(pending->entry);
    if (write->granted == 0 && vr_entry_has_news(pending->entry) && !pending->entry->call) {
        write->starts_over = true;
        g_array_set_size(write->pending, 0);
    } else if (refusal) {
        fail(write, code, refusal);
    } else if (!waits_for) {
        send_pending(write, pending);
    } else if (!vr_timer_pending(write->deadline)) {
        g_autofree char *cause =
            g_strconcat("it lives in Kubernetes, and cannot be changed now: ", waits_for, NULL);
        fail(write, VR_ERROR_UNAVAILABLE, cause);
    }
}

void vr_kubesync_advance_writes(VrKubeSync *kubesync)
{
    g_autoptr(GList) writes = g_list_copy(kubesync->writes);
    for (const GList *each = writes; each; each = each->next) {
        /* A change can revoke a token, and so end another's write. */
        VrKubeSyncWrite *write = g_list_find(kubesync->writes, each->data) ? each->data : NULL;
        if (write && write->starts_over)
            start_over(write);
        else if (write)
            advance(write);
    }
}

static void on_deadline(void *kubesync)
{
    vr_kubesync_wake(kubesync);
}

/* Only what differs, since the rest may move on while the cluster is asked. */
static json_t *status_patch(const json_t *before, const json_t *after)
{
    json_auto_t *from = vr_status_copy(before), *to = vr_status_copy(after);
    return after && !json_equal(from, to) ? vr_merge_patch_between(from, to) : NULL;
}

/* Teams go first, since their namespaces are made with them. */
static void collect_pending(VrKubeSyncWrite *write, bool teams)
{
    const GPtrArray *staged = vr_registry_staged(write->kubesync->op);
    for (guint i = 0; i < staged->len && !write->starts_over; i++) {
        const VrChange *change = staged->pdata[i];
        VrKubeSyncEntry *entry =
            vr_kubesync_entry(write->kubesync, change->kind, change->after ?: change->before);
        write->starts_over = entry->write && entry->write != write;
        if (write->starts_over)
            write->awaited = g_strdup(entry->key);
        if (entry->write || teams != (change->kind == &vr_kind_team))
            continue;
        json_t *after = (json_t *)vr_entry_local(entry);
        PendingWrite pending = {entry, json_incref(change->before), json_incref(after),
                                status_patch(change->before, after)};
        entry->write = write;
        g_array_append_val(write->pending, pending);
    }
}

void vr_kubesync_write(VrCall *call, unsigned status, const VrKind *kind, const json_t *reply)
{
    VrKubeSync *kubesync = call->op->kubesync;
    VrKubeSyncWrite *write = g_new(VrKubeSyncWrite, 1);
    *write = (VrKubeSyncWrite){.kubesync = kubesync,
                               .call = call,
                               .pending = g_array_new(FALSE, FALSE, sizeof(PendingWrite)),
                               .status = status,
                               .reply_kind = kind,
                               .reply = json_incref((json_t *)reply),
                               .deadline = vr_timer_new(call->op->loop, on_deadline, kubesync)};
    g_array_set_clear_func(write->pending, pending_clear);
    collect_pending(write, true);
    collect_pending(write, false);
    vr_registry_rollback(call->op);
    if (write->starts_over)
        g_array_set_size(write->pending, 0);
    else
        vr_kubesync_wake(kubesync);
    vr_timer_start(write->deadline, DEADLINE_MS);
    kubesync->writes = g_list_append(kubesync->writes, write);
    vr_call_park(call, write_free, NULL, write);
}
