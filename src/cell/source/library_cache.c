/* The libraries that runs have lately loaded, ready to send. A run still asks the git server for the commit,
 * with its own login, and only then takes one from here. */
#include "module.h"
#include "varroa/base/text.h"

#define MAX_BYTES ((size_t)32 << 20)
#define MAX_ENTRIES 256

typedef struct {
    char *key, *commit;
    json_t *packed;
} Entry;

static void entry_free(void *data)
{
    g_autofree Entry *entry = data;
    g_free(entry->key);
    g_free(entry->commit);
    json_decref(entry->packed);
}

static GList *find(const VrCell *cell, const char *key)
{
    GList *link = cell->sources->libraries.head;
    while (link && !vr_str_equal(((const Entry *)link->data)->key, key))
        link = link->next;
    return link;
}

json_t *vr_library_cache_get(VrCell *cell, const char *key, const char *commit)
{
    GList *link = find(cell, key);
    const Entry *entry = link ? link->data : NULL;
    if (!entry || (commit && !vr_str_equal(commit, entry->commit)))
        return NULL;
    g_queue_unlink(&cell->sources->libraries, link);
    g_queue_push_head_link(&cell->sources->libraries, link);
    return entry->packed;
}

void vr_library_cache_put(VrCell *cell, const char *key, const char *commit, json_t *packed)
{
    GQueue *entries = &cell->sources->libraries;
    GList *old = find(cell, key);
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){g_strdup(key), g_strdup(commit), json_incref(packed)};
    if (old) {
        entry_free(old->data);
        g_queue_delete_link(entries, old);
    }
    g_queue_push_head(entries, entry);
    size_t bytes = 0;
    unsigned kept = 0;
    for (const GList *link = entries->head; link && kept < MAX_ENTRIES; link = link->next, kept++)
        if ((bytes += json_string_length(((const Entry *)link->data)->packed)) > MAX_BYTES)
            break;
    while (entries->length > kept)
        entry_free(g_queue_pop_tail(entries));
}

void vr_library_cache_clear(VrCell *cell)
{
    g_queue_clear_full(&cell->sources->libraries, entry_free);
}
