/* All the files go to the server in one request, which takes all of their objects or none. */
#include <string.h>

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/session.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"
#include "varroa/base/yaml.h"

#define MAX_REQUEST_BYTES ((size_t)8 << 20)

/* Where an object was written. */
typedef struct {
    char *file;
    const VrDocument *document;
    char *field; /* its place in a list, or "" */
} Origin;

typedef struct {
    json_t *items;
    GArray *origins;  /* one for each item */
    GPtrArray *files; /* keeps the documents */
    size_t bytes;
} Batch;

static void origin_clear(void *data)
{
    Origin *origin = data;
    g_free(origin->file);
    g_free(origin->field);
}

static void batch_clear(Batch *batch)
{
    json_decref(batch->items);
    g_array_unref(batch->origins);
    g_ptr_array_unref(batch->files);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

/* Puts "FILE:LINE: " before the message. Returns false. */
static bool locate(const Batch *batch, size_t index, const char *field, GError **error)
{
    const Origin *origin = &g_array_index(batch->origins, Origin, index);
    g_autofree char *path = g_strconcat(origin->field, *origin->field && *field ? "." : "", field, NULL);
    g_prefix_error(error, "%s:%u: ", origin->file, vr_document_line(origin->document, path));
    return false;
}

static void add_value(Batch *batch, const char *file, const VrDocument *document, json_t *value,
                      const char *field)
{
    const char *kind = vr_json_str(value, "kind");
    bool is_list = json_object_get(value, "items") && (!kind || g_str_has_suffix(kind, "List"));
    const json_t *members = is_list ? json_object_get(value, "items") : value;
    if (is_list && json_is_null(members))
        return;
    if (!json_is_array(members)) {
        Origin origin = {g_strdup(file), document, g_strdup(field)};
        g_array_append_val(batch->origins, origin);
        json_array_append(batch->items, value);
        return;
    }
    g_autofree char *members_field = is_list ? vr_field_path(field, "items") : g_strdup(field);
    for (size_t i = 0; i < json_array_size(members); i++) {
        g_autofree char *member_field = g_strdup_printf("%s[%zu]", members_field, i);
        add_value(batch, file, document, json_array_get(members, i), member_field);
    }
}

static bool add_file(Batch *batch, const char *path, GError **error)
{
    const char *name = vr_str_equal(path, "-") ? "stdin" : path;
    g_autoptr(GBytes) text = vr_file_read(path, VR_YAML_MAX_BYTES, error);
    GPtrArray *documents = text ? vr_yaml_parse(name, text, error) : NULL;
    if (!documents)
        return false;
    g_ptr_array_add(batch->files, documents);
    for (guint i = 0; i < documents->len; i++) {
        const VrDocument *document = documents->pdata[i];
        add_value(batch, name, document, document->root, "");
        batch->bytes += json_dumpb(document->root, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
    }
    return batch->bytes <= MAX_REQUEST_BYTES ||
           vr_fail(error, VR_ERROR_TOO_LARGE,
                   "with %s, the objects pass the limit of 8 MiB for one apply; apply fewer files at once",
                   name);
}

static bool add_path(Batch *batch, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_file(batch, path, error);
    g_autoptr(GDir) directory = g_dir_open(path, 0, error);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        if (name[0] != '.' &&
            g_regex_match_simple("\\.(ya?ml|json)$", name, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            g_ptr_array_add(files, g_build_filename(path, name, NULL));
    }
    g_ptr_array_sort(files, vr_compare_strings);
    for (guint i = 0; i < files->len; i++) {
        if (!add_file(batch, files->pdata[i], error))
            return false;
    }
    return directory != NULL;
}

static bool settle_namespace(VrSession *session, const VrKind *kind, json_t *object, GError **error)
{
    const char *written = vr_object_namespace(object), *flag = vr_args_get(session->args, "namespace");
    if (!kind->namespaced)
        return true;
    if (written && *written)
        return !flag || vr_str_equal(flag, written) ||
               vr_fail_field(error, "metadata.namespace", "differs from -n %s; remove one of the two", flag);
    g_autofree char *namespace = NULL;
    if (!vr_session_namespace(session, kind, &namespace, error))
        return false;
    const json_t *present = vr_json_at(object, "metadata.namespace");
    if (json_is_object(json_object_get(object, "metadata")) && (!present || written || json_is_null(present)))
        vr_json_put_str(object, "metadata.namespace", namespace);
    return true;
}

static bool prepare(VrSession *session, const Batch *batch, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t index;
    json_t *object;
    json_array_foreach (batch->items, index, object) {
        const VrKind *kind = vr_kind_of(object, error);
        if (!kind || !settle_namespace(session, kind, object, error)) {
            g_autofree char *field = vr_error_field(*error);
            return field ? locate(batch, index, field, error) : false;
        }
        const char *name = vr_object_name(object);
        if (*name && !g_hash_table_add(seen, vr_kind_path(kind, vr_object_namespace(object), name))) {
            vr_fail(error, VR_ERROR_INVALID, "%s \"%.253s\" appears twice; remove or rename one",
                    vr_kind_title(kind), name);
            return locate(batch, index, "metadata.name", error);
        }
    }
    return true;
}

static bool send_batch(VrSession *session, const Batch *batch, GError **error)
{
    bool dry_run = vr_args_has(session->args, "dry-run");
    json_auto_t *body = json_pack("{sO}", "items", batch->items);
    g_autoptr(GBytes) bytes = vr_json_line(body);
    g_auto(VrResponse) response = {0};
    VrFetchSpec spec =
        vr_api_spec(session->api, "POST", dry_run ? "/api/v1/apply?dryRun=All" : "/api/v1/apply");
    spec.body = bytes;
    vr_fetch_wait(session->api->http, &spec, &response);

    json_auto_t *reply = vr_api_json(&response, error);
    if (!reply) {
        json_auto_t *status = vr_json_parse(response.body->data, response.body->len, NULL);
        size_t index = (size_t)vr_json_int(status, "details.index");
        if (vr_json_at(status, "details.index") && index < batch->origins->len)
            locate(batch, index,
                   vr_json_text(json_array_get(vr_json_at(status, "details.causes"), 0), "field"), error);
        return false;
    }
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(reply, "items"), index, item) {
        g_autofree char *outcome =
            g_strconcat(vr_json_text(item, "outcome"), dry_run ? " (dry run)" : "", NULL);
        const VrKind *kind = vr_kind_of(item, NULL);
        vr_print_outcome(kind ? vr_kind_title(kind) : vr_json_text(item, "kind"), vr_json_text(item, "name"),
                         outcome);
        if (vr_json_at(item, "warning"))
            vr_note("Warning: %s", vr_json_text(item, "warning"));
    }
    return true;
}

static bool apply(VrArgs *args, GError **error)
{
    g_auto(Batch) batch = {json_array(), g_array_new(FALSE, FALSE, sizeof(Origin)),
                           g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref), 0};
    g_array_set_clear_func(batch.origins, origin_clear);
    if (!vr_args_require(args, "filename", error))
        return false;
    for (const char *const *path = vr_args_all(args, "filename"); *path; path++) {
        if (!add_path(&batch, *path, error))
            return false;
    }
    if (json_array_size(batch.items) == 0)
        return vr_fail(error, VR_ERROR_INVALID,
                       "%s holds no objects; of a directory, the .yaml, .yml and .json files are read",
                       vr_args_get(args, "filename"));
    g_autoptr(VrSession) session = vr_session_open(args, error);
    return session && prepare(session, &batch, error) && send_batch(session, &batch, error);
}

const VrCommand vr_ctl_apply = {
    .name = "apply",
    .usage = "-f FILE|DIR|-",
    .summary = "Create or replace the objects in YAML or JSON files",
    .details = "Either every object is applied or none is. \"varroactl explain KIND\" lists the fields.",
    .flags = (const VrFlag[]){{"filename", "FILE", "a file, a directory of them, or - for standard input",
                               .letter = 'f', .repeats = true},
                              {"dry-run", NULL, "have the server check everything, and change nothing"},
                              VR_FLAG_NAMESPACE,
                              VR_FLAG_TENANT,
                              {0}},
    .run = apply,
};
