/* records.h: what a run needs in order to go on after a crash, under the rules of store.h. It may hold
 * secrets, so it is sealed, and kept only until the run ends. */
#pragma once

#include "varroa/store/store.h"

/* A NULL @record deletes. @key starts with a letter. */
void vr_records_put(VrStore *store, const char *run, const char *key, const json_t *record);
/* An object of them all, by key. */
json_t *vr_records_load(VrStore *store, const char *run, GError **error);

/* The journal is a list of pages, which are records too, numbered from 0. */
void vr_records_put_page(VrStore *store, const char *run, int64_t number, const json_t *page);
json_t *vr_records_page(VrStore *store, const char *run, int64_t number, GError **error);

/* What the run's journal and its report hold of the database. */
int64_t vr_records_bytes(VrStore *store, const char *run);
void vr_records_remove(VrStore *store, const char *run);
