#include "gitlab_private.h"
#include "operator/auth/auth.h"
#include "varroa/base/text.h"
#include "varroa/model/names.h"

#define STORED_AS "gitlab-record"

static void record_free(void *data)
{
    VrGitLabRecord *record = data;
    vr_gitlab_cancel(record->call);
    vr_timer_free(record->timer);
    g_ptr_array_unref(record->registrations);
    json_decref(record->saved);
    json_decref(record->read);
    json_decref(record->report);
    char *texts[] = {record->uid,        record->namespace, record->name,
                     record->child_name, record->team_uid,  record->secret_uid,
                     record->cloud,      record->cell,      record->revision};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(record);
}

static VrGitLabRecord *record_new(VrOperator *op, const VrKind *kind, const json_t *metadata,
                                  const char *child_name)
{
    VrGitLabRecord *record = g_new(VrGitLabRecord, 1);
    *record = (VrGitLabRecord){.op = op,
                               .kind = kind,
                               .uid = g_strdup(vr_json_text(metadata, "uid")),
                               .namespace = g_strdup(vr_json_text(metadata, "namespace")),
                               .name = g_strdup(vr_json_text(metadata, "name")),
                               .child_name = g_strdup(child_name),
                               .registrations = g_ptr_array_new_with_free_func(vr_registration_free),
                               .read = json_array(),
                               .timer = vr_timer_new(op->loop, vr_gitlab_advance, record)};
    g_hash_table_insert(op->gitlab->by_uid, record->uid, record);
    return record;
}

static const json_t *object_of(const VrGitLabRecord *record)
{
    const json_t *object = vr_registry_get(record->op, record->kind, record->namespace, record->name);
    return vr_str_equal(vr_object_uid(object), record->uid) ? object : NULL;
}

static void save(VrGitLabRecord *record)
{
    json_t *registrations = json_array();
    for (guint i = 0; i < record->registrations->len; i++)
        json_array_append_new(registrations, vr_registration_dump(record->registrations->pdata[i]));
    json_t *stored = json_pack("{ss ss ss ss ss ss* ss* so}", "kind", vr_kind_title(record->kind), "uid",
                               record->uid, "namespace", record->namespace, "name", record->name, "childName",
                               record->child_name, "teamUid", record->team_uid, "secretUid",
                               record->secret_uid, "registrations", registrations);
    if (!vr_json_same(stored, record->saved))
        vr_store_put(record->op->store, STORED_AS, record->uid, stored, true);
    json_decref(record->saved);
    record->saved = stored;
}

static void load(VrOperator *op, json_t *stored)
{
    VrGitLabRecord *record = record_new(op, vr_kind_find(vr_json_text(stored, "kind"), NULL), stored,
                                        vr_json_text(stored, "childName"));
    const json_t *registrations = json_object_get(stored, "registrations");
    record->saved = json_incref(stored);
    record->team_uid = g_strdup(vr_json_str(stored, "teamUid"));
    record->secret_uid = g_strdup(vr_json_str(stored, "secretUid"));
    record->cloud = g_strdup(vr_json_str(object_of(record), "status.cloud"));
    for (size_t i = 0; i < json_array_size(registrations); i++) {
        VrRegistration *registration = vr_registration_load(json_array_get(registrations, i));
        g_ptr_array_add(record->registrations, registration);
        if (registration->may_exist)
            vr_gitlab_note_orphan(record, registration, "Varroa stopped before GitLab had answered");
        registration->may_exist = false;
    }
}

void vr_gitlab_forget(VrGitLabRecord *record)
{
    vr_store_put(record->op->store, STORED_AS, record->uid, NULL, true);
    g_hash_table_remove(record->op->gitlab->by_uid, record->uid);
}

static void pass_clear(VrGitLabPass *pass)
{
    vr_gitlab_plan_clear(&pass->plan);
    json_decref(pass->entries);
    json_decref(pass->kept_tokens);
    json_decref(pass->used_tokens);
    json_decref(pass->warnings);
    vr_secret_free(pass->config);
    g_free(pass->version);
    g_free(pass->url);
    g_free(pass->ca);
    g_free(pass->message);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VrGitLabPass, pass_clear)

