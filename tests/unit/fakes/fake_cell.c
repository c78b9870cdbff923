#include "fake_cell.h"

#include "fake_clock.h"

typedef struct {
    VrCell cell;       /* first */
    VrLoop *idle_loop; /* the API's, which never runs */
    const VrCellModule *const *modules;
    size_t count;
} FakeCell;

VrCell *fake_cell_new(const VrCellModule *const *modules)
{
    static const VrFeedHandlers no_handlers = {0};
    fake_clock_start();
    g_autoptr(VrEndpoint) nowhere = vr_endpoint_new_local("varroa-unit-test");
    FakeCell *fake = g_new(FakeCell, 1);
    *fake = (FakeCell){.idle_loop = vr_loop_new("idle"), .modules = modules};
    VrCell *cell = &fake->cell;
    *cell = (VrCell){.loop = vr_loop_new("test"),
                     .api = vr_api_new(fake->idle_loop, nowhere, NULL),
                     .directory = g_strdup("/nonexistent")};
    cell->feed = vr_feed_new(cell->api, "cell", NULL, NULL, &no_handlers, NULL);
    for (; modules[fake->count]; fake->count++)
        modules[fake->count]->open(cell);
    return cell;
}

void fake_cell_free(VrCell *cell)
{
    FakeCell *fake = (FakeCell *)cell;
    for (size_t i = fake->count; i-- > 0;) {
        if (fake->modules[i]->stop)
            fake->modules[i]->stop(cell);
    }
    for (size_t i = fake->count; i-- > 0;)
        fake->modules[i]->close(cell);
    vr_feed_free(cell->feed);
    vr_api_free(cell->api);
    vr_loop_free(cell->loop);
    vr_loop_free(fake->idle_loop);
    g_free(cell->directory);
    g_free(fake);
}

void fake_cell_feed(VrCell *cell, const char *prefix, const char *id, json_t *entry)
{
    const FakeCell *fake = (FakeCell *)cell;
    for (size_t i = 0; i < fake->count; i++) {
        for (const VrFeedRoute *route = fake->modules[i]->routes; route && route->prefix; route++) {
            if (g_str_equal(route->prefix, prefix))
                route->update(cell, id, entry);
        }
    }
    json_decref(entry);
    fake_clock_advance(cell->loop, 0);
}
