#include "queries.h"

typedef struct {
    VrCall *call;
    VrCallQuery query;
    VrCallAmendment amend;
    void *data;
    json_t *reply;
} Query;

static bool work(VrStore *store, void *data, GError **error)
{
    Query *query = data;
    query->reply = query->query(store, query->data, error);
    return query->reply != NULL;
}

static void answer(void *data, const GError *error)
{
    g_autofree Query *query = data;
    json_auto_t *reply = query->reply;
    g_free(query->data);
    if (error) {
        vr_call_fail(query->call, error, NULL);
        return;
    }
    if (query->amend)
        query->amend(query->call, reply);
    vr_call_reply(query->call, 200, reply);
}

bool vr_call_query(VrCall *call, VrCallQuery query, VrCallAmendment amend, void *data)
{
    g_autofree char *lane = g_strconcat("calls of ", call->principal.team, NULL);
    vr_store_query(call->op->store, lane, work, answer,
                   g_memdup2(&(Query){call, query, amend, data}, sizeof(Query)));
    return true;
}
