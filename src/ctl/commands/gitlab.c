/* GitLab runners of both kinds at once. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/objects.h"
#include "varroa/base/crypto.h"
#include "varroa/base/text.h"
#include "varroa/model/gitlab.h"

static const VrKind *const kinds[] = {&vr_kind_gitlab_runner, &vr_kind_gitlab_multi_runner};

/* Appends to @items those of @kind that the flags select, and that have the @name, if one is given. */
static bool fetch(VrSession *session, const VrKind *kind, const char *name, json_t *items, GError **error)
{
    g_autofree char *path = vr_objects_path(session, kind, name, error);
    json_auto_t *list = path ? vr_api_call(session->api, "GET", path, NULL, error) : NULL;
    json_array_extend(items, json_object_get(list, "items"));
    return list != NULL;
}

static void add_rows(VrTable *table, const json_t *object, bool wide)
{
    json_auto_t *entries = vr_gitlab_entries(object);
    bool is_multi = vr_json_at(object, "spec.entries") != NULL;
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        const char *name = vr_json_text(entry, "name");
        const json_t *id = is_multi ? json_object_get(vr_json_at(object, "status.runner_ids"), name)
                                    : vr_json_at(object, "status.runner_id");
        const json_t *expiry = vr_json_at(object, "status.token_expires_at");
        vr_table_add(table, vr_object_namespace(object));
        vr_table_add(table, vr_object_name(object));
        vr_table_add(table, is_multi ? name : NULL);
        vr_table_add(table, vr_json_at(entry, "authentication.token") ? "own-token" : "managed");
        vr_table_take(table, json_integer_value(id) ? vr_ctl_text_of(id) : NULL);
        vr_table_add(table, vr_json_str(vr_object_ready(object), "reason"));
        vr_table_add(table, vr_json_str(object, "status.cloud"));
        vr_table_add(table, json_string_value(is_multi ? json_object_get(expiry, name) : expiry));
        if (wide)
            vr_table_add(table, vr_json_str(object, "spec.gitlab_instance_url"));
        vr_table_take(table, vr_age_of(vr_json_str(object, "metadata.creationTimestamp")));
        vr_table_end_row(table);
    }
}

/* An orphan is in both places while its object exists. */
static void print_warnings(const json_t *objects, const json_t *orphans)
{
    size_t index, at;
    json_t *object, *warning;
    json_auto_t *shown = json_array();
    json_array_foreach (orphans, index, object) {
        const char *key;
        json_object_foreach (json_object_get(object, "data"), key, warning) {
            vr_note("Warning: %s.", json_string_value(warning));
            json_array_append(shown, warning);
        }
        vr_note("Afterwards, clear that with: varroactl delete configmap " VR_GITLAB_ORPHANS " -n %s",
                vr_object_namespace(object));
    }
    json_array_foreach (objects, index, object) {
        json_array_foreach (vr_json_at(object, "status.warnings"), at, warning) {
            if (!vr_json_contains(shown, json_string_value(warning)))
                vr_note("Warning: %s: %s", vr_object_name(object), json_string_value(warning));
        }
    }
}

bool vr_gitlab_runners_show(VrArgs *args, bool wide, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *objects = json_array(), *orphans = json_array();
    if (!session || !fetch(session, kinds[0], NULL, objects, error) ||
        !fetch(session, kinds[1], NULL, objects, error) ||
        !fetch(session, &vr_kind_config_map, VR_GITLAB_ORPHANS, orphans, error))
        return false;
    g_autoptr(VrTable) table = vr_table_new();
    vr_table_row(table, (const char *[]){"NAMESPACE", "NAME", "ENTRY", "MODE", "ID", "REASON", "CLOUD",
                                         "EXPIRES", wide ? "GITLAB" : "AGE", wide ? "AGE" : NULL, NULL});
    for (size_t i = 0; i < json_array_size(objects); i++)
        add_rows(table, json_array_get(objects, i), wide);
    if (json_array_size(objects) > 0)
        vr_table_print(table);
    else
        vr_note("No gitlabrunners found.");
    print_warnings(objects, orphans);
    return true;
}

static json_t *find(VrSession *session, const char *word, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(word, "/", 2);
    const char *name = parts[0] && parts[1] ? parts[1] : word;
    const VrKind *named = name != word ? vr_kind_find(parts[0], error) : NULL;
    json_auto_t *found = json_array();
    if (name != word && !named)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if ((!named || named == kinds[i]) && !fetch(session, kinds[i], name, found, error))
            return NULL;
    }
    if (json_array_size(found) == 1)
        return json_incref(json_array_get(found, 0));
    if (json_array_size(found) == 0)
        vr_fail(error, VR_ERROR_NOT_FOUND,
                "there is no GitLab runner \"%s\"; see: varroactl get gitlabrunners", name);
    else
        vr_fail(error, VR_ERROR_USAGE,
                "several are called \"%s\"; pass -n NS, or write gitlabrunner/%s or multirunner/%s", name,
                name, name);
    return NULL;
}

static bool print_config(VrArgs *args, GError **error)
{
    g_autoptr(VrSession) session = vr_session_open(args, error);
    json_auto_t *object = session ? find(session, vr_args_word(args, 0), error) : NULL;
    if (!object)
        return false;
    if (!vr_json_at(object, "status.config_map_version"))
        return vr_fail(error, VR_ERROR_UNAVAILABLE, "it has no config yet: %s",
                       vr_json_text(object, "status.error"));
    g_autofree char *name = vr_gitlab_child_name(object),
                    *path = vr_kind_path(&vr_kind_secret, vr_object_namespace(object), name);
    json_auto_t *secret = vr_api_call(session->api, "GET", path, NULL, error);
    if (!secret)
        return false;
    const json_t *data = json_object_get(secret, "data");
    bool wants_ca = vr_args_has(args, "ca");
    const char *encoded =
        json_string_value(json_object_get(data, wants_ca ? VR_GITLAB_CA_KEY : VR_GITLAB_CONFIG_KEY));
    g_autoptr(GBytes) file = encoded ? vr_base64_decode(encoded) : NULL;
    if (!file)
        return vr_fail(error, VR_ERROR_NOT_FOUND,
                       wants_ca ? "it has no spec.caCertificate" : "its config is being replaced; try again");
    fwrite(g_bytes_get_data(file, NULL), 1, g_bytes_get_size(file), stdout);
    if (!vr_json_bool(object, "status.ready"))
        vr_note("Warning: %s", vr_json_text(object, "status.error"));
    if (!wants_ca && json_object_get(data, VR_GITLAB_CA_KEY))
        vr_note("The file names a CA; print that with --ca.");
    return true;
}

const VrCommand vr_ctl_gitlab_config = {
    .name = "gitlab config",
    .usage = "NAME [-n NS] [--ca]",
    .summary = "Print the config.toml of a GitLab runner, for a manager that you run",
    .details =
        "The file holds the runner's token. Print it again whenever status.config_map_version changes.",
    .flags = (const VrFlag[]){{"ca", NULL, "print the CA that the file names, in its place"},
                              VR_FLAG_NAMESPACE,
                              VR_FLAG_TENANT,
                              {0}},
    .least_words = 1,
    .most_words = 1,
    .run = print_config,
};
