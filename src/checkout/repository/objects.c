#include "objects.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define LIST_FILE "layers"
#define SUMMARY "summary" /* the list's last group, so a list that was cut short lacks it */
#define FETCH "fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--stdin"

static void layer_free(void *data)
{
    g_autofree VrLayer *layer = data;
    g_free(layer->pack);
    g_ptr_array_unref(layer->tips);
}

void vr_objects_free(VrObjects *objects)
{
    g_free(objects->git_dir);
    g_ptr_array_unref(objects->layers);
    g_free(objects);
}

/* It names no promisor, so git never fetches a missing blob by itself. */
static bool configure(const VrObjects *objects, GError **error)
{
    g_autofree char *text = g_strdup_printf(
        "[core]\nrepositoryformatversion = 1\nsymlinks = false\n[extensions]\nobjectformat = %s\n",
        objects->id_length == 64 ? "sha256" : "sha1");
    return vr_checkout_write(objects->git_dir, "config", text, error);
}

VrObjects *vr_objects_new(VrCheckoutJob *job, size_t id_length, GError **error)
{
    g_autoptr(VrObjects) objects = g_new(VrObjects, 1);
    *objects = (VrObjects){g_strdup_printf("%s/%u.git", job->workspace, job->repository_count++), id_length,
                           g_ptr_array_new_with_free_func(layer_free)};
    g_autofree char *packs = g_build_filename(objects->git_dir, "objects", "pack", NULL);
    g_autofree char *refs = g_build_filename(objects->git_dir, "refs", NULL);
    bool made = vr_directory_make(packs, error) && vr_directory_make(refs, error) &&
                vr_checkout_write(objects->git_dir, "HEAD", "ref: refs/heads/none\n", error) &&
                configure(objects, error);
    return made ? g_steal_pointer(&objects) : NULL;
}

char *vr_layer_path(const VrObjects *objects, const VrLayer *layer, const char *extension)
{
    return g_strdup_printf("%s/objects/pack/%s.%s", objects->git_dir, layer->pack, extension);
}

bool vr_objects_has_tip(const VrObjects *objects, const char *id)
{
    for (guint i = 0; i < objects->layers->len; i++) {
        if (g_ptr_array_find_with_equal_func(((VrLayer *)objects->layers->pdata[i])->tips, id, g_str_equal,
                                             NULL))
            return true;
    }
    return false;
}

