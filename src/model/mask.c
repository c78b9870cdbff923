/* An Aho-Corasick automaton: one pass whatever the number of secrets, and its state says how many of
 * the latest bytes could still turn into one. A sieve lets it step over most text that holds none. */
#include "varroa/model/mask.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MIN_PART_BYTES 6
#define MAX_ENCODED_BYTES 8192
#define GRAM_BYTES 4
#define MAX_WINDOW_BYTES 32
#define SIEVE_BITS 15

typedef struct {
    uint32_t child, sibling, fallback;
    uint32_t match; /* length of the longest secret that ends here */
    uint32_t hold;  /* length of the longest unfinished secret that ends here */
    uint8_t byte;
} State;

typedef struct {
    uint64_t start, end;
    bool shown; /* its stars are already out */
} Span;

struct VrMasker {
    GArray *states;
    uint32_t first[256]; /* the root's children */
    uint32_t current;
    size_t window;                        /* the length of the shortest secret, up to a limit */
    uint8_t sieve[(1 << SIEVE_BITS) / 8]; /* a bit for each run of GRAM_BYTES near the start of a secret */
    GByteArray *held;
    uint64_t released; /* the stream position of held's first byte */
    GArray *spans;
};

static State *state_at(const VrMasker *masker, uint32_t index)
{
    return &g_array_index(masker->states, State, index);
}

static uint32_t child_of(const VrMasker *masker, uint32_t parent, uint8_t byte)
{
    if (parent == 0)
        return masker->first[byte];
    uint32_t child = state_at(masker, parent)->child;
    while (child && state_at(masker, child)->byte != byte)
        child = state_at(masker, child)->sibling;
    return child;
}

static uint32_t next_state(const VrMasker *masker, uint32_t state, uint8_t byte)
{
    uint32_t child;
    while (!(child = child_of(masker, state, byte)) && state)
        state = state_at(masker, state)->fallback;
    return child;
}

static uint32_t hash_of_gram(const void *bytes)
{
    uint32_t gram;
    memcpy(&gram, bytes, sizeof gram);
    return gram * 2654435761U >> (32 - SIEVE_BITS);
}

static void add_pattern(VrMasker *masker, const char *bytes, size_t length)
{
    masker->window = MIN(masker->window, length);
    for (size_t i = 0; i + GRAM_BYTES <= masker->window; i++)
        masker->sieve[hash_of_gram(bytes + i) / 8] |= 1 << hash_of_gram(bytes + i) % 8;
    uint32_t state = 0;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        uint32_t child = child_of(masker, state, byte);
        state_at(masker, state)->hold = (uint32_t)i;
        if (!child) {
            State added = {.sibling = state_at(masker, state)->child, .byte = byte};
            child = state_at(masker, state)->child = masker->states->len;
            g_array_append_val(masker->states, added);
        }
        if (state == 0)
            masker->first[byte] = child;
        state = child;
    }
    state_at(masker, state)->match = (uint32_t)length;
}

static void add_trimmed(VrMasker *masker, const char *start, const char *end, size_t least)
{
    while (start < end && g_ascii_isspace(*start))
        start++;
    while (start < end && g_ascii_isspace(end[-1]))
        end--;
    if ((size_t)(end - start) >= least)
        add_pattern(masker, start, (size_t)(end - start));
}

/* As base64(1) and openssl print it: on one line, or wrapped at 76 or 64 columns. */
static void add_base64_lines(VrMasker *masker, const char *bytes, size_t length)
{
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes, length);
    const size_t total = strlen(encoded), widths[] = {total, 76, 64};
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
        for (size_t at = 0; at < total; at += widths[i])
            add_trimmed(masker, encoded + at, encoded + MIN(at + widths[i], total), MIN_PART_BYTES);
    }
}

static void add_base64(VrMasker *masker, const char *bytes, size_t length)
{
    g_autoptr(GString) echoed = g_string_append_c(g_string_new_len(bytes, (gssize)length), '\n');
    add_base64_lines(masker, bytes, length);
    add_base64_lines(masker, echoed->str, echoed->len);
    /* Inside longer base64, it may start at any of three alignments. Only whole groups are certain. */
    for (size_t skip = 0; skip < 3 && length >= skip + MIN_PART_BYTES; skip++) {
        g_autofree char *part = g_base64_encode((const guchar *)bytes + skip, (length - skip) / 3 * 3);
        add_pattern(masker, part, strlen(part));
    }
}

/* As "set -x" shows it: bash's and BusyBox's ways with a quote, and bash's $'...' in the C locale. */
static void add_traced(VrMasker *masker, const char *bytes, size_t length)
{
    static const char *const quotes[] = {"'\\''", "'\"'\"'", "\\'"};
    for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++) {
        bool escapes = quotes[i][0] == '\\';
        g_autoptr(GString) traced = g_string_new(NULL);
        for (const char *at = bytes; at < bytes + length; at++) {
            if (*at == '\'')
                g_string_append(traced, quotes[i]);
            else if (escapes && (guchar)*at >= 0x80)
                g_string_append_printf(traced, "\\%03o", (guchar)*at);
            else
                g_string_append_len(g_string_append(traced, escapes && *at == '\\' ? "\\" : ""), at, 1);
        }
        add_trimmed(masker, traced->str, traced->str + traced->len, 1);
    }
}

