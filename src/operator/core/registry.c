#include "registry.h"

#include <string.h>

#include "core_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "watch.h"

#define HISTORY_LENGTH 1024

static void release_json(void *value)
{
    json_decref(value);
}

static int compare_keys(const void *a, const void *b, void *unused)
{
    return strcmp(a, b);
}

static void change_free(void *data)
{
    VrChange *change = data;
    json_decref(change->before);
    json_decref(change->after);
    g_free(change);
}

bool vr_change_touches(const VrChange *change, const char *const *fields)
{
    while (*fields && vr_json_same(vr_json_at(change->before, *fields), vr_json_at(change->after, *fields)))
        fields++;
    return *fields != NULL;
}

static char *key_for(const char *namespace, const char *name)
{
    return namespace ? g_strconcat(namespace, "/", name, NULL) : g_strdup(name);
}

char *vr_registry_key(const json_t *object)
{
    return key_for(vr_object_namespace(object), vr_object_name(object));
}

static GTree *tree_of(const VrOperator *op, const VrKind *kind)
{
    return g_hash_table_lookup(op->core->objects, kind);
}

static bool replace(VrOperator *op, const VrKind *kind, const json_t *before, json_t *after, GError **error)
{
    if (!vr_claims_replace(op->core->claims, kind, before, after, error))
        return false;
    g_autofree char *key = vr_registry_key(after ?: before);
    if (after)
        g_tree_replace(tree_of(op, kind), g_steal_pointer(&key), json_incref(after));
    else
        g_tree_remove(tree_of(op, kind), key);
    return true;
}

bool vr_registry_load(VrOperator *op, GError **error)
{
    op->core->objects = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_tree_unref);
    op->core->claims = vr_claims_new();
    op->core->staged = g_ptr_array_new_with_free_func(change_free);
    op->core->revision = vr_store_counter(op->store, "revision");
    for (const VrKind *const *kind = vr_kinds; *kind; kind++) {
        g_hash_table_insert(op->core->objects, (void *)*kind,
                            g_tree_new_full(compare_keys, NULL, g_free, release_json));
        json_auto_t *objects = vr_store_load(op->store, vr_kind_title(*kind), error);
        if (!objects)
            return false;
        for (size_t i = 0; i < json_array_size(objects); i++) {
            if (!replace(op, *kind, NULL, json_array_get(objects, i), error))
                return false;
        }
    }
    return true;
}

void vr_registry_close(VrOperator *op)
{
    g_clear_pointer(&op->core->objects, g_hash_table_unref);
    g_clear_pointer(&op->core->claims, vr_claims_free);
    g_clear_pointer(&op->core->staged, g_ptr_array_unref);
    g_queue_clear_full(&op->core->history, change_free);
}

int64_t vr_registry_revision(const VrOperator *op)
{
    return op->core->revision;
}

const json_t *vr_registry_get(const VrOperator *op, const VrKind *kind, const char *namespace,
                              const char *name)
{
    g_autofree char *key = key_for(kind->namespaced ? namespace : NULL, name);
    return g_tree_lookup(tree_of(op, kind), key);
}

GPtrArray *vr_registry_list(const VrOperator *op, const VrKind *kind)
{
    GPtrArray *objects = g_ptr_array_new_with_free_func(release_json);
    for (GTreeNode *node = g_tree_node_first(tree_of(op, kind)); node; node = g_tree_node_next(node))
        g_ptr_array_add(objects, json_incref(g_tree_node_value(node)));
    return objects;
}

GPtrArray *vr_registry_list_in(const VrOperator *op, const VrKind *kind, const char *namespace)
{
    GPtrArray *objects = g_ptr_array_new_with_free_func(release_json);
    g_autofree char *prefix = key_for(namespace, "");
    for (GTreeNode *node = g_tree_lower_bound(tree_of(op, kind), prefix);
         node && g_str_has_prefix(g_tree_node_key(node), prefix); node = g_tree_node_next(node))
        g_ptr_array_add(objects, json_incref(g_tree_node_value(node)));
    return objects;
}

const json_t *vr_registry_team_of(const VrOperator *op, const char *namespace)
{
    for (GTreeNode *node = g_tree_node_first(tree_of(op, &vr_kind_team)); node;
         node = g_tree_node_next(node)) {
        if (vr_json_contains(vr_json_at(g_tree_node_value(node), "spec.namespaces"), namespace))
            return g_tree_node_value(node);
    }
    return NULL;
}

