#include "varroa/store/history.h"

#include "store_private.h"
#include "varroa/base/clock.h"

#define KEPT_AUDIT_MS (365 * VR_DAY)
#define KEPT_AUDIT_ENTRIES 10000
#define LAST_NUMBER "(SELECT ifnull(max(number), 0) FROM audit WHERE team_uid = ?1 AND kind = ?2)"
#define LIST_AUDIT                                                                                           \
    "SELECT id, body, ?3 IN ('', actor) AND ?4 IN ('', lower(kind)) AND ?5 IN ('', name) FROM audit"         \
    " WHERE sequence < ?1"

void vr_history_add_audit(VrStore *store, const char *team_uid, const json_t *entry)
{
    const char *kind = vr_json_text(entry, "kind");
    int64_t time = vr_time_parse(vr_json_str(entry, "time"));
    vr_store_queue_sql(store,
                       "INSERT INTO audit (team_uid, kind, number, id, time, actor, name, body)"
                       " VALUES (?1, ?2, " LAST_NUMBER " + 1, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
                       g_variant_new("(sssxss@ay)", team_uid, kind, vr_json_text(entry, "id"), time,
                                     vr_json_text(entry, "actor"), vr_json_text(entry, "name"),
                                     vr_blob_from_json(entry, NULL, NULL)));
    /* By team and kind, so that nobody can push out entries that they could not have made. */
    vr_store_queue_sql(
        store, "DELETE FROM audit WHERE team_uid = ?1 AND kind = ?2 AND number <= " LAST_NUMBER " - ?3",
        g_variant_new("(ssx)", team_uid, kind, (gint64)KEPT_AUDIT_ENTRIES));
    vr_store_queue_sql(store,
                       "DELETE FROM audit WHERE sequence IN (SELECT sequence FROM audit ORDER BY sequence "
                       "LIMIT 100) AND time < ?",
                       g_variant_new("(x)", time - KEPT_AUDIT_MS));
}

json_t *vr_history_audit(VrStore *store, const VrAuditQuery *query, GError **error)
{
    const char *team = query->team_uid;
    int64_t before = 0;
    if (!vr_page_start(store, "SELECT sequence FROM audit WHERE id = ?1 AND ?2 IN ('', team_uid)",
                       query->after, team, &before, error))
        return NULL;
    g_autofree char *kind = g_ascii_strdown(query->kind ?: "", -1);
    return vr_page_read(store,
                        *team ? LIST_AUDIT " AND team_uid = ?2 ORDER BY sequence DESC"
                              : LIST_AUDIT " ORDER BY sequence DESC",
                        g_variant_new("(xs@s@s@s)", before, team, vr_page_filter(query->actor),
                                      vr_page_filter(kind), vr_page_filter(query->name)),
                        query->limit, error);
}

void vr_history_add_usage(VrStore *store, const char *subject, const VrUsage *usage)
{
    vr_store_queue_sql(store,
                       "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET"
                       " busy = max(busy, ?3), queued = max(queued, ?4), started = started + ?5,"
                       " wait_ms = wait_ms + ?6, longest_wait_ms = max(longest_wait_ms, ?7)",
                       g_variant_new("(sxxxxxx)", subject, usage->minute, usage->busy, usage->queued,
                                     usage->started, usage->wait_ms, usage->longest_wait_ms));
}

static bool read_point(sqlite3_stmt *row, void *points, GError **error)
{
    VrUsage *point = (VrUsage *)points + sqlite3_column_int64(row, 0);
    *point = (VrUsage){point->minute,
                       sqlite3_column_int64(row, 1),
                       sqlite3_column_int64(row, 2),
                       sqlite3_column_int64(row, 3),
                       sqlite3_column_int64(row, 4),
                       sqlite3_column_int64(row, 5)};
    return true;
}

bool vr_history_usage(VrStore *store, const char *subject, int64_t step, VrUsage *points, size_t count,
                      GError **error)
{
    return vr_database_run(
        vr_store_reader(store),
        "SELECT (minute - ?2) / ?3 AS point, max(busy), max(queued), sum(started), sum(wait_ms),"
        " max(longest_wait_ms) FROM usage WHERE subject = ?1 AND minute >= ?2 AND minute < ?2 + ?3 * ?4"
        " GROUP BY point",
        g_variant_new("(sxxx)", subject, points[0].minute, step, (gint64)count), read_point, points, error);
}

void vr_history_expire_usage(VrStore *store, int64_t before_minute)
{
    vr_store_queue_sql(store, "DELETE FROM usage WHERE minute < ?", g_variant_new("(x)", before_minute));
}