char *vr_objects_boundary(const VrObjects *objects)
{
    g_autofree char *path = g_build_filename(objects->git_dir, "shallow", NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static VrLayer *find_layer(const VrObjects *objects, const char *file_name)
{
    for (guint i = 0; i < objects->layers->len; i++) {
        VrLayer *layer = objects->layers->pdata[i];
        if (g_str_has_prefix(file_name, layer->pack))
            return layer;
    }
    return NULL;
}

/* Its pack is in place, or else it has no bytes. */
static VrLayer *add_layer(VrObjects *objects, const char *pack)
{
    VrLayer *layer = g_new(VrLayer, 1);
    *layer = (VrLayer){g_strndup(pack, strcspn(pack, ".")), 0, g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(objects->layers, layer);
    g_autofree char *path = vr_layer_path(objects, layer, "pack");
    g_autofree char *promise = vr_layer_path(objects, layer, "promisor");
    struct stat status;
    layer->bytes = stat(path, &status) == 0 ? status.st_size : 0;
    if (objects->is_partial)
        vr_fd_close(open(promise, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    return layer;
}

static void add_tips(VrLayer *layer, const GPtrArray *ids)
{
    g_ptr_array_extend(layer->tips, (GPtrArray *)ids, (GCopyFunc)(void *)g_strdup, NULL);
}

/* Removes each file in @directory that is no layer's, and not a shelf's list. */
static void remove_others(const VrObjects *objects, const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (!find_layer(objects, name) && !vr_str_equal(name, LIST_FILE))
            unlink(path);
    }
}

/* --- Shelves. */

/* A file system without hard links gets a copy. */
static bool share_file(const char *from, const char *to)
{
    unlink(to);
    if (link(from, to) == 0)
        return true;
    g_auto(VrFd) source = open(from, O_RDONLY | O_CLOEXEC);
    g_auto(VrFd) copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_CLOEXEC, 0400);
    ssize_t count;
    while ((count = sendfile(copy, source, NULL, (size_t)1 << 30)) > 0)
        continue;
    return count == 0 && fsync(copy) == 0;
}

static bool share_pack(const char *pack, const char *from, const char *to)
{
    for (const char *const *extension = VR_WORDS("pack", "idx"); *extension; extension++) {
        g_autofree char *source = g_strdup_printf("%s/%s.%s", from, pack, *extension);
        g_autofree char *target = g_strdup_printf("%s/%s.%s", to, pack, *extension);
        if (!share_file(source, target))
            return false;
    }
    return true;
}

bool vr_shelf_exists(const char *shelf)
{
    g_autofree char *list = g_build_filename(shelf, LIST_FILE, NULL);
    return access(list, F_OK) == 0;
}

void vr_shelf_discard(const char *shelf)
{
    g_autofree char *list = g_build_filename(shelf, LIST_FILE, NULL);
    unlink(list);
}

static bool load_layer(VrObjects *objects, const char *shelf, GKeyFile *list, const char *pack)
{
    g_autofree char *packs = g_build_filename(objects->git_dir, "objects", "pack", NULL);
    if (!share_pack(pack, shelf, packs))
        return false;
    VrLayer *layer = add_layer(objects, pack);
    g_autofree GStrv tips = g_key_file_get_string_list(list, pack, "tips", NULL, NULL);
    for (char **tip = tips; tip && *tip; tip++)
        g_ptr_array_add(layer->tips, *tip);
    return layer->bytes == g_key_file_get_int64(list, pack, "bytes", NULL);
}

VrObjects *vr_objects_load(VrCheckoutJob *job, const char *shelf, GKeyFile *notes)
{
    g_autofree char *path = g_build_filename(shelf, LIST_FILE, NULL);
    if (!g_key_file_load_from_file(notes, path, G_KEY_FILE_NONE, NULL))
        return NULL;
    int id_length = g_key_file_get_integer(notes, SUMMARY, "idLength", NULL);
    g_autoptr(VrObjects) objects = id_length >= 40 ? vr_objects_new(job, (size_t)id_length, NULL) : NULL;
    if (!objects)
        return NULL;
    objects->is_partial = g_key_file_get_boolean(notes, SUMMARY, "isPartial", NULL);
    g_auto(GStrv) groups = g_key_file_get_groups(notes, NULL);
    for (char **group = groups; *group; group++) {
        if (g_str_has_prefix(*group, "pack-") && !load_layer(objects, shelf, notes, *group))
            return NULL;
    }
    g_autofree char *boundary = g_key_file_get_string(notes, SUMMARY, "boundary", NULL);
    return !boundary || vr_checkout_write(objects->git_dir, "shallow", boundary, NULL)
               ? g_steal_pointer(&objects)
               : NULL;
}

bool vr_objects_save(const VrObjects *objects, const char *shelf, GKeyFile *notes, GError **error)
{
    g_autofree char *packs = g_build_filename(objects->git_dir, "objects", "pack", NULL);
    g_autofree char *boundary = vr_objects_boundary(objects);
    if (!vr_directory_make(shelf, error))
        return false;
    for (guint i = 0; i < objects->layers->len; i++) {
        const VrLayer *layer = objects->layers->pdata[i];
        if (!share_pack(layer->pack, packs, shelf))
            return vr_fail_errno(error, "the cell cannot write to its data directory");
        g_key_file_set_int64(notes, layer->pack, "bytes", layer->bytes);
        if (layer->tips->len > 0)
            g_key_file_set_string_list(notes, layer->pack, "tips", (const char *const *)layer->tips->pdata,
                                       layer->tips->len);
    }
    if (boundary)
        g_key_file_set_string(notes, SUMMARY, "boundary", boundary);
    g_key_file_set_boolean(notes, SUMMARY, "isPartial", objects->is_partial);
    g_key_file_set_integer(notes, SUMMARY, "idLength", (int)objects->id_length);
    /* Not synced: git has synced the packs, and a list that is lost costs only a fetch. */
    g_autofree char *text = g_key_file_to_data(notes, NULL, NULL);
    vr_shelf_discard(shelf);
    remove_others(objects, shelf);
    return vr_checkout_write(shelf, LIST_FILE, text, error);
}

/* --- Packing. */

static void append_ids(GString *lines, const char *prefix, const GPtrArray *ids)
{
    for (guint i = 0; i < ids->len; i++)
        g_string_append_printf(lines, "%s%s\n", prefix, (const char *)ids->pdata[i]);
}

static bool keep_name(void *name, const char *record, GError **error)
{
    g_string_printf(name, "pack-%s", record);
    return true;
}

/* Where history is cut or blobs are missing, tips do not tell what a pack holds, so the packs are named. */
static bool pack_group(VrCheckoutJob *job, VrObjects *objects, const GPtrArray *ids, GError **error)
{
    g_autofree char *boundary = vr_objects_boundary(objects);
    g_autofree char *base = g_build_filename(objects->git_dir, "objects", "pack", "pack", NULL);
    g_autoptr(GString) revisions = g_string_new(NULL), name = g_string_new(NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "pack-objects", "-q", "--revs", "--non-empty", "--delta-base-offset",
                            objects->is_partial ? "--missing=allow-any" : NULL, NULL);
    append_ids(revisions, "", ids);
    for (guint i = 0; i < objects->layers->len; i++) {
        const VrLayer *layer = objects->layers->pdata[i];
        g_autofree char *option = g_strdup_printf("--keep-pack=%s.pack", layer->pack);
        if (boundary || objects->is_partial)
            g_strv_builder_add(builder, option);
        else
            append_ids(revisions, "^", layer->tips);
    }
    g_strv_builder_add(builder, base);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    const VrGit git = {(const char *const *)words, .git_dir = objects->git_dir,
                       .input = revisions,         .lines = true,
                       .on_record = keep_name,     .data = name};
    if (!vr_git(job, &git, error))
        return false;
    if (name->len > 0 && !find_layer(objects, name->str))
        add_layer(objects, name->str);
    if (objects->layers->len > 0)
        add_tips(objects->layers->pdata[objects->layers->len - 1], ids);
    return true;
}

/* Only a server that speaks the dumb protocol leaves any. Removes them if @removes. */
static bool find_loose(const VrObjects *objects, bool removes)
{
    g_autofree char *directory = g_build_filename(objects->git_dir, "objects", NULL);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    bool found = false;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        found = found || strlen(name) == 2;
        if (removes && strlen(name) == 2)
            vr_directory_remove(path);
    }
    return found;
}

bool vr_objects_repack(VrCheckoutJob *job, VrObjects *objects, guint first, const GPtrArray *const *groups,
                       GError **error)
{
    g_autofree char *packs = g_build_filename(objects->git_dir, "objects", "pack", NULL);
    g_ptr_array_set_size(objects->layers, (int)first);
    for (; *groups; groups++) {
        if ((*groups)->len > 0 && !pack_group(job, objects, *groups, error))
            return false;
    }
    remove_others(objects, packs);
    find_loose(objects, true);
    return true;
}

/* --- Fetching. */

/* Git tells the server what it has by its refs. */
static bool write_refs(const VrObjects *objects, GError **error)
{
    g_autoptr(GString) refs = g_string_new(NULL);
    for (guint i = 0; i < objects->layers->len; i++) {
        const GPtrArray *tips = ((const VrLayer *)objects->layers->pdata[i])->tips;
        for (guint j = 0; j < tips->len; j++)
            g_string_append_printf(refs, "%s refs/tips/%u-%u\n", (const char *)tips->pdata[j], i, j);
    }
    return vr_checkout_write(objects->git_dir, "packed-refs", refs->str, error);
}

/* Each new pack becomes a layer. */
static bool run_fetch(VrCheckoutJob *job, VrObjects *objects, const VrRemote *remote, const GString *ids,
                      const char *option, GError **error)
{
    const VrGit git = {
        VR_WORDS(FETCH, option, objects->is_partial ? "--filter=blob:none" : "--no-filter", remote->git_url),
        .git_dir = objects->git_dir, .remote = remote, .input = ids, .growing = objects->git_dir};
    if (!vr_git(job, &git, error))
        return false;
    if (objects->layers->len == 0 && strstr(job->complaints->str, "filtering not recognized"))
        objects->is_partial = false;
    g_autofree char *packs = g_build_filename(objects->git_dir, "objects", "pack", NULL);
    g_autoptr(GDir) listing = g_dir_open(packs, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (g_str_has_suffix(name, ".pack") && !find_layer(objects, name))
            add_layer(objects, name);
    }
    return configure(objects, error) && vr_share_claim(job, 0, error);
}

/* Those of @ids that are no tips, each once. */
static GPtrArray *new_among(const VrObjects *objects, const GPtrArray *ids)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < objects->layers->len; i++) {
        const GPtrArray *tips = ((const VrLayer *)objects->layers->pdata[i])->tips;
        for (guint j = 0; j < tips->len; j++)
            g_hash_table_add(known, tips->pdata[j]);
    }
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < ids->len; i++) {
        if (!g_hash_table_contains(known, ids->pdata[i]) && g_hash_table_add(known, ids->pdata[i]))
            g_ptr_array_add(found, ids->pdata[i]);
    }
    return found;
}