bool vr_registry_stage(VrOperator *op, const VrKind *kind, const json_t *before, json_t *after,
                       GError **error)
{
    VrChange *change = g_new(VrChange, 1);
    *change = (VrChange){kind, json_incref((json_t *)before), after, op->core->revision + 1};
    if (after)
        vr_json_put(after, "metadata.resourceVersion", json_sprintf("%" G_GINT64_FORMAT, change->revision));
    if (!replace(op, kind, before, after, error)) {
        change_free(change);
        return false;
    }
    op->core->revision++;
    g_ptr_array_add(op->core->staged, change);
    return true;
}

void vr_registry_stage_status(VrOperator *op, const VrKind *kind, const json_t *object, json_t *status)
{
    if (vr_json_same(status, json_object_get(object, "status"))) {
        json_decref(status);
        return;
    }
    json_t *after = json_copy((json_t *)object);
    json_object_set_new(after, "metadata", json_copy(json_object_get(object, "metadata")));
    json_object_set_new(after, "status", status);
    vr_registry_stage(op, kind, object, after, NULL);
}

const GPtrArray *vr_registry_staged(const VrOperator *op)
{
    return op->core->staged;
}

bool vr_registry_would_take(VrOperator *op, const VrKind *kind, const json_t *before, const json_t *after,
                            GError **error)
{
    if (!vr_claims_replace(op->core->claims, kind, before, after, error))
        return false;
    return vr_claims_replace(op->core->claims, kind, after, before, error); /* gives them back */
}

void vr_registry_rollback(VrOperator *op)
{
    for (guint count = op->core->staged->len; count > 0; count--, op->core->revision--) {
        const VrChange *change = op->core->staged->pdata[count - 1];
        replace(op, change->kind, change->after, change->before, NULL);
    }
    g_ptr_array_set_size(op->core->staged, 0);
}

static void publish(VrOperator *op, VrChange *change)
{
    const json_t *object = change->after ?: change->before;
    g_autofree char *key = vr_registry_key(object);
    /* Of several changes to one object, only the last need be written. */
    if (g_tree_lookup(tree_of(op, change->kind), key) == change->after)
        vr_store_put(op->store, vr_kind_title(change->kind), key, change->after, change->kind->sealed);
    vr_watchers_notify(op, change);
    vr_reconcilers_tell_committed(op, change);
    g_queue_push_tail(&op->core->history, change);
    if (op->core->history.length > HISTORY_LENGTH)
        change_free(g_queue_pop_head(&op->core->history));
}

void vr_registry_commit(VrOperator *op)
{
    if (op->core->staged->len == 0)
        return;
    /* This comes first so that everything that reconciling sends waits for this transaction. */
    vr_store_set_counter(op->store, "revision", op->core->revision);
    for (guint reconciled = 0; reconciled < op->core->staged->len;) {
        guint count = op->core->staged->len - reconciled;
        g_autofree VrChange **wave =
            g_memdup2(op->core->staged->pdata + reconciled, count * sizeof(VrChange *));
        reconciled += count;
        vr_reconcilers_tell_changed(op, wave, count);
    }
    vr_store_set_counter(op->store, "revision", op->core->revision);

    gsize count;
    g_autofree VrChange **changes = (VrChange **)g_ptr_array_steal(op->core->staged, &count);
    for (gsize i = 0; i < count; i++)
        publish(op, changes[i]);
}

void vr_status_set_ready(json_t *status, bool ready, const char *reason, const char *message)
{
    const json_t *previous = json_array_get(json_object_get(status, "conditions"), 0);
    const char *value = ready ? "True" : "False";
    g_autofree char *now = vr_time_format(vr_wall_ms());
    const char *since = vr_str_equal(vr_json_str(previous, "status"), value)
                            ? vr_json_str(previous, "lastTransitionTime")
                            : now;
    json_t *condition = json_pack("{ss ss ss}", "type", "Ready", "status", value, "reason", reason);
    vr_json_put_str(condition, "message", message);
    vr_json_put_str(condition, "lastTransitionTime", since);
    json_object_set_new(status, "conditions", json_pack("[o]", condition));
}

json_t *vr_status_copy(const json_t *object)
{
    return json_deep_copy(json_object_get(object, "status")) ?: json_object();
}

void vr_status_set_list(json_t *status, const char *field, const json_t *list)
{
    vr_json_put(status, field, json_array_size(list) > 0 ? json_deep_copy(list) : NULL);
}
