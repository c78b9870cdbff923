/* The commands that go with the dashboard: its sign-in link, and its audit log. */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/session.h"
#include "varroa/base/text.h"

static bool print_link(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *link =
        session ? vr_api_call(session->api, "POST", "/api/v1/session/links", NULL, error) : NULL;
    if (!link || !vr_session_print_link(session, vr_json_text(link, "path"), error))
        return false;
    vr_note("This signs one browser in with your token's role, until %s.", vr_json_text(link, "expiresAt"));
    return true;
}

static void append_parameter(GString *path, const char *name, const char *value)
{
    if (value)
        g_string_append_uri_escaped(g_string_append(g_string_append(path, name), "="), value, NULL, FALSE);
}

/* Sets @more if the limit cut the list short. */
static bool fetch_entries(VrSession *session, int64_t limit, json_t *entries, bool *more, GError **error)
{
    g_autofree char *after = NULL;
    do {
        g_autoptr(GString) path = g_string_new(NULL);
        g_string_printf(path, "/api/v1/audit?limit=%" G_GINT64_FORMAT,
                        MIN(limit - (int64_t)json_array_size(entries), 1000));
        append_parameter(path, "&tenant", vr_session_named_tenant(session));
        append_parameter(path, "&actor", vr_args_get(session->args, "actor"));
        append_parameter(path, "&kind", vr_args_get(session->args, "kind"));
        append_parameter(path, "&name", vr_args_get(session->args, "name"));
        append_parameter(path, "&continue", after);
        json_auto_t *page = vr_api_call(session->api, "GET", path->str, NULL, error);
        if (!page)
            return false;
        json_array_extend(entries, json_object_get(page, "items"));
        vr_str_set(&after, vr_json_str(page, "continue"));
    } while (after && (int64_t)json_array_size(entries) < limit);
    *more = after != NULL;
    return true;
}

static void print_entries(const json_t *entries)
{
    g_autoptr(VrTable) table = vr_table_new();
    vr_table_row(table,
                 (const char *[]){"TIME", "WHO", "TOKEN", "ACTION", "KIND", "NAME", "TEAM", "DETAIL", NULL});
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        g_autofree char *fields = vr_json_join(json_object_get(entry, "fields"), ",");
        vr_table_row(table, (const char *[]){vr_json_text(entry, "time"), vr_json_text(entry, "actor"),
                                             vr_json_text(entry, "tokenId"), vr_json_text(entry, "action"),
                                             vr_json_text(entry, "kind"), vr_json_text(entry, "name"),
                                             vr_json_text(entry, "tenant"),
                                             vr_json_str(entry, "detail") ?: fields, NULL});
    }
    vr_table_print(table);
}

static bool list_audit(VrArgs *args, GError **error)
{
    VrFormat format;
    int64_t limit = 100;
    bool more = false;
    if (!vr_format_read(args, &format, error) || !vr_args_int(args, "limit", 1, 1000000, &limit, error))
        return false;
    if (format == VR_FORMAT_NAME)
        return vr_fail(error, VR_ERROR_USAGE, "entries have no names; use -o json or -o yaml");
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *list = json_pack("{s[]}", "items");
    json_t *entries = json_object_get(list, "items");
    if (!session || !fetch_entries(session, limit, entries, &more, error))
        return false;
    bool printed = vr_print_as_data(format, list);
    if (!printed && json_array_size(entries) == 0)
        vr_note("No entries found.");
    else if (!printed)
        print_entries(entries);
    if (more)
        vr_note("These are the latest %" G_GINT64_FORMAT "; for older entries: varroactl audit --limit N",
                limit);
    return true;
}

const VrCommand vr_ctl_dashboard = {
    .name = "dashboard",
    .summary = "Print a link that signs a browser in to the dashboard",
    .details = "The link works once, within an hour. The session has your token's role, and ends with it.",
    .run = print_link,
};

const VrCommand vr_ctl_audit = {
    .name = "audit",
    .usage = "[--tenant TEAM] [--actor WHO] [--kind KIND] [--name NAME]",
    .summary = "List who changed what, newest first",
    .flags = (const VrFlag[]){VR_FLAG_TENANT,
                              {"actor", "WHO", "only changes by the user, or tokens, of this name"},
                              {"kind", "WHAT", "only changes to this kind, such as Runner, Token or Run"},
                              {"name", "NAME", "only changes to what has this name or id"},
                              {"limit", "N", "how many to list; by default 100"},
                              {"output", "FORMAT", "yaml or json", .letter = 'o'},
                              {0}},
    .run = list_audit,
};
