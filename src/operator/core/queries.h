/* queries.h: calls that are answered by a long read of the store, which the loop does not wait for. */
#pragma once

#include "call.h"

/* Runs on a thread: it may use the store's reads, @data, and the text of the call's request. */
typedef json_t *(*VrCallQuery)(VrStore *store, void *data, GError **error);
/* Back on the loop, before the reply. */
typedef void (*VrCallAmendment)(VrCall *call, json_t *reply);

/* Replies with what @query gives, after @amend unless that is NULL. Each team's queries take turns with the
 * others'. Takes @data, which is freed with g_free(). Returns true. */
bool vr_call_query(VrCall *call, VrCallQuery query, VrCallAmendment amend, void *data);
