#include <stdio.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/base/text.h"
#include "varroa/model/gitlab.h"

typedef struct {
    const VrKind *kind;
    VrFormat format;
    bool with_namespace;
    VrTable *table;
    GString *partial; /* of a watch */
    char *revision;
    bool expired;
} Listing;

static void listing_clear(Listing *listing)
{
    vr_table_free(listing->table);
    g_string_free(listing->partial, TRUE);
    g_free(listing->revision);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

/* With a NULL @object, the headings. */
static void add_row(const Listing *listing, const json_t *object, bool deleted)
{
    VrTable *table = listing->table;
    if (listing->with_namespace)
        vr_table_add(table, object ? vr_object_namespace(object) : "NAMESPACE");
    vr_table_add(table, object ? vr_object_name(object) : "NAME");
    for (const VrColumn *column = listing->kind->columns; column->heading; column++) {
        bool of_ready = g_str_has_prefix(column->path, "ready.");
        const json_t *value = of_ready ? vr_json_at(vr_object_ready(object), column->path + strlen("ready."))
                                       : vr_json_at(object, column->path);
        if (vr_str_equal(column->path, "status.version") && vr_json_bool(object, "status.versionDiffers"))
            vr_table_take(table, g_strconcat(json_string_value(value) ?: "unknown",
                                             " (differs from the server)", NULL));
        else if (!column->wide || listing->format == VR_FORMAT_WIDE)
            vr_table_take(table, object ? vr_ctl_text_of(value) : g_strdup(column->heading));
    }
    vr_table_take(table, !object   ? g_strdup("AGE")
                         : deleted ? g_strdup("deleted")
                                   : vr_age_of(vr_json_str(object, "metadata.creationTimestamp")));
    vr_table_end_row(table);
}

static void print_one(const Listing *listing, const json_t *object, bool deleted)
{
    if (listing->format == VR_FORMAT_YAML)
        puts("---");
    if (listing->format == VR_FORMAT_NAME)
        vr_print_outcome(vr_kind_title(listing->kind), vr_object_name(object), NULL);
    else if (!vr_print_as_data(listing->format, object))
        add_row(listing, object, deleted);
}

static void print_all(const Listing *listing, const json_t *items, bool watching)
{
    if (json_array_size(items) == 0 && !watching) {
        vr_note("No %s found.", vr_kind_title_plural(listing->kind));
        return;
    }
    if (listing->format == VR_FORMAT_TABLE || listing->format == VR_FORMAT_WIDE)
        add_row(listing, NULL, false);
    for (size_t i = 0; i < json_array_size(items); i++)
        print_one(listing, json_array_get(items, i), false);
    vr_table_print(listing->table);
}

static bool on_events(void *data, const char *bytes, size_t length)
{
    Listing *listing = data;
    json_auto_t *events = json_array();
    bool sound = vr_api_split_lines(listing->partial, bytes, length, events);
    size_t index;
    json_t *event;
    json_array_foreach (events, index, event) {
        const char *type = vr_json_text(event, "type");
        listing->expired |= vr_str_equal(type, "ERROR");
        vr_str_set(&listing->revision, vr_json_str(event, "object.metadata.resourceVersion"));
        if (!listing->expired && !vr_str_equal(type, "BOOKMARK"))
            print_one(listing, json_object_get(event, "object"), vr_str_equal(type, "DELETED"));
    }
    vr_table_print(listing->table);
    return sound;
}

/* Returns only on failure. After a gap too long to resume from, every object is shown again. */
static bool watch(VrSession *session, Listing *listing, const char *list_path, GError **error)
{
    for (;;) {
        g_autofree char *path = g_strdup_printf("%s&watch=1&allowWatchBookmarks=true&resourceVersion=%s",
                                                list_path, listing->revision ?: "");
        g_auto(VrResponse) response = {0};
        VrFetchSpec spec = vr_api_spec(session->api, "GET", path);
        spec.timeout_ms = 0;
        spec.on_data = on_events;
        spec.data = listing;
        listing->expired = false;
        vr_fetch_wait(session->api->http, &spec, &response);
        if (!vr_api_check(&response, error))
            return false;
    }
}

static char *collection_path(VrSession *session, Listing *listing, const char *name, GError **error)
{
    VrArgs *args = session->args;
    g_autofree char *namespace = NULL;
    bool everywhere = vr_args_has(args, "all-namespaces") ||
                      (listing->kind == &vr_kind_cell && !vr_args_has(args, "namespace"));
    if (!everywhere && !vr_session_namespace(session, listing->kind, &namespace, error))
        return NULL;
    listing->with_namespace = listing->kind->namespaced && !namespace;

    g_autofree char *base = vr_kind_path(listing->kind, namespace, NULL);
    GString *path = g_string_append(g_string_new(base), "?labelSelector=");
    g_string_append_uri_escaped(path, vr_args_get(args, "selector") ?: "", NULL, FALSE);
    const char *team = listing->kind == &vr_kind_runner ? vr_args_get(args, "tenant") : NULL;
    if (name || team)
        g_string_append_uri_escaped(
            g_string_append(path, name ? "&fieldSelector=metadata.name%3D" : "&fieldSelector=spec.team%3D"),
            name ?: team, NULL, FALSE);
    return g_string_free(path, FALSE);
}

char *vr_objects_path(VrSession *session, const VrKind *kind, const char *name, GError **error)
{
    return collection_path(session, &(Listing){.kind = kind}, name, error);
}

static json_t *fetch_named(VrSession *session, const VrKind *kind, const char *const *names, GError **error)
{
    json_auto_t *list = json_pack("{ss ss s[]}", "apiVersion", "v1", "kind", "List", "items");
    for (; *names; names++) {
        if (json_array_append_new(json_object_get(list, "items"),
                                  vr_session_object(session, "GET", kind, *names, NULL, NULL, error)) < 0)
            return NULL;
    }
    return json_incref(list);
}

bool vr_objects_show(VrArgs *args, const VrKind *kind, const char *const *names, GError **error)
{
    g_auto(Listing) listing = {.kind = kind, .table = vr_table_new(), .partial = g_string_new(NULL)};
    bool watching = vr_args_has(args, "watch");
    if (watching && names[0] && names[1])
        return vr_fail(error, VR_ERROR_USAGE, "--watch takes one name, or none");
    if (!vr_format_read(args, &listing.format, error))
        return false;
    if (kind == &vr_kind_gitlab_runner && !names[0] && !watching &&
        (listing.format == VR_FORMAT_TABLE || listing.format == VR_FORMAT_WIDE))
        return vr_gitlab_runners_show(args, listing.format == VR_FORMAT_WIDE, error);
    g_autoptr(VrSession) session = vr_session_open(args, error);
    if (!session)
        return false;

    bool by_name = names[0] && !watching;
    g_autofree char *path = by_name ? NULL : collection_path(session, &listing, names[0], error);
    json_auto_t *list = by_name ? fetch_named(session, kind, names, error)
                        : path  ? vr_api_call(session->api, "GET", path, NULL, error)
                                : NULL;
    const json_t *items = json_object_get(list, "items");
    if (!list)
        return false;
    if (watching || !vr_print_as_data(listing.format, by_name && !names[1] ? json_array_get(items, 0) : list))
        print_all(&listing, items, watching);
    listing.revision = g_strdup(vr_json_str(list, "metadata.resourceVersion"));
    return !watching || watch(session, &listing, path, error);
}

static bool get(VrArgs *args, GError **error)
{
    g_auto(VrSubject) subject = {0};
    if (!vr_subject_read(args, true, 0, UINT_MAX, &subject, error))
        return false;
    if (subject.kind)
        return vr_objects_show(args, subject.kind, (const char *const *)subject.names, error);
    if (vr_args_has(args, "watch"))
        return vr_fail(error, VR_ERROR_USAGE,
                       "runs cannot be watched; follow one with: varroactl logs RUN -f");
    return vr_runs_show(args, (const char *const *)subject.names, vr_args_get(args, "tenant"), error);
}

const VrCommand vr_ctl_get = {
    .name = "get",
    .usage = "KIND [NAME...] [-n NS] [-o wide|yaml|json|name] [-w]",
    .summary = "List objects, or show some",
    .details = "Kinds: teams, cells, runners, clouds, secrets, configmaps and runs.",
    .flags =
        (const VrFlag[]){
            VR_FLAG_NAMESPACE,
            VR_FLAG_TENANT,
            VR_FLAG_OUTPUT,
            {"all-namespaces", NULL, "list every namespace that you may see", .letter = 'A'},
            {"selector", "KEY=VALUE", "list only objects with these metadata labels", .letter = 'l'},
            {"watch", NULL, "keep printing changes", .letter = 'w'},
            {0}},
    .least_words = 1,
    .most_words = UINT_MAX,
    .run = get,
};
