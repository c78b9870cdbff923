/* Serving a run's report, which is stored in a part for each step that added to it. */
#include "run_calls.h"
#include "varroa/report/report.h"
#include "varroa/store/ledger.h"

typedef struct {
    VrCall *call;
    char *run;
    GBytes *whole;
} Query;

static GBytes *merge(const GPtrArray *parts, GError **error)
{
    g_autoptr(VrReport) report = vr_report_new(NULL, NULL, NULL);
    for (guint i = 0; i < parts->len; i++) {
        GBytes *part = parts->pdata[i];
        json_auto_t *document = vr_json_parse(g_bytes_get_data(part, NULL), g_bytes_get_size(part), NULL);
        if (!document) {
            vr_error_set(error, VR_ERROR_FAILED, "a stored part of that run's report is damaged");
            return NULL;
        }
        vr_report_add_document(report, document);
    }
    json_auto_t *whole = vr_report_document(report);
    return vr_json_line(whole);
}

static bool read_report(VrStore *store, void *data, GError **error)
{
    Query *query = data;
    g_autoptr(GPtrArray) parts = vr_ledger_report(store, query->run, error);
    if (parts)
        query->whole = parts->len == 1 ? g_bytes_ref(parts->pdata[0]) : merge(parts, error);
    return query->whole != NULL;
}

static void answer(void *data, const GError *error)
{
    g_autofree Query *query = data;
    g_autoptr(GBytes) whole = query->whole;
    g_free(query->run);
    if (error)
        vr_call_fail(query->call, error, NULL);
    else
        vr_call_reply_bytes(query->call, "application/json", g_steal_pointer(&whole));
}

void vr_call_send_report(VrCall *call, const char *run)
{
    g_autofree char *lane = g_strconcat("reports of ", call->principal.team, NULL);
    vr_store_query(call->op->store, lane, read_report, answer,
                   g_memdup2(&(Query){call, g_strdup(run)}, sizeof(Query)));
}
