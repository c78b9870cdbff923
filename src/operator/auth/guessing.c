#include "guessing.h"

#include "varroa/base/clock.h"

#define FIRST_GAP_MS 125
#define FORGET_MS (15 * VR_MINUTE)
#define MAX_REMEMBERED 50000

typedef struct {
    char *key;
    unsigned tries;
    int64_t last_turn;
    GList link; /* in the order of use */
} Guesser;

struct VrGuessing {
    GHashTable *guessers;
    GQueue by_use;
    GHashTable *checks; /* how many, by source */
};

static void guesser_free(void *data)
{
    Guesser *guesser = data;
    g_free(guesser->key);
    g_free(guesser);
}

VrGuessing *vr_guessing_new(void)
{
    VrGuessing *guessing = g_rc_box_new0(VrGuessing);
    guessing->guessers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, guesser_free);
    guessing->checks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return guessing;
}

VrGuessing *vr_guessing_ref(VrGuessing *guessing)
{
    return g_rc_box_acquire(guessing);
}

static void guessing_clear(void *data)
{
    VrGuessing *guessing = data;
    g_hash_table_unref(guessing->guessers);
    g_hash_table_unref(guessing->checks);
}

void vr_guessing_unref(VrGuessing *guessing)
{
    g_rc_box_release_full(guessing, guessing_clear);
}

static void forget(VrGuessing *guessing, Guesser *guesser)
{
    g_queue_unlink(&guessing->by_use, &guesser->link);
    g_hash_table_remove(guessing->guessers, guesser->key);
}

static void forget_the_old(VrGuessing *guessing, int64_t now)
{
    for (Guesser *oldest; (oldest = g_queue_peek_head(&guessing->by_use));) {
        if (guessing->by_use.length < MAX_REMEMBERED && oldest->last_turn + FORGET_MS > now)
            return;
        forget(guessing, oldest);
    }
}

int64_t vr_guessing_take_turn(VrGuessing *guessing, const char *source, const char *name, int64_t now)
{
    forget_the_old(guessing, now);
    g_autofree char *key = g_strconcat(source, " ", name, NULL);
    Guesser *guesser = g_hash_table_lookup(guessing->guessers, key);
    if (guesser) {
        g_queue_unlink(&guessing->by_use, &guesser->link);
    } else {
        guesser = g_new(Guesser, 1);
        *guesser = (Guesser){.key = g_steal_pointer(&key), .last_turn = now, .link = {.data = guesser}};
        g_hash_table_insert(guessing->guessers, guesser->key, guesser);
    }
    g_queue_push_tail_link(&guessing->by_use, &guesser->link);

    int64_t gap =
        guesser->tries < VR_FREE_GUESSES ? 0 : FIRST_GAP_MS << MIN(guesser->tries - VR_FREE_GUESSES, 10);
    int64_t turn = MAX(now, guesser->last_turn + MIN(gap, VR_LONGEST_GUESS_GAP_MS));
    if (turn - now <= VR_LONGEST_GUESS_WAIT_MS) {
        guesser->last_turn = turn;
        guesser->tries++;
    }
    return turn - now;
}

void vr_guessing_forgive(VrGuessing *guessing, const char *source, const char *name)
{
    g_autofree char *key = g_strconcat(source, " ", name, NULL);
    Guesser *guesser = g_hash_table_lookup(guessing->guessers, key);
    if (guesser)
        forget(guessing, guesser);
}

bool vr_guessing_begin_check(VrGuessing *guessing, const char *source)
{
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(guessing->checks, source));
    if (count < VR_CHECKS_PER_SOURCE)
        g_hash_table_insert(guessing->checks, g_strdup(source), GUINT_TO_POINTER(count + 1));
    return count < VR_CHECKS_PER_SOURCE;
}

void vr_guessing_end_check(VrGuessing *guessing, const char *source)
{
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(guessing->checks, source));
    if (count > 1)
        g_hash_table_insert(guessing->checks, g_strdup(source), GUINT_TO_POINTER(count - 1));
    else
        g_hash_table_remove(guessing->checks, source);
}
