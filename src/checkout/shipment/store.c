/* What goes into a node's store, and what leaves it. */
#include <string.h>

#include "shipment_private.h"
#include "varroa/base/file.h"
#include "varroa/base/text.h"

/* Other branches' builds may need what this one does not, so as much again stays, and this much at least. */
#define SPARE_BYTES (INT64_C(256) << 20)
#define SPARE_FILES 512

bool vr_plan_use(VrPlan *plan, const char *name, int64_t size)
{
    const VrNodeFile *there = g_hash_table_lookup(plan->inventory->store, name);
    /* An earlier part has seen to it. */
    if (!g_hash_table_add(plan->used, g_strdup(name)))
        return true;
    plan->used_bytes += size;
    /* A build's chmod in .git reaches the store, through the hard links. */
    return !plan->shipment->distrusts && there && S_ISREG(there->mode) && there->mode & S_IRUSR &&
           there->size == size && there->mtime == VR_PARCEL_TIME;
}

void vr_plan_send(VrPlan *plan, const char *name, const char *path, int64_t offset, int64_t size)
{
    g_autofree char *member = g_strconcat("store/", name, NULL);
    vr_parcel_add_file(plan->shipment->parcel, member, path, offset, size);
    g_ptr_array_add(plan->shipment->arriving, g_strdup(name));
}

static int newest_first(const void *a, const void *b, void *store)
{
    const VrNodeFile *first = g_hash_table_lookup(store, *(char *const *)a);
    const VrNodeFile *second = g_hash_table_lookup(store, *(char *const *)b);
    return (second->ctime > first->ctime) - (second->ctime < first->ctime);
}

void vr_plan_settle_store(VrPlan *plan)
{
    GHashTable *store = plan->inventory->store;
    g_autoptr(GPtrArray) spare = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, store);
    for (void *name, *file; g_hash_table_iter_next(&all, &name, &file);) {
        if (S_ISREG(((VrNodeFile *)file)->mode) && vr_path_is_contained(name) &&
            !g_hash_table_contains(plan->used, name))
            g_ptr_array_add(spare, name);
    }
    g_ptr_array_sort_with_data(spare, newest_first, store);
    int64_t room = MAX(plan->used_bytes, SPARE_BYTES);
    for (guint i = 0; i < spare->len; i++) {
        int64_t size = ((const VrNodeFile *)g_hash_table_lookup(store, spare->pdata[i]))->size;
        if (size < 0 || size > room || i >= g_hash_table_size(plan->used) + SPARE_FILES)
            g_ptr_array_add(plan->shipment->dropped, g_strdup(spare->pdata[i]));
        else
            room -= size;
    }
    g_ptr_array_sort(plan->shipment->arriving, vr_compare_strings);
}
