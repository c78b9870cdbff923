/* Listing builds' caches, and clearing them. */
#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/session.h"
#include "varroa/model/quantity.h"

static void add_parameter(GString *path, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}

static json_t *request(VrSession *session, const char *method, const char *tenant, GError **error)
{
    g_autoptr(GString) path = g_string_new("/api/v1/caches");
    add_parameter(path, "tenant", tenant);
    add_parameter(path, "job", vr_args_get(session->args, "job"));
    add_parameter(path, "directory", vr_args_get(session->args, "path"));
    add_parameter(path, "cache", vr_args_word(session->args, 0));
    return vr_api_call(session->api, method, path->str, NULL, error);
}

static char *describe_owner(const json_t *cache)
{
    const char *job = vr_json_str(cache, "job"), *repository = vr_json_str(cache, "repository");
    if (job)
        return g_strconcat(job, vr_json_bool(cache, "fork") ? " (fork)" : "", NULL);
    return repository ? g_strconcat("(commands of ", repository, ")", NULL) : g_strdup("(commands)");
}

static void add_row(VrTable *table, const json_t *cache, VrFormat format)
{
    vr_table_add(table, vr_json_text(cache, "id"));
    if (format != VR_FORMAT_NAME) {
        vr_table_add(table, vr_json_text(cache, "tenant"));
        vr_table_take(table, describe_owner(cache));
        vr_table_add(table, vr_json_text(cache, "path"));
        vr_table_add(table, vr_json_text(cache, "name"));
        vr_table_take(table, g_strndup(vr_json_text(cache, "key"), format == VR_FORMAT_WIDE ? 64 : 12));
        vr_table_take(table, vr_ctl_text_of(json_object_get(cache, "files")));
        vr_table_take(table, vr_size_text(vr_json_int(cache, "bytes")));
        vr_table_take(table, vr_age_of(vr_json_str(cache, "savedAt")));
        vr_table_take(table, vr_age_of(vr_json_str(cache, "usedAt")));
    }
    vr_table_end_row(table);
}

static bool list_caches(VrArgs *args, GError **error)
{
    VrFormat format;
    g_autoptr(VrSession) session = vr_format_read(args, &format, error) ? vr_session_open(args, error) : NULL;
    json_auto_t *list = session ? request(session, "GET", vr_session_named_tenant(session), error) : NULL;
    if (!list || vr_print_as_data(format, list))
        return list != NULL;
    const json_t *items = json_object_get(list, "items");
    g_autoptr(VrTable) table = vr_table_new();
    if (json_array_size(items) == 0)
        vr_note("No caches found.");
    else if (format != VR_FORMAT_NAME)
        vr_table_row(table, (const char *[]){"ID", "TEAM", "JOB", "PATH", "NAME", "KEY", "FILES", "SIZE",
                                             "SAVED", "USED", NULL});
    for (size_t i = 0; i < json_array_size(items); i++)
        add_row(table, json_array_get(items, i), format);
    vr_table_print(table);
    return true;
}

static bool clear_caches(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    const char *tenant = session ? vr_session_tenant(session, error) : NULL;
    json_auto_t *list = tenant ? request(session, "DELETE", tenant, error) : NULL;
    const json_t *items = json_object_get(list, "items");
    if (!list)
        return false;
    if (json_array_size(items) == 0 && vr_args_word(args, 0))
        return vr_fail(error, VR_ERROR_NOT_FOUND, "team %s has no such cache; see: varroactl cache list",
                       tenant);
    if (json_array_size(items) == 0)
        vr_note("No caches found.");
    for (size_t i = 0; i < json_array_size(items); i++)
        vr_print_outcome("Cache", vr_json_text(json_array_get(items, i), "id"), "cleared");
    return true;
}

#define CHOOSING_FLAGS                                                                                       \
    VR_FLAG_TENANT, {"job", "JOB", "only this job's, such as app or app/release"},                           \
    {                                                                                                        \
        "path", "PATH", "only those of this directory"                                                       \
    }

const VrCommand vr_ctl_cache_list = {
    .name = "cache list",
    .usage = "[--tenant TEAM] [--job JOB] [--path PATH]",
    .summary = "List the caches that builds have saved",
    .flags = (const VrFlag[]){CHOOSING_FLAGS, VR_FLAG_OUTPUT, {0}},
    .run = list_caches,
};

const VrCommand vr_ctl_cache_clear = {
    .name = "cache clear",
    .usage = "[ID] [--tenant TEAM] [--job JOB] [--path PATH]",
    .summary = "Remove one of a team's caches, or some, or all",
    .details = "No build restores them again, not even on a node that has a copy.",
    .flags = (const VrFlag[]){CHOOSING_FLAGS, {0}},
    .most_words = 1,
    .run = clear_caches,
};