bool vr_objects_fetch(VrCheckoutJob *job, VrObjects *objects, const VrRemote *remote, const GPtrArray *ids,
                      unsigned depth, GError **error)
{
    g_autoptr(GPtrArray) tips = new_among(objects, ids);
    g_autoptr(GString) lines = g_string_new(NULL);
    /* A depth counts from each id, whether or not it is here. */
    append_ids(lines, "", depth ? ids : tips);
    if (lines->len == 0)
        return true;
    /* With a filter and --update-shallow, git would fetch a shallow server's boundary again and again. */
    depth = depth ?: objects->is_partial ? VR_WHOLE_DEPTH : 0;
    g_autofree char *option = depth ? g_strdup_printf("--depth=%u", depth) : g_strdup("--update-shallow");
    guint before = objects->layers->len;
    if (!write_refs(objects, error) || !run_fetch(job, objects, remote, lines, option, error))
        return false;
    if (objects->layers->len > before + 1 || find_loose(objects, false))
        return vr_objects_repack(job, objects, before, (const GPtrArray *[]){tips, NULL}, error);
    if (objects->layers->len > 0)
        add_tips(objects->layers->pdata[objects->layers->len - 1], tips);
    return true;
}

bool vr_objects_fetch_blobs(VrCheckoutJob *job, VrObjects *objects, const VrRemote *remote,
                            const GString *ids, GError **error)
{
    /* Told of a commit, the server would take its blobs to be here. */
    return vr_checkout_write(objects->git_dir, "packed-refs", "", error) &&
           run_fetch(job, objects, remote, ids, "--no-auto-gc", error);
}
