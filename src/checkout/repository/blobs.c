/* Reading many blobs with one git. */
#include <string.h>
#include <unistd.h>

#include "repository.h"
#include "varroa/base/file.h"

const char *vr_file_hex_id(const VrFile *file, size_t id_length, VrHexId hex)
{
    for (size_t i = 0; i < id_length; i++)
        hex[i] = "0123456789abcdef"[file->id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    hex[id_length] = '\0';
    return hex;
}

static GString *ids_of(const GPtrArray *files, size_t id_length)
{
    GString *lines = g_string_new(NULL);
    for (guint i = 0; i < files->len; i++)
        g_string_append_c(g_string_append(lines, vr_file_hex_id(files->pdata[i], id_length, (VrHexId){0})),
                          '\n');
    return lines;
}

/* "blob SIZE", or "ID missing". */
static int64_t size_in(const char *header)
{
    return g_str_has_prefix(header, "blob ") ? g_ascii_strtoll(header + strlen("blob "), NULL, 10) : -1;
}

typedef struct {
    const GPtrArray *files;
    guint done;
} Measuring;

static bool take_size(void *data, const char *record, GError **error)
{
    Measuring *measuring = data;
    if (measuring->done < measuring->files->len)
        ((VrFile *)measuring->files->pdata[measuring->done++])->size = size_in(record);
    return true;
}

bool vr_blobs_measure(VrCheckoutJob *job, const char *git_dir, size_t id_length, const GPtrArray *files,
                      GError **error)
{
    g_autoptr(GString) ids = ids_of(files, id_length);
    return files->len == 0 ||
           vr_git(job,
                  &(VrGit){VR_WORDS("cat-file", "--buffer", "--batch-check=%(objecttype) %(objectsize)"),
                           .git_dir = git_dir, .input = ids, .lines = true, .on_record = take_size,
                           .data = &(Measuring){files}},
                  error);
}

FILE *vr_blobs_open(VrCheckoutJob *job, const char *git_dir, size_t id_length, const GPtrArray *files,
                    GError **error)
{
    g_autoptr(GString) ids = ids_of(files, id_length);
    /* With a name, so that its growth is watched. */
    g_autofree char *path = g_build_filename(job->workspace, "blobs", NULL);
    g_autoptr(FILE) blobs = fopen(path, "w+e");
    if (!blobs) {
        vr_fail_errno(error, "the cell cannot write to its data directory");
        return NULL;
    }
    const VrGit git = {VR_WORDS("cat-file", "--buffer", "--batch=%(objecttype) %(objectsize)"),
                       .git_dir = git_dir, .input = ids, .output = fileno(blobs), .growing = path};
    bool is_read = files->len == 0 || vr_git(job, &git, error);
    unlink(path);
    return is_read && fseek(blobs, 0, SEEK_SET) == 0 ? g_steal_pointer(&blobs) : NULL;
}

int64_t vr_blobs_next(FILE *blobs, GError **error)
{
    char header[128] = "\n";
    /* A line break follows each content. */
    while (*header == '\n' && fgets(header, sizeof header, blobs))
        continue;
    int64_t size = size_in(header);
    if (size < 0)
        vr_fail(error, VR_ERROR_INVALID, "the repository lacks the content of one of its files");
    return size;
}

GBytes *vr_blobs_take(FILE *blobs, size_t limit, GError **error)
{
    int64_t size = vr_blobs_next(blobs, error);
    if (size < 0)
        return NULL;
    size_t length = (size_t)size <= limit ? (size_t)size : 0;
    char *bytes = g_malloc0(length + 1);
    length = fread(bytes, 1, length, blobs);
    fseeko(blobs, size - (int64_t)length, SEEK_CUR);
    return g_bytes_new_take(bytes, length);
}
