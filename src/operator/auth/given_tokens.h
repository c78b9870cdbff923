/* given_tokens.h: the tokens that the admin keeps in --token-dir, as a mounted Secret has them.
 *
 * A file named admin, door, probe, webhook or cell.NAME holds the token of that role. A token is valid for as
 * long as its file holds it, and each cell that has one has a Cell. */
#pragma once

#include "operator/core/core.h"

/* Reads the directory, if there is one, and stages the missing Cells. On failure nothing has changed. */
bool vr_given_tokens_sync(VrOperator *op, GError **error);
/* The same, logging each new fault once. */
void vr_given_tokens_tick(VrOperator *op);
