#include "prefetch.h"

#include "jobs_private.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/model/clone_options.h"

#define MAX_PER_TEAM 4 /* each has one of the workers that the team's checkouts need */

typedef struct {
    VrOperator *op;
    const VrTenant *tenant;
    char *url;
    VrCellQuery *query;
    json_t *next; /* the source, with its ref, that is to be fetched after this one; or NULL */
} Prefetch;

static void drop(Prefetch *prefetch)
{
    VrJobs *jobs = prefetch->op->jobs;
    jobs->prefetches = g_list_remove(jobs->prefetches, prefetch);
    vr_cell_query_cancel(prefetch->query);
    json_decref(prefetch->next);
    g_free(prefetch->url);
    g_free(prefetch);
}

/* The login is read only now, so that a Secret which has changed meanwhile counts. */
static void start_next(void *data, json_t *answer)
{
    Prefetch *prefetch = data;
    const VrTenant *tenant = prefetch->tenant;
    json_auto_t *source = g_steal_pointer(&prefetch->next);
    json_t *entry = source && tenant->home.view.online
                        ? vr_credentials_for_clone(prefetch->op, tenant, NULL, source, NULL)
                        : NULL;
    prefetch->query = NULL;
    if (!entry) {
        drop(prefetch);
        return;
    }
    vr_clone_options_transfer(source, json_array_get(json_object_get(entry, "repositories"), 0));
    vr_json_put_str(entry, "teamUid", tenant->uid);
    vr_json_put(entry, "refresh", json_true());
    int64_t minutes = vr_json_int(source, "timeoutMinutes") ?: VR_CLONE_DEFAULT_MINUTES;
    prefetch->query = vr_cell_query_start(vr_cell_state(prefetch->op, tenant->home.cell), "listing/", entry,
                                          minutes * VR_MINUTE, start_next, prefetch);
}

void vr_prefetch(VrOperator *op, const VrTenant *tenant, const json_t *source, const char *ref)
{
    const char *url = vr_json_text(source, "url");
    Prefetch *prefetch = NULL;
    unsigned count = 0;
    for (const GList *entry = op->jobs->prefetches; entry; entry = entry->next) {
        Prefetch *each = entry->data;
        count += each->tenant == tenant;
        if (each->tenant == tenant && vr_str_equal(each->url, url))
            prefetch = each;
    }
    if (!prefetch && count >= MAX_PER_TEAM)
        return;
    if (!prefetch) {
        prefetch = g_new(Prefetch, 1);
        *prefetch = (Prefetch){op, tenant, g_strdup(url)};
        op->jobs->prefetches = g_list_prepend(op->jobs->prefetches, prefetch);
    }
    json_decref(prefetch->next);
    prefetch->next = json_deep_copy(source);
    vr_json_put_str(prefetch->next, "ref", ref);
    if (!prefetch->query)
        start_next(prefetch, NULL);
}

void vr_prefetches_cancel(VrOperator *op, const VrTenant *tenant)
{
    g_autoptr(GList) all = g_list_copy(op->jobs->prefetches);
    for (const GList *entry = all; entry; entry = entry->next) {
        if (!tenant || ((Prefetch *)entry->data)->tenant == tenant)
            drop(entry->data);
    }
}
