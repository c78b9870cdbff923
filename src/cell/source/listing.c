/* Listing a repository's refs for the operator. */
#include "module.h"
#include "varroa/base/file.h"
#include "varroa/base/workers.h"
#include "varroa/checkout/checkout.h"

/* The worker's thread touches only the fields below the blank line, until it is done. */
typedef struct {
    VrCell *cell;
    char *id;
    bool working;
    VrFetch *post;

    atomic_bool cancelled;
    json_t *entry, *policy, *answer;
    char *team_directory, *scratch;
} Listing;

void vr_cell_listing_free(void *data)
{
    Listing *listing = data;
    listing->cancelled = true;
    if (listing->working)
        return;
    vr_fetch_cancel(listing->post);
    json_decref(listing->entry);
    json_decref(listing->policy);
    json_decref(listing->answer);
    g_free(listing->team_directory);
    g_free(listing->scratch);
    g_free(listing->id);
    g_free(listing);
}

static void work(void *data)
{
    Listing *listing = data;
    g_autoptr(GError) error = NULL;
    if (g_mkdtemp(listing->scratch) || vr_fail_errno(&error, "cannot make %s", listing->scratch))
        listing->answer =
            vr_checkout_list(&(VrCheckout){.repositories = json_object_get(listing->entry, "repositories"),
                                           .login = json_object_get(listing->entry, "repoLogin"),
                                           .policy = listing->policy,
                                           .team_directory = listing->team_directory,
                                           .scratch_directory = listing->scratch,
                                           .cancelled = &listing->cancelled},
                             &error);
    vr_directory_remove(listing->scratch);
    if (error)
        vr_json_put_str(listing->answer = json_object(), "error", error->message);
}

static void on_posted(void *data, const VrResponse *response)
{
    ((Listing *)data)->post = NULL;
}

static void on_worked(void *data)
{
    Listing *listing = data;
    g_autofree char *path = g_strconcat("/api/v1/roles/cell/listings/", listing->id, NULL);
    listing->working = false;
    if (listing->cancelled)
        vr_cell_listing_free(listing);
    else
        listing->post = vr_api_post(listing->cell->api, path, listing->answer, on_posted, listing);
}

void vr_cell_listing_update(VrCell *cell, const char *id, const json_t *entry)
{
    g_hash_table_remove(cell->sources->listings, id);
    if (!entry)
        return;
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){.cell = cell,
                         .id = g_strdup(id),
                         .working = true,
                         .entry = json_deep_copy(entry),
                         .policy = json_deep_copy(json_object_get(vr_cell_config(cell), "destinations")),
                         .team_directory =
                             g_build_filename(cell->directory, "teams", vr_json_text(entry, "teamUid"), NULL),
                         .scratch = g_build_filename(cell->scratch, "listing-XXXXXX", NULL)};
    g_hash_table_insert(cell->sources->listings, listing->id, listing);
    vr_work_submit(cell->loop, &(VrWorkClaim){"listing", vr_json_text(entry, "teamUid")}, work, on_worked,
                   listing);
}
