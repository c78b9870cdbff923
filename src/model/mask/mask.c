/* A matcher cannot grow, so the secrets are in a few tiers, each with its own and each several times smaller
 * than the last. A new secret rebuilds only the small ones, and not before a stream needs them. */
#include <string.h>

#include "mask_private.h"

#define TIER_RATIO 4
#define SMALL_TIER_BYTES 16384  /* quicker to rebuild than to scan apart */
#define LARGE_TIER_BYTES 131072 /* worth a tier of its own, if that spares building its matcher again */

typedef struct {
    GPtrArray *patterns;
    size_t size;
    VrMaskMatcher *matcher; /* NULL until it is needed */
} Tier;

struct VrMasks {
    GHashTable *forms; /* by secret */
    GArray *tiers;
    size_t size;
};

struct VrPreparedSecret {
    GBytes *key;
    Tier tier; /* its patterns own the forms */
};

typedef struct {
    VrMaskMatcher *matcher;
    uint32_t state;
} Scan;

struct VrMasker {
    VrMasks *masks; /* NULL if it is detached */
    size_t size;    /* theirs, when the scans were made */
    GArray *scans;
    GByteArray *held;
    uint64_t released; /* the stream position of held's first byte */
    GArray *spans;
};

static void tier_clear(void *data)
{
    Tier *tier = data;
    g_ptr_array_unref(tier->patterns);
    g_clear_pointer(&tier->matcher, vr_mask_matcher_unref);
}

VrMasks *vr_masks_new(void)
{
    VrMasks *masks = g_rc_box_new0(VrMasks);
    masks->forms = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                         (GDestroyNotify)g_ptr_array_unref);
    masks->tiers = g_array_new(FALSE, FALSE, sizeof(Tier));
    g_array_set_clear_func(masks->tiers, tier_clear);
    return masks;
}

static void masks_clear(void *data)
{
    VrMasks *masks = data;
    g_array_unref(masks->tiers);
    g_hash_table_unref(masks->forms);
}

void vr_masks_unref(VrMasks *masks)
{
    if (masks)
        g_rc_box_release_full(masks, masks_clear);
}

static void add_tier(VrMasks *masks, GPtrArray *forms, size_t size)
{
    Tier added = {g_ptr_array_new(), size};
    g_ptr_array_extend(added.patterns, forms, NULL, NULL);
    while (masks->tiers->len > 0) {
        const Tier *last = &g_array_index(masks->tiers, Tier, masks->tiers->len - 1);
        if (last->size > MAX(added.size * TIER_RATIO, SMALL_TIER_BYTES))
            break;
        g_ptr_array_extend(added.patterns, last->patterns, NULL, NULL);
        added.size += last->size;
        g_array_remove_index(masks->tiers, masks->tiers->len - 1);
    }
    g_array_append_val(masks->tiers, added);
}

/* One that has its matcher stays apart, among those of its size. */
static void insert_tier(VrMasks *masks, const Tier *built)
{
    Tier added = {g_ptr_array_new(), built->size, vr_mask_matcher_ref(built->matcher)};
    g_ptr_array_extend(added.patterns, built->patterns, NULL, NULL);
    guint place = 0;
    while (place < masks->tiers->len && g_array_index(masks->tiers, Tier, place).size >= added.size)
        place++;
    g_array_insert_val(masks->tiers, place, added);
}

static VrPreparedSecret *find_forms(const void *secret, size_t length)
{
    VrPreparedSecret *prepared = g_new(VrPreparedSecret, 1);
    *prepared = (VrPreparedSecret){vr_mask_copy(secret, length), {vr_mask_forms(secret, length)}};
    for (guint i = 0; i < prepared->tier.patterns->len; i++)
        prepared->tier.size += g_bytes_get_size(prepared->tier.patterns->pdata[i]);
    return prepared;
}

VrPreparedSecret *vr_secret_prepare(const void *secret, size_t length)
{
    VrPreparedSecret *prepared = find_forms(secret, length);
    if (prepared->tier.size > LARGE_TIER_BYTES)
        prepared->tier.matcher = vr_mask_matcher_new(prepared->tier.patterns);
    return prepared;
}