static void add_secret(VrMasker *masker, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    add_trimmed(masker, bytes, end, 1);
    for (const char *line = bytes, *stop; line < end; line = stop + 1) {
        stop = memchr(line, '\n', (size_t)(end - line)) ?: end;
        add_trimmed(masker, line, stop, MIN_PART_BYTES);
    }
    if (length >= MIN_PART_BYTES && length <= MAX_ENCODED_BYTES)
        add_base64(masker, bytes, length);
    if (length <= MAX_ENCODED_BYTES)
        add_traced(masker, bytes, length);
}

static void link_fallbacks(VrMasker *masker)
{
    g_autofree uint32_t *order = g_new0(uint32_t, masker->states->len);
    for (size_t next = 0, count = 1; next < count; next++) {
        const State *parent = state_at(masker, order[next]);
        for (uint32_t index = parent->child; index; index = state_at(masker, index)->sibling) {
            State *state = state_at(masker, index);
            state->fallback = next == 0 ? 0 : next_state(masker, parent->fallback, state->byte);
            state->match = state->match ?: state_at(masker, state->fallback)->match;
            state->hold = state->hold ?: state_at(masker, state->fallback)->hold;
            order[count++] = index;
        }
    }
}

VrMasker *vr_masker_new(const GPtrArray *secrets)
{
    VrMasker *masker = g_new0(VrMasker, 1);
    masker->states = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(State)), 1);
    masker->window = MAX_WINDOW_BYTES;
    masker->held = g_byte_array_new();
    masker->spans = g_array_new(FALSE, FALSE, sizeof(Span));
    for (guint i = 0; i < secrets->len; i++) {
        if (g_bytes_get_size(secrets->pdata[i]) > 0)
            add_secret(masker, g_bytes_get_data(secrets->pdata[i], NULL),
                       g_bytes_get_size(secrets->pdata[i]));
    }
    link_fallbacks(masker);
    return masker;
}

void vr_masker_free(VrMasker *masker)
{
    if (!masker)
        return;
    explicit_bzero(masker->states->data, masker->states->len * sizeof(State));
    explicit_bzero(masker->sieve, sizeof masker->sieve);
    g_array_unref(masker->states);
    g_byte_array_unref(masker->held);
    g_array_unref(masker->spans);
    g_free(masker);
}

/* Overlapping secrets become one span, so that no part of either shows. */
static void add_span(GArray *spans, Span span)
{
    while (spans->len > 0 && g_array_index(spans, Span, spans->len - 1).end > span.start) {
        const Span *last = &g_array_index(spans, Span, spans->len - 1);
        span.start = MIN(span.start, last->start);
        span.shown |= last->shown;
        g_array_set_size(spans, spans->len - 1);
    }
    g_array_append_val(spans, span);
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
    for (guint i = 0; i < masker->spans->len && g_array_index(masker->spans, Span, i).start < safe; i++) {
        Span *span = &g_array_index(masker->spans, Span, i);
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

/* A secret that began anywhere in the next stride would cover the gram that ends the window. Returns the
 * start of the first stride that this does not rule out, which is before @length. */
static size_t skip_innocent(const VrMasker *masker, const uint8_t *input, size_t at, size_t length)
{
    const size_t window = masker->window, stride = window - GRAM_BYTES + 1;
    for (; window >= GRAM_BYTES && at + window <= length; at += stride) {
        uint32_t hash = hash_of_gram(input + at + stride - 1);
        if (masker->sieve[hash / 8] >> hash % 8 & 1)
            break;
    }
    return at;
}

void vr_masker_feed(VrMasker *masker, const void *bytes, size_t length, GByteArray *out)
{
    if (masker->states->len == 1) {
        g_byte_array_append(out, bytes, (guint)length);
        return;
    }
    const uint8_t *input = bytes;
    uint64_t position = masker->released + masker->held->len;
    uint32_t state = masker->current;
    for (size_t i = 0, sift_from = 0; i < length; i++) {
        if (state == 0 && i >= sift_from) {
            i = skip_innocent(masker, input, i, length);
            sift_from = masker->window >= GRAM_BYTES ? i + masker->window - GRAM_BYTES + 1 : length;
        }
        state = state ? next_state(masker, state, input[i]) : masker->first[input[i]];
        uint32_t match = state ? state_at(masker, state)->match : 0;
        if (match)
            add_span(masker->spans, (Span){position + i + 1 - match, position + i + 1, false});
    }
    masker->current = state;
    g_byte_array_append(masker->held, input, (guint)length);
    release(masker, state_at(masker, state)->hold, out);
}

size_t vr_masker_held(const VrMasker *masker)
{
    return masker->held->len;
}

void vr_masker_finish(VrMasker *masker, GByteArray *out)
{
    release(masker, 0, out);
    masker->current = 0;
}

char *vr_masker_scrub(VrMasker *masker, const char *text)
{
    GByteArray *masked = g_byte_array_new();
    vr_masker_feed(masker, text, strlen(text), masked);
    vr_masker_finish(masker, masked);
    return (char *)g_byte_array_free(g_byte_array_append(masked, (const guint8 *)"", 1), FALSE);
}
