#include "cell_query.h"

#include "fleet_private.h"
#include "varroa/base/text.h"
#include "varroa/model/run.h"

struct VrCellQuery {
    VrCellState *cell;
    const char *prefix;
    char *id;
    VrTimer *deadline;
    VrCellQueryCallback callback;
    void *data;
};

void vr_cell_query_cancel(VrCellQuery *query)
{
    if (!query)
        return;
    g_hash_table_remove(query->cell->op->fleet->queries, query->id);
    vr_feed_source_set(query->cell->feed, query->prefix, query->id, NULL);
    vr_timer_free(query->deadline);
    g_free(query->id);
    g_free(query);
}

static void conclude(VrCellQuery *query, json_t *answer)
{
    VrCellQueryCallback callback = query->callback;
    void *data = query->data;
    vr_cell_query_cancel(query);
    callback(data, answer);
}

static void on_deadline(void *query)
{
    conclude(query, NULL);
}

VrCellQuery *vr_cell_query_start(VrCellState *cell, const char *prefix, json_t *question, int64_t deadline_ms,
                                 VrCellQueryCallback callback, void *data)
{
    VrCellQuery *query = g_new(VrCellQuery, 1);
    *query = (VrCellQuery){.cell = cell,
                           .prefix = prefix,
                           .id = vr_run_id_new(),
                           .deadline = vr_timer_new(cell->op->loop, on_deadline, query),
                           .callback = callback,
                           .data = data};
    g_hash_table_insert(cell->op->fleet->queries, query->id, query);
    vr_timer_start(query->deadline, deadline_ms);
    vr_feed_source_set(cell->feed, prefix, query->id, question);
    return query;
}

void vr_cell_query_limit(VrCellQuery *query, int64_t ms)
{
    vr_timer_start(query->deadline, ms);
}

bool vr_cell_query_answer(VrCall *call, const char *prefix, GError **error)
{
    json_auto_t *answer = vr_call_json(call, error);
    if (!answer)
        return false;
    VrCellQuery *query = g_hash_table_lookup(call->op->fleet->queries, call->params->pdata[0]);
    if (query && vr_str_equal(query->prefix, prefix) &&
        vr_principal_is_cell(&call->principal, query->cell->name))
        conclude(query, answer);
    return vr_call_acknowledge(call);
}
