#include "module.h"
#include "varroa/base/clock.h"

static void open_sources(VrCell *cell)
{
    cell->sources = g_new(VrCellSources, 1);
    *cell->sources = (VrCellSources){
        .listings = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, vr_cell_listing_free),
        .prune = vr_timer_new(cell->loop, vr_sources_prune, cell)};
    vr_timer_start(cell->sources->prune, VR_SECOND);
}

static void close_sources(VrCell *cell)
{
    g_hash_table_unref(cell->sources->listings);
    vr_timer_free(cell->sources->prune);
    vr_library_cache_clear(cell);
    g_free(cell->sources);
}

static const VrFeedRoute routes[] = {
    {"listing/", vr_cell_listing_update},
    {NULL},
};

const VrCellModule vr_cell_sources_module = {
    .open = open_sources,
    .routes = routes,
    .close = close_sources,
};