void vr_prepared_secret_free(VrPreparedSecret *prepared)
{
    if (!prepared)
        return;
    g_bytes_unref(prepared->key);
    tier_clear(&prepared->tier);
    g_free(prepared);
}

bool vr_masks_add_prepared(VrMasks *masks, const VrPreparedSecret *prepared, size_t most)
{
    const Tier *tier = &prepared->tier;
    if (g_hash_table_contains(masks->forms, prepared->key))
        return true;
    if (masks->size + tier->size > most)
        return false;
    if (tier->matcher)
        insert_tier(masks, tier);
    else if (tier->size > 0)
        add_tier(masks, tier->patterns, tier->size);
    masks->size += tier->size;
    g_hash_table_insert(masks->forms, g_bytes_ref(prepared->key), g_ptr_array_ref(tier->patterns));
    return true;
}

bool vr_masks_add(VrMasks *masks, const void *secret, size_t length, size_t most)
{
    if (length > most)
        return false;
    g_autoptr(GBytes) key = g_bytes_new_static(secret, length);
    if (length == 0 || g_hash_table_contains(masks->forms, key))
        return true;
    VrPreparedSecret *prepared = find_forms(secret, length);
    bool fits = vr_masks_add_prepared(masks, prepared, most);
    vr_prepared_secret_free(prepared);
    return fits;
}

size_t vr_masks_count(const VrMasks *masks)
{
    return g_hash_table_size(masks->forms);
}

static void scan_clear(void *data)
{
    vr_mask_matcher_unref(((Scan *)data)->matcher);
}

VrMasker *vr_masker_new(VrMasks *masks)
{
    VrMasker *masker = g_new0(VrMasker, 1);
    masker->masks = g_rc_box_acquire(masks);
    masker->scans = g_array_new(FALSE, FALSE, sizeof(Scan));
    g_array_set_clear_func(masker->scans, scan_clear);
    masker->held = g_byte_array_new();
    masker->spans = g_array_new(FALSE, FALSE, sizeof(VrSpan));
    return masker;
}

void vr_masker_free(VrMasker *masker)
{
    if (!masker)
        return;
    vr_masks_unref(masker->masks);
    g_array_unref(masker->scans);
    g_byte_array_unref(masker->held);
    g_array_unref(masker->spans);
    g_free(masker);
}

static int by_end(const void *a, const void *b)
{
    uint64_t first = ((const VrSpan *)a)->end, second = ((const VrSpan *)b)->end;
    return (first > second) - (first < second);
}

/* Notes the spans in @input, and returns how many of the latest bytes to hold back. */
static size_t scan(VrMasker *masker, const uint8_t *input, size_t length, uint64_t position)
{
    size_t hold = 0;
    for (guint i = 0; i < masker->scans->len; i++) {
        Scan *each = &g_array_index(masker->scans, Scan, i);
        g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(VrSpan));
        size_t unfinished = vr_mask_matcher_scan(each->matcher, &each->state, input, length, position, found);
        hold = MAX(hold, unfinished);
        if (found->len == 0)
            continue;
        g_array_sort(g_array_append_vals(found, masker->spans->data, masker->spans->len), by_end);
        g_array_set_size(masker->spans, 0);
        for (guint j = 0; j < found->len; j++)
            vr_spans_add(masker->spans, g_array_index(found, VrSpan, j));
    }
    return hold;
}

/* What is held is all that the old scans still had in mind, so new ones start from there. */
static void catch_up(VrMasker *masker)
{
    if (!masker->masks || masker->size == masker->masks->size)
        return;
    masker->size = masker->masks->size;
    g_array_set_size(masker->scans, 0);
    for (guint i = 0; i < masker->masks->tiers->len; i++) {
        Tier *tier = &g_array_index(masker->masks->tiers, Tier, i);
        if (!tier->matcher)
            tier->matcher = vr_mask_matcher_new(tier->patterns);
        Scan added = {vr_mask_matcher_ref(tier->matcher)};
        g_array_append_val(masker->scans, added);
    }
    scan(masker, masker->held->data, masker->held->len, masker->released);
}

