/* After a restart every agent dials at once. Let through together, they would swamp a Jenkins controller, and
 * each would hold descriptors for as long as the slowest. */
#include "door_private.h"
#include "varroa/base/clock.h"

#define TURNS_PER_CELL 64
#define WAIT_MS (10 * VR_SECOND)

/* Exists while it has a turn. */
typedef struct {
    VrDoor *door;
    char *cell;
    unsigned admitted;
    GQueue waiting;
} Line;

struct VrTurn {
    Line *line;
    GList link; /* its data is NULL once the turn is admitted */
    VrTimer *timer;
    VrTurnCallback callback;
    void *data;
};

static void announce(void *data)
{
    const VrTurn *turn = data;
    turn->callback(turn->data, !turn->link.data);
}

static void admit_next(Line *line)
{
    if (line->admitted == TURNS_PER_CELL || line->waiting.length == 0)
        return;
    VrTurn *turn = g_steal_pointer(&g_queue_pop_head_link(&line->waiting)->data);
    line->admitted++;
    vr_timer_start(turn->timer, 0);
}

VrTurn *vr_turn_new(VrDoor *door, const char *cell, VrTurnCallback callback, void *data)
{
    Line *line = g_hash_table_lookup(door->lines, cell);
    if (!line) {
        line = g_new(Line, 1);
        *line = (Line){.door = door, .cell = g_strdup(cell)};
        g_hash_table_insert(door->lines, line->cell, line);
    }
    VrTurn *turn = g_new(VrTurn, 1);
    *turn = (VrTurn){line, {.data = turn}, vr_timer_new(door->loop, announce, turn), callback, data};
    g_queue_push_tail_link(&line->waiting, &turn->link);
    vr_timer_start(turn->timer, WAIT_MS);
    admit_next(line);
    return turn;
}

void vr_turn_free(VrTurn *turn)
{
    if (!turn)
        return;
    Line *line = turn->line;
    if (turn->link.data)
        g_queue_unlink(&line->waiting, &turn->link);
    else
        line->admitted--;
    vr_timer_free(turn->timer);
    g_free(turn);
    admit_next(line);
    if (line->admitted == 0)
        g_hash_table_remove(line->door->lines, line->cell);
}
