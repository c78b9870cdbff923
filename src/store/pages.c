/* Filtered lists, read a bounded page at a time. */
#include <string.h>

#include "store_private.h"
#include "varroa/base/text.h"
#include "varroa/store/history.h"
#include "varroa/store/ledger.h"

#define MAX_PAGE_BYTES (8 << 20)
#define FIELD(name) "json_extract(CAST(body AS TEXT), '$." name "')"
#define IS(parameter, name) "(" parameter " = '' OR " parameter " = " FIELD(name) ")"
#define WORDS                                                                                                \
    "json_extract(CAST(body AS TEXT), '$.id', '$.job', '$.displayName', '$.command', '$.label', '$.image',"  \
    " '$.node', '$.nodes', '$.submittedBy', '$.repositories')"
#define IN_STATE "?3 IN ('', ifnull(result, '')) AND " IS("?4", "state")
#define OF_JOB IS("?5", "pipeline") " AND " IS("?6", "job")
#define RAN_ON "?7 IN (" FIELD("node") ", " FIELD("cloud") ") OR instr(" FIELD("nodes") ", json_quote(?7))"
/* In a CASE, the first test that fails spares the rest. */
#define LIST_RUNS                                                                                            \
    "SELECT id, body, CASE WHEN " IN_STATE " AND " OF_JOB " AND (?7 = '' OR " RAN_ON ")"                     \
    " AND (?8 = '' OR instr(lower(" WORDS "), lower(?8))) THEN 1 ELSE 0 END FROM runs WHERE sequence < ?1"

typedef struct {
    json_t *page;
    int64_t items_left, bytes_left, rows_left;
    char last_id[64];
} Reading;

GVariant *vr_page_filter(const char *text)
{
    return g_variant_new_take_string(g_utf8_make_valid(text ?: "", -1));
}

bool vr_page_start(VrStore *store, const char *sql, const char *after, const char *team_uid, int64_t *before,
                   GError **error)
{
    *before = after && *after ? 0 : INT64_MAX;
    return *before ||
           (vr_database_int(vr_store_reader(store), sql,
                            g_variant_new("(@ss)", vr_page_filter(after), team_uid), before, error) &&
            (*before ||
             vr_fail(error, VR_ERROR_USAGE, "the parameter continue must come from an earlier page")));
}

static bool read_row(sqlite3_stmt *row, void *data, GError **error)
{
    Reading *reading = data;
    bool matches = sqlite3_column_int(row, 2);
    if (reading->rows_left-- <= 0 || (matches && (reading->items_left <= 0 || reading->bytes_left <= 0))) {
        vr_json_put_str(reading->page, "continue", reading->last_id);
        return false;
    }
    g_strlcpy(reading->last_id, (const char *)sqlite3_column_text(row, 0), sizeof reading->last_id);
    if (!matches)
        return true;
    reading->items_left--;
    reading->bytes_left -= sqlite3_column_bytes(row, 1);
    return json_array_append_new(json_object_get(reading->page, "items"),
                                 vr_column_json(row, 1, NULL, reading->last_id, error)) == 0;
}

json_t *vr_page_read(VrStore *store, const char *sql, GVariant *values, int64_t limit, GError **error)
{
    json_auto_t *page = json_pack("{s[]}", "items");
    Reading reading = {page, limit, MAX_PAGE_BYTES, VR_MAX_SCANNED_ROWS};
    return vr_database_run(vr_store_reader(store), sql, values, read_row, &reading, error) ||
                   vr_json_at(page, "continue")
               ? json_incref(page)
               : NULL;
}

json_t *vr_ledger_list_runs(VrStore *store, const VrRunQuery *query, GError **error)
{
    const char *team = query->team_uids;
    const char *sql = strchr(team, ' ') ? LIST_RUNS " AND instr(?2, team_uid) ORDER BY sequence DESC"
                      : *team           ? LIST_RUNS " AND team_uid = ?2 ORDER BY sequence DESC"
                                        : LIST_RUNS " ORDER BY sequence DESC";
    int64_t before = 0;
    if (!vr_page_start(store, "SELECT sequence FROM runs WHERE id = ?1 AND (?2 = '' OR instr(?2, team_uid))",
                       query->after, team, &before, error))
        return NULL;
    return vr_page_read(store, sql,
                        g_variant_new("(xs@s@s@s@s@s@s)", before, team, vr_page_filter(query->result),
                                      vr_page_filter(query->state), vr_page_filter(query->pipeline),
                                      vr_page_filter(query->job), vr_page_filter(query->node),
                                      vr_page_filter(query->search)),
                        query->limit, error);
}
