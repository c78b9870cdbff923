/* An Aho-Corasick automaton: one pass whatever the number of secrets, and its state says how many of
 * the latest bytes could still turn into one. A sieve lets it step over most text that holds none. */
#include <string.h>

#include "mask_private.h"

#define GRAM_BYTES 4
#define MAX_WINDOW_BYTES 32
#define SIEVE_BITS 15

typedef struct {
    uint32_t child, sibling, fallback;
    uint32_t match; /* length of the longest secret that ends here */
    uint32_t hold;  /* length of the longest unfinished secret that ends here */
    uint8_t byte;
} State;

struct VrMaskMatcher {
    GArray *states;
    uint32_t first[256];   /* the root's children */
    uint32_t *second[256]; /* theirs: most fallbacks lead here, and these have the most siblings */
    size_t window;         /* the length of the shortest secret, up to a limit */
    uint8_t sieve[(1 << SIEVE_BITS) / 8]; /* a bit for each run of GRAM_BYTES near the start of a secret */
};

static State *state_at(const VrMaskMatcher *matcher, uint32_t index)
{
    return &g_array_index(matcher->states, State, index);
}

static uint32_t child_of(const VrMaskMatcher *matcher, uint32_t parent, uint8_t byte)
{
    if (parent == 0)
        return matcher->first[byte];
    uint8_t last = state_at(matcher, parent)->byte;
    if (matcher->first[last] == parent)
        return matcher->second[last][byte];
    uint32_t child = state_at(matcher, parent)->child;
    while (child && state_at(matcher, child)->byte != byte)
        child = state_at(matcher, child)->sibling;
    return child;
}

static uint32_t next_state(const VrMaskMatcher *matcher, uint32_t state, uint8_t byte)
{
    uint32_t child;
    while (!(child = child_of(matcher, state, byte)) && state)
        state = state_at(matcher, state)->fallback;
    return child;
}

static uint32_t hash_of_gram(const void *bytes)
{
    uint32_t gram;
    memcpy(&gram, bytes, sizeof gram);
    return gram * 2654435761U >> (32 - SIEVE_BITS);
}

static void add_pattern(VrMaskMatcher *matcher, const char *bytes, size_t length)
{
    for (size_t i = 0; i + GRAM_BYTES <= matcher->window; i++)
        matcher->sieve[hash_of_gram(bytes + i) / 8] |= 1 << hash_of_gram(bytes + i) % 8;
    uint32_t state = 0;
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        uint32_t child = child_of(matcher, state, byte);
        state_at(matcher, state)->hold = (uint32_t)i;
        if (!child) {
            State added = {.sibling = state_at(matcher, state)->child, .byte = byte};
            child = state_at(matcher, state)->child = matcher->states->len;
            g_array_append_val(matcher->states, added);
        }
        if (i == 0 && !matcher->first[byte]) {
            matcher->first[byte] = child;
            matcher->second[byte] = g_new0(uint32_t, 256);
        } else if (i == 1) {
            matcher->second[(uint8_t)bytes[0]][byte] = child;
        }
        state = child;
    }
    state_at(matcher, state)->match = (uint32_t)length;
}

static void link_fallbacks(VrMaskMatcher *matcher)
{
    g_autofree uint32_t *order = g_new0(uint32_t, matcher->states->len);
    for (size_t next = 0, count = 1; next < count; next++) {
        const State *parent = state_at(matcher, order[next]);
        for (uint32_t index = parent->child; index; index = state_at(matcher, index)->sibling) {
            State *state = state_at(matcher, index);
            state->fallback = next == 0 ? 0 : next_state(matcher, parent->fallback, state->byte);
            state->match = state->match ?: state_at(matcher, state->fallback)->match;
            state->hold = state->hold ?: state_at(matcher, state->fallback)->hold;
            order[count++] = index;
        }
    }
}

VrMaskMatcher *vr_mask_matcher_new(const GPtrArray *patterns)
{
    VrMaskMatcher *matcher = g_atomic_rc_box_new0(VrMaskMatcher);
    matcher->states = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(State)), 1);
    matcher->window = MAX_WINDOW_BYTES;
    for (guint i = 0; i < patterns->len; i++)
        matcher->window = MIN(matcher->window, g_bytes_get_size(patterns->pdata[i]));
    for (guint i = 0; i < patterns->len; i++)
        add_pattern(matcher, g_bytes_get_data(patterns->pdata[i], NULL),
                    g_bytes_get_size(patterns->pdata[i]));
    link_fallbacks(matcher);
    return matcher;
}

VrMaskMatcher *vr_mask_matcher_ref(VrMaskMatcher *matcher)
{
    return g_atomic_rc_box_acquire(matcher);
}

static void matcher_clear(void *data)
{
    VrMaskMatcher *matcher = data;
    explicit_bzero(matcher->states->data, matcher->states->len * sizeof(State));
    explicit_bzero(matcher->sieve, sizeof matcher->sieve);
    g_array_unref(matcher->states);
    for (size_t i = 0; i < G_N_ELEMENTS(matcher->second); i++)
        g_free(matcher->second[i]);
}

void vr_mask_matcher_unref(VrMaskMatcher *matcher)
{
    g_atomic_rc_box_release_full(matcher, matcher_clear);
}

void vr_spans_add(GArray *spans, VrSpan span)
{
    while (spans->len > 0 && g_array_index(spans, VrSpan, spans->len - 1).end > span.start) {
        const VrSpan *last = &g_array_index(spans, VrSpan, spans->len - 1);
        span.start = MIN(span.start, last->start);
        span.shown |= last->shown;
        g_array_set_size(spans, spans->len - 1);
    }
    g_array_append_val(spans, span);
}

/* A secret that began anywhere in the next stride would cover the gram that ends the window. Returns the
 * start of the first stride that this does not rule out, which is before @length. */
static size_t skip_innocent(const VrMaskMatcher *matcher, const uint8_t *input, size_t at, size_t length)
{
    const size_t window = matcher->window, stride = window - GRAM_BYTES + 1;
    for (; window >= GRAM_BYTES && at + window <= length; at += stride) {
        uint32_t hash = hash_of_gram(input + at + stride - 1);
        if (matcher->sieve[hash / 8] >> hash % 8 & 1)
            break;
    }
    return at;
}

size_t vr_mask_matcher_scan(const VrMaskMatcher *matcher, uint32_t *current, const uint8_t *input,
                            size_t length, uint64_t position, GArray *spans)
{
    uint32_t state = *current;
    for (size_t i = 0, sift_from = 0; i < length; i++) {
        if (state == 0 && i >= sift_from) {
            i = skip_innocent(matcher, input, i, length);
            sift_from = matcher->window >= GRAM_BYTES ? i + matcher->window - GRAM_BYTES + 1 : length;
        }
        state = state ? next_state(matcher, state, input[i]) : matcher->first[input[i]];
        uint32_t match = state ? state_at(matcher, state)->match : 0;
        if (match)
            vr_spans_add(spans, (VrSpan){position + i + 1 - match, position + i + 1, false});
    }
    *current = state;
    return state_at(matcher, state)->hold;
}
