/* cell_query.h: asking a cell a question, with a deadline. The question is an entry in the cell's feed for as
 * long as it is open, and the cell posts its answer to a route that calls vr_cell_query_answer(). */
#pragma once

#include "cells.h"
#include "operator/core/core.h"

typedef struct VrCellQuery VrCellQuery;

/* Called once, from the loop, when the query is gone already. @answer is borrowed, and NULL at the deadline.
 */
typedef void (*VrCellQueryCallback)(void *data, json_t *answer);

/* Steals @question. The static @prefix of its key, such as "check/", tells the cell what kind it is. */
VrCellQuery *vr_cell_query_start(VrCellState *cell, const char *prefix, json_t *question, int64_t deadline_ms,
                                 VrCellQueryCallback callback, void *data);
/* Gives up @ms from now instead. */
void vr_cell_query_limit(VrCellQuery *query, int64_t ms);
/* No callback fires afterwards. Accepts NULL. */
void vr_cell_query_cancel(VrCellQuery *query);

/* Handles a cell's @call, whose path names the query. An answer that is late, or another cell's, is dropped.
 */
bool vr_cell_query_answer(VrCall *call, const char *prefix, GError **error);
