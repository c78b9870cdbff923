#include <string.h>

#include "filter.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

#define MAX_RECORD_BYTES 16384
#define MAX_STRAY_BYTES ((size_t)2 << 20)

typedef struct {
    char *mode, *size, *inode, *modified, *changed, *path, *link_target;
    int64_t bytes;
} Record;

/* Every node writes times with a fixed number of digits after the point, and with no leading zeros. */
static bool is_later(const char *time, const char *other)
{
    size_t length = strlen(time), other_length = strlen(other);
    return length == other_length ? strcmp(time, other) > 0 : length > other_length;
}

static bool is_time(const char *text)
{
    return strlen(text) < sizeof(VrFileTime) && !text[strspn(text, G_CSET_DIGITS " .:+-")];
}

void vr_file_time_keep_later(VrFileTime *latest, const char *text)
{
    if (is_time(text) && is_later(text, latest->text))
        g_strlcpy(latest->text, text, sizeof latest->text);
}

VrCacheListing *vr_cache_listing_new(VrCacheFilter *filter, const char *cutoff)
{
    uint64_t seed = vr_cache_filter_fingerprint(filter);
    VrCacheListing *listing = g_new(VrCacheListing, 1);
    *listing =
        (VrCacheListing){.whole = seed,
                         .original = seed,
                         .strays = g_ptr_array_new_with_free_func(g_free),
                         .stray_directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .filter = vr_cache_filter_ref(filter),
                         .partial = g_string_new(NULL)};
    vr_file_time_keep_later(&listing->cutoff, cutoff ?: "");
    return listing;
}

void vr_cache_listing_free(VrCacheListing *listing)
{
    if (!listing)
        return;
    g_ptr_array_unref(listing->strays);
    g_hash_table_unref(listing->stray_directories);
    vr_cache_filter_unref(listing->filter);
    g_string_free(listing->partial, TRUE);
    g_free(listing);
}

static bool parse(char *text, Record *record)
{
    record->mode = strsep(&text, "|");
    record->size = strsep(&text, "|");
    record->inode = strsep(&text, "|");
    record->modified = strsep(&text, "|");
    record->changed = strsep(&text, "|");
    char *gap = text ? strstr(text, "//") : NULL;
    if (!gap)
        return false;
    *gap = '\0';
    record->path = text;
    record->link_target = gap + 2;
    return g_str_has_prefix(text, "./") && vr_path_is_contained(text + 2) && is_time(record->modified) &&
           vr_text_to_int(record->size, 0, INT64_MAX / VR_CACHE_MAX_ENTRIES, &record->bytes);
}

static void add_stray(VrCacheListing *listing, const Record *record, bool is_addition)
{
    size_t bytes = strlen(record->path) + 64;
    listing->stray_bytes += bytes;
    listing->left_out_bytes += is_addition ? 0 : bytes;
    listing->leaves_out_too_much = listing->left_out_bytes > MAX_STRAY_BYTES;
    listing->has_too_many_strays = listing->stray_bytes > MAX_STRAY_BYTES;
    if (listing->has_too_many_strays)
        return;
    bool is_directory = *record->mode == 'd';
    if (!is_directory)
        g_ptr_array_add(listing->strays, g_strdup(record->path));
    g_hash_table_add(listing->stray_directories,
                     is_directory ? g_strdup(record->path) : g_path_get_dirname(record->path));
}

static void add_file(VrCacheListing *listing, const Record *record, uint64_t hash)
{
    /* Not every program that copies a link keeps its times, or its inode. */
    bool is_link = *record->mode == 'l';
    uint64_t shape =
        vr_cache_hash(vr_cache_hash(hash, record->size), is_link ? record->link_target : record->modified);
    hash = vr_cache_hash(shape, is_link ? "" : record->inode);
    listing->whole += hash;
    listing->files++;
    listing->bytes += record->bytes;
    if (!is_link)
        vr_file_time_keep_later(&listing->newest, record->modified);
    if (!is_link && *listing->cutoff.text && is_later(record->modified, listing->cutoff.text)) {
        listing->additions++;
        add_stray(listing, record, true);
        return;
    }
    listing->original += hash;
    listing->shape += shape;
    listing->strict += vr_cache_hash(hash, record->changed);
}

static void add_record(VrCacheListing *listing, char *text)
{
    Record record;
    if (!parse(text, &record) || listing->files >= VR_CACHE_MAX_ENTRIES) {
        listing->is_unreliable = true;
        return;
    }
    char type = *record.mode;
    const char *path = record.path + 2;
    uint64_t hash = vr_cache_hash(vr_cache_hash(0, path), record.mode);
    if (type == 'd' && vr_cache_filter_takes(listing->filter, path))
        listing->directories += hash;
    else if ((type == '-' || type == 'l') && vr_cache_filter_takes(listing->filter, path))
        add_file(listing, &record, hash);
    else if (type != 'd' || vr_cache_filter_excludes(listing->filter, path))
        add_stray(listing, &record, false);
}

void vr_cache_listing_add(VrCacheListing *listing, const char *bytes, size_t length)
{
    for (const char *end = bytes + length; bytes < end;) {
        const char *stop = memchr(bytes, '\0', (size_t)(end - bytes));
        size_t piece = (size_t)((stop ?: end) - bytes), room = MAX_RECORD_BYTES - listing->partial->len;
        listing->is_unreliable |= piece > room;
        g_string_append_len(listing->partial, bytes, (gssize)MIN(piece, room));
        if (!stop)
            return;
        add_record(listing, listing->partial->str);
        g_string_truncate(listing->partial, 0);
        bytes = stop + 1;
    }
}

void vr_cache_listing_end(VrCacheListing *listing)
{
    listing->is_unreliable |= listing->partial->len > 0;
}
