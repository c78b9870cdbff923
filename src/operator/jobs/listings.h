/* listings.h: asking a team's cell, which is where git runs, for a repository's branches and tags. */
#pragma once

#include "operator/core/core.h"
#include "operator/fleet/fleet.h"

typedef struct VrRefListing VrRefListing;

/* Called once, from the loop, and the listing is gone afterwards. @found is vr_checkout_list()'s answer,
 * with its "url" and "askedAt", the wall time before which it was not read. For a repository whose "ref" is a
 * pattern, it has the "matches" among its "refs".
 * With an @error, @tenant and @pipeline may be gone, and NULL. Staged changes are committed after it. */
typedef void (*VrRefListingCallback)(void *data, VrTenant *tenant, const json_t *pipeline, json_t *found,
                                     const GError *error);

/* For the source of @pipeline. */
VrRefListing *vr_ref_listing_start(VrOperator *op, const VrTenant *tenant, const json_t *pipeline,
                                   VrRefListingCallback callback, void *data, GError **error);
/* For another @repository of its builds: {"url", "credentialRef"?}. */
VrRefListing *vr_ref_listing_start_for(VrOperator *op, const VrTenant *tenant, const json_t *pipeline,
                                       const json_t *repository, VrRefListingCallback callback, void *data,
                                       GError **error);
/* Gives up after @ms, instead of the usual time. */
void vr_ref_listing_limit(VrRefListing *listing, int64_t ms);
/* No callback fires afterwards. */
void vr_ref_listing_cancel(void *listing);

bool vr_handle_cell_listing(VrCall *call, GError **error);
