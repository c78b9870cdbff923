/* A tree is cut into pieces where its paths say, so a commit changes only the pieces that have its files. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "shipment_private.h"
#include "varroa/base/file.h"

#define FILES_PER_PIECE 32              /* on average */
#define LONE_BYTES ((int64_t)256 << 10) /* a larger file is a piece by itself */
#define DIGEST_LENGTH 32
#define ENTRY_BYTES 2048 /* what a tar may add for one file */
#define PIECES "pieces/"

/* One that the node lacks. */
typedef struct {
    char *digest; /* NULL unless it is for the store */
    guint count;  /* of its files */
    guint place;  /* among the orders' pieces */
} Piece;

typedef struct {
    VrPlan *plan;
    VrPartOrders *orders;
    GPtrArray *files; /* of all the pieces */
    GArray *pieces;
    guint done_pieces, in_piece;
    VrTreeWriter *writer;
    int64_t start;
} Making;

static void piece_clear(void *piece)
{
    g_free(((Piece *)piece)->digest);
}

static char *digest_of(const Making *making, const VrPart *part, const VrFile *const *files, guint count)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(sum, (const guchar *)(part->flavor ?: ""), -1);
    for (const VrFile *const *file = files; file < files + count; file++) {
        const int64_t facts[] = {(*file)->mode, (*file)->size,
                                 making->orders->keeps_times ? (*file)->mtime : 0,
                                 making->plan->shipment->is_windows};
        g_checksum_update(sum, (const guchar *)facts, sizeof facts);
        g_checksum_update(sum, (*file)->id, VR_FILE_ID_BYTES);
        g_checksum_update(sum, (const guchar *)(*file)->path, (gssize)strlen((*file)->path) + 1);
    }
    return g_strndup(g_checksum_get_string(sum), DIGEST_LENGTH);
}

/* A piece's name is its digest and its size, which the cell does not know until it has made it. */
static const char *find_stored(VrPlan *plan, const char *digest)
{
    if (!plan->pieces) {
        plan->pieces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_autofree char **names = (char **)g_hash_table_get_keys_as_array(plan->inventory->store, NULL);
        for (char **name = names; *name; name++) {
            if (g_str_has_prefix(*name, PIECES) && strlen(*name) > strlen(PIECES) + DIGEST_LENGTH + 1 &&
                vr_path_is_contained(*name))
                g_hash_table_insert(plan->pieces, g_strndup(*name + strlen(PIECES), DIGEST_LENGTH), *name);
        }
    }
    const char *name = g_hash_table_lookup(plan->pieces, digest);
    if (!name ||
        vr_plan_use(plan, name, g_ascii_strtoll(name + strlen(PIECES) + DIGEST_LENGTH + 1, NULL, 10)))
        return name;
    g_hash_table_remove(plan->used, name);
    return NULL;
}

/* Steals @digest. */
static void add_piece(Making *making, char *digest, const VrFile *const *files, guint count)
{
    const char *stored = digest ? find_stored(making->plan, digest) : NULL;
    const Piece piece = {digest, count, making->orders->pieces->len};
    g_ptr_array_add(making->orders->pieces, g_strdup(stored));
    if (stored) {
        g_free(digest);
        return;
    }
    g_array_append_val(making->pieces, piece);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(making->files, (void *)files[i]);
}

static bool ends_piece(const VrFile *file, const VrFile *next)
{
    /* The multiplier spreads paths that differ only in their last digits. */
    return !next || file->size > LONE_BYTES || next->size > LONE_BYTES ||
           S_ISLNK(file->mode) != S_ISLNK(next->mode) ||
           (g_str_hash(file->path) * UINT32_C(2654435761) >> 16) % FILES_PER_PIECE == 0;
}

/* A large LFS object is in the node's store already. For a small one, a process costs more than its bytes. */
static bool order_copy(VrPartOrders *orders, const VrPart *part, const VrFile *file)
{
    const VrStoredFile *stored = part->lfs_files ? g_hash_table_lookup(part->lfs_files, file->path) : NULL;
    if (!stored || stored->size <= LONE_BYTES || file->mode & S_IXUSR)
        return false;
    g_ptr_array_add(orders->copied, g_strdup(stored->name));
    g_ptr_array_add(orders->copied, g_strdup(file->path));
    return true;
}