VrMasker *vr_masker_new_detached(VrMasks *masks)
{
    VrMasker *masker = vr_masker_new(masks);
    catch_up(masker);
    g_clear_pointer(&masker->masks, vr_masks_unref);
    return masker;
}

static void show_plain(const VrMasker *masker, uint64_t from, uint64_t to, GByteArray *out)
{
    if (from < to)
        g_byte_array_append(out, masker->held->data + (from - masker->released), (guint)(to - from));
}

static void release(VrMasker *masker, size_t keep, GByteArray *out)
{
    uint64_t at = masker->released, safe = at + masker->held->len - keep;
    guint finished = 0;
    for (guint i = 0; i < masker->spans->len && g_array_index(masker->spans, VrSpan, i).start < safe; i++) {
        VrSpan *span = &g_array_index(masker->spans, VrSpan, i);
        show_plain(masker, at, span->start, out);
        if (!span->shown)
            g_byte_array_append(out, (const guint8 *)"****", 4);
        span->shown = true;
        at = span->end;
        finished += span->end <= safe;
    }
    show_plain(masker, at, safe, out);
    if (finished > 0)
        g_array_remove_range(masker->spans, 0, finished);
    if (safe > masker->released)
        g_byte_array_remove_range(masker->held, 0, (guint)(safe - masker->released));
    masker->released = safe;
}

bool vr_masker_is_empty(VrMasker *masker)
{
    catch_up(masker);
    return masker->scans->len == 0;
}

void vr_masker_feed(VrMasker *masker, const void *bytes, size_t length, GByteArray *out)
{
    if (vr_masker_is_empty(masker)) {
        g_byte_array_append(out, bytes, (guint)length);
        return;
    }
    size_t hold = scan(masker, bytes, length, masker->released + masker->held->len);
    g_byte_array_append(masker->held, bytes, (guint)length);
    release(masker, hold, out);
}

size_t vr_masker_held(const VrMasker *masker)
{
    return masker->held->len;
}

void vr_masker_finish(VrMasker *masker, GByteArray *out)
{
    catch_up(masker);
    release(masker, 0, out);
    for (guint i = 0; i < masker->scans->len; i++)
        g_array_index(masker->scans, Scan, i).state = 0;
}

char *vr_masker_scrub(VrMasker *masker, const char *text)
{
    GByteArray *masked = g_byte_array_new();
    vr_masker_feed(masker, text, strlen(text), masked);
    vr_masker_finish(masker, masked);
    return (char *)g_byte_array_free(g_byte_array_append(masked, (const guint8 *)"", 1), FALSE);
}

static void add_if_shown(GBytes *secret, const GPtrArray *forms, const char *text, size_t length,
                         GPtrArray *found)
{
    bool is_long = g_bytes_get_size(secret) > VR_MASK_MAX_WHOLE_BYTES;
    for (guint i = 0; i < forms->len; i++) {
        GBytes *form = forms->pdata[i];
        if (!memmem(text, length, g_bytes_get_data(form, NULL), g_bytes_get_size(form)))
            continue;
        g_ptr_array_add(found, g_bytes_ref(is_long ? form : secret));
        if (!is_long)
            return;
    }
}

GPtrArray *vr_masks_find_in(VrMasks *masks, const char *text)
{
    /* Only what a masker would hide is searched for each form, and that is seldom much. */
    g_autoptr(VrMasker) masker = vr_masker_new_detached(masks);
    scan(masker, (const uint8_t *)text, strlen(text), 0);
    g_autoptr(GString) hidden = g_string_new(NULL);
    for (guint i = 0; i < masker->spans->len; i++) {
        const VrSpan *span = &g_array_index(masker->spans, VrSpan, i);
        g_string_append_c(g_string_append_len(hidden, text + span->start, (gssize)(span->end - span->start)),
                          '\0');
    }
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, masks->forms);
    for (void *secret, *forms; hidden->len > 0 && g_hash_table_iter_next(&iter, &secret, &forms);)
        add_if_shown(secret, forms, hidden->str, hidden->len, found);
    return found;
}