static void follow_object(VrGitLabRecord *record, const json_t *object)
{
    g_auto(VrGitLabPass) pass = {.record = record,
                                 .object = object,
                                 .entries = vr_gitlab_entries(object),
                                 .url = vr_gitlab_base_url(vr_json_text(object, "spec.gitlab_instance_url")),
                                 .kept_tokens = json_object(),
                                 .used_tokens = json_object(),
                                 .warnings = json_array()};
    json_array_clear(record->read);
    bool has_data = vr_gitlab_read_data(&pass);
    vr_gitlab_place(&pass);
    vr_gitlab_adopt(&pass);
    vr_gitlab_warn_of_orphans(&pass);
    pass.may_create = has_data && pass.is_planned;
    vr_gitlab_follow_entries(&pass);
    pass.config = pass.is_planned ? vr_gitlab_config(&pass.plan, pass.used_tokens, pass.ca != NULL) : NULL;

    bool is_stored = vr_gitlab_write_secret(&pass);
    for (guint i = 0; i < record->registrations->len; i++) {
        VrRegistration *registration = record->registrations->pdata[i];
        if (registration->is_unstored && !is_stored)
            vr_registration_doom(registration);
        registration->is_unstored = false;
    }
    vr_gitlab_publish(&pass);
    vr_gitlab_write_status(&pass);
}

static void show_suspended(const VrGitLabRecord *record, const json_t *object)
{
    json_t *status = vr_status_copy(object);
    vr_json_put(status, "ready", json_false());
    vr_status_set_ready(status, false, VR_SUSPENDED_REASON, "it is " VR_SUSPENDED);
    vr_registry_stage_status(record->op, record->kind, object, status);
}

void vr_gitlab_sync(VrGitLabRecord *record)
{
    const json_t *object = object_of(record);
    record->is_gone = !object;
    if (object && vr_is_suspended(record->op, record->uid)) {
        show_suspended(record, object);
        return;
    }
    if (object) {
        follow_object(record, object);
    } else {
        for (guint i = 0; i < record->registrations->len; i++)
            vr_registration_doom(record->registrations->pdata[i]);
        vr_gitlab_delete_secret(record);
        vr_gitlab_withdraw(record);
    }
    save(record);
    vr_timer_start(record->timer, 0);
}

static bool is_gitlabs(const VrKind *kind)
{
    return kind == &vr_kind_gitlab_runner || kind == &vr_kind_gitlab_multi_runner;
}

static bool differs_at(const VrChange *change, const char *path)
{
    return !vr_json_same(vr_json_at(change->before, path), vr_json_at(change->after, path));
}

/* The record of the one whose place @object has taken, as when a cluster is restored from an export. */
static VrGitLabRecord *inherit_record(VrOperator *op, const VrKind *kind, const json_t *object)
{
    VrGitLabRecord *record;
    vr_table_foreach (op->gitlab->by_uid, record) {
        if (record->is_gone || record->kind != kind || !vr_str_equal(record->name, vr_object_name(object)) ||
            !vr_str_equal(record->namespace, vr_object_namespace(object)) || !vr_gitlab_has_secret(record))
            continue;
        vr_gitlab_withdraw(record);
        vr_store_put(op->store, STORED_AS, record->uid, NULL, true);
        g_hash_table_steal(op->gitlab->by_uid, record->uid);
        vr_str_set(&record->uid, vr_object_uid(object));
        g_hash_table_insert(op->gitlab->by_uid, record->uid, record);
        return record;
    }
    return NULL;
}

/* @object is in the registry. */
static VrGitLabRecord *record_of(VrOperator *op, const VrKind *kind, const json_t *object)
{
    VrGitLabRecord *record =
        g_hash_table_lookup(op->gitlab->by_uid, vr_object_uid(object)) ?: inherit_record(op, kind, object);
    if (record)
        return record;
    g_autofree char *child_name = vr_gitlab_child_name(object);
    record = record_new(op, kind, json_object_get(object, "metadata"), child_name);
    record->cloud = g_strdup(vr_json_str(object, "status.cloud"));
    return record;
}