/* Links go last, so that nothing is written through one even where names ignore case. */
static void cut(Making *making, const VrPart *part, const GPtrArray *files, bool is_stored)
{
    g_autoptr(GPtrArray) ordered = g_ptr_array_sized_new(files->len + 1);
    for (int links = 0; links < 2; links++) {
        for (guint i = 0; i < files->len; i++) {
            const VrFile *file = files->pdata[i];
            if (S_ISLNK(file->mode) == links && !order_copy(making->orders, part, file))
                g_ptr_array_add(ordered, files->pdata[i]);
        }
    }
    g_ptr_array_add(ordered, NULL);
    const VrFile *const *first = (const VrFile *const *)ordered->pdata;
    for (const VrFile *const *file = first; *file; file++) {
        if (is_stored ? !ends_piece(file[0], file[1]) : file[1] != NULL)
            continue;
        guint count = (guint)(file + 1 - first);
        add_piece(making, is_stored ? digest_of(making, part, first, count) : NULL, first, count);
        first = file + 1;
    }
}

static bool finish_piece(Making *making, GError **error)
{
    VrPlan *plan = making->plan;
    const Piece *piece = &g_array_index(making->pieces, Piece, making->done_pieces++);
    g_autoptr(VrTreeWriter) writer = g_steal_pointer(&making->writer);
    int64_t size = vr_tree_writer_finish_piece(writer, error);
    if (size < 0)
        return false;
    char **name = (char **)&making->orders->pieces->pdata[piece->place];
    if (piece->digest) {
        *name = g_strdup_printf(PIECES "%s-%" G_GINT64_FORMAT, piece->digest, size);
        if (!vr_plan_use(plan, *name, size))
            vr_plan_send(plan, *name, plan->pieces_path, making->start, size);
    } else {
        *name = g_strdup_printf(".in.%s/piece-%u", plan->shipment->word, plan->piece_count++);
        vr_parcel_add_file(plan->shipment->parcel, strchr(*name, '/') + 1, plan->pieces_path, making->start,
                           size);
    }
    making->in_piece = 0;
    return true;
}

static ssize_t read_text(void *source, void *buffer, size_t length, GError **error)
{
    const char **text = source;
    memcpy(buffer, *text, length);
    *text += length;
    return (ssize_t)length;
}

static bool take_entry(void *data, const VrTreeEntry *given, GError **error)
{
    Making *making = data;
    VrPlan *plan = making->plan;
    VrTreeEntry entry = *given;
    const char *target = given->target;
    /* As Git for Windows does, since few accounts there may make links. */
    if (S_ISLNK(entry.mode) && plan->shipment->is_windows)
        entry = (VrTreeEntry){entry.path,  S_IFREG | 0644,    (int64_t)strlen(target),
                              entry.mtime, .read = read_text, .source = &target};
    if (!making->writer) {
        making->start = lseek(plan->pieces_file, 0, SEEK_CUR);
        making->writer = vr_tree_writer_new(plan->pieces_file, plan->job->checkout->cancelled);
    }
    return vr_tree_writer_add(making->writer, &entry, error) &&
           (++making->in_piece < g_array_index(making->pieces, Piece, making->done_pieces).count ||
            finish_piece(making, error));
}

static bool make_room(VrPlan *plan, const GPtrArray *files, GError **error)
{
    int64_t bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        int64_t size = MAX(((const VrFile *)files->pdata[i])->size, 0);
        if (!vr_tree_size_add(&plan->size, size, error))
            return false;
        bytes += size + ENTRY_BYTES;
    }
    if (plan->pieces_file < 0)
        plan->pieces_file = open(plan->pieces_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (plan->pieces_file >= 0 || vr_fail_errno(error, "the cell cannot write to its data directory")) &&
           vr_share_claim(plan->job, bytes, error);
}

bool vr_plan_pieces(VrPlan *plan, const VrPart *part, VrPartOrders *orders, const GPtrArray *files,
                    bool is_whole, GError **error)
{
    g_autoptr(GPtrArray) lacked = g_ptr_array_new();
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    g_array_set_clear_func(pieces, piece_clear);
    Making making = {plan, orders, lacked, pieces};
    cut(&making, part, files, is_whole && plan->shipment->has_store);
    bool made = lacked->len == 0 || (make_room(plan, lacked, error) &&
                                     part->kind->read(plan->job, part, lacked, take_entry, &making, error));
    g_clear_pointer(&making.writer, vr_tree_writer_free);
    return made;
}