static void note_own_change(VrOperator *op, const VrChange *change, GHashTable *stale)
{
    static const char *const telling[] = {"metadata.uid", "metadata.generation", "metadata.annotations",
                                          "metadata.labels", NULL};
    if (!vr_change_touches(change, telling))
        return;
    const json_t *changed = change->after ?: change->before,
                 *object =
                     vr_registry_get(op, change->kind, vr_object_namespace(changed), vr_object_name(changed));
    VrGitLabRecord *record = object ? record_of(op, change->kind, object) : NULL,
                   *earlier = g_hash_table_lookup(op->gitlab->by_uid, vr_object_uid(change->before));
    if (earlier)
        g_hash_table_add(stale, earlier);
    if (!record)
        return;
    for (guint i = 0; i < record->registrations->len; i++)
        ((VrRegistration *)record->registrations->pdata[i])->verify_at = 0;
    g_hash_table_add(stale, record);
}

static bool depends_on(const VrGitLabRecord *record, const VrChange *change)
{
    const json_t *object = change->after ?: change->before;
    if (is_gitlabs(change->kind))
        return record->awaits_room && vr_json_at(change->before, "status.cloud") &&
               differs_at(change, "status.cloud");
    return change->kind == &vr_kind_team || change->kind == &vr_kind_cloud ||
           (record->cloud && vr_str_equal(vr_object_namespace(object), VR_SYSTEM_NAMESPACE)) ||
           (vr_str_equal(vr_object_namespace(object), record->namespace) &&
            vr_json_contains(record->read, vr_object_name(object)));
}

/* An object that takes another's place within one commit, and finds its config Secret, keeps its runners. */
static void reconcile(VrOperator *op, VrChange *const *changes, size_t count)
{
    g_autoptr(GHashTable) stale = g_hash_table_new(NULL, NULL);
    VrGitLabRecord *record;
    for (size_t i = 0; i < count; i++) {
        if (is_gitlabs(changes[i]->kind))
            note_own_change(op, changes[i], stale);
        vr_table_foreach (op->gitlab->by_uid, record) {
            if (depends_on(record, changes[i]))
                g_hash_table_add(stale, record);
        }
    }
    /* One that has been deleted gives up its place on a cloud before any other asks for one. */
    vr_table_foreach (stale, record) {
        if (!object_of(record))
            g_clear_pointer(&record->cloud, g_free);
    }
    vr_table_foreach (stale, record)
        vr_gitlab_sync(record);
}

bool vr_gitlab_is_cleaning_up(const VrOperator *op, const char *namespace, const char *name)
{
    const VrGitLabRecord *record;
    vr_table_foreach (op->gitlab->by_uid, record) {
        if (record->is_gone && vr_str_equal(record->namespace, namespace) && vr_str_equal(record->name, name))
            return true;
    }
    return false;
}

void vr_gitlab_take_cell_report(VrOperator *op, const char *cell, json_t *reports)
{
    const char *uid;
    json_t *report;
    json_object_foreach (reports, uid, report) {
        VrGitLabRecord *record = g_hash_table_lookup(op->gitlab->by_uid, uid);
        if (!record || !vr_str_equal(record->cell, cell) || vr_json_same(record->report, report))
            continue;
        json_decref(record->report);
        record->report = json_incref(report);
        vr_gitlab_sync(record);
    }
}

static void sync_all(VrOperator *op)
{
    VrGitLabRecord *record;
    vr_table_foreach (op->gitlab->by_uid, record)
        vr_gitlab_sync(record);
}

bool vr_gitlab_load(VrOperator *op, GError **error)
{
    json_auto_t *stored = vr_store_load(op->store, STORED_AS, error);
    for (size_t i = 0; i < json_array_size(stored); i++)
        load(op, json_array_get(stored, i));
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_autoptr(GPtrArray) objects = is_gitlabs(*kind) ? vr_registry_list(op, *kind) : NULL;
        for (guint i = 0; objects && i < objects->len; i++)
            record_of(op, *kind, objects->pdata[i]);
    }
    sync_all(op);
    return stored != NULL;
}

static void open_records(VrOperator *op)
{
    op->gitlab = g_new(VrGitLabRecords, 1);
    *op->gitlab =
        (VrGitLabRecords){.by_uid = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, record_free),
                          .http = vr_http_client_new(op->loop)};
}

static void close_records(VrOperator *op)
{
    g_hash_table_unref(op->gitlab->by_uid);
    vr_http_client_free(op->gitlab->http);
    g_free(op->gitlab);
}

const VrReconciler vr_gitlab_reconciler = {
    .open = open_records, .changed = reconcile, .resume = sync_all, .close = close_records};
