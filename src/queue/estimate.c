#include "varroa/queue/estimate.h"

/* An executor, or with no node, one of the builds that the cap allows. */
typedef struct {
    const VrNode *node;
    int64_t free_at;
} Slot;

struct VrForecast {
    GArray *executors;
    GArray *allowances; /* empty if the cap cannot bind */
};

VrForecast *vr_forecast_new(const GPtrArray *nodes, unsigned cap)
{
    VrForecast *forecast = g_new(VrForecast, 1);
    *forecast = (VrForecast){g_array_new(FALSE, TRUE, sizeof(Slot)), g_array_new(FALSE, TRUE, sizeof(Slot))};
    unsigned others = 0; /* builds that could run beside those on the executors */
    for (guint i = 0; i < nodes->len; i++) {
        Slot slot = {.node = nodes->pdata[i]};
        others += slot.node->busy + (slot.node->pool ? slot.node->pool->capacity : 0);
        for (unsigned left = slot.node->online && !slot.node->paused ? slot.node->executors : 0; left > 0;
             left--)
            g_array_append_val(forecast->executors, slot);
    }
    if (cap < forecast->executors->len + others)
        g_array_set_size(forecast->allowances, cap);
    return forecast;
}

void vr_forecast_free(VrForecast *forecast)
{
    g_array_unref(forecast->executors);
    g_array_unref(forecast->allowances);
    g_free(forecast);
}

int64_t vr_forecast_sum(int64_t a_ms, int64_t b_ms)
{
    return a_ms == VR_UNKNOWN_MS || b_ms == VR_UNKNOWN_MS ? VR_UNKNOWN_MS : a_ms + b_ms;
}

/* With more builds than slots, as after a limit is lowered, the ones that end last are what count. */
static void occupy(GArray *slots, const VrNode *node, int64_t left_ms)
{
    Slot *soonest = NULL;
    for (guint i = 0; i < slots->len; i++) {
        Slot *slot = &g_array_index(slots, Slot, i);
        if (slot->node == node && (!soonest || slot->free_at < soonest->free_at))
            soonest = slot;
    }
    if (soonest)
        soonest->free_at = MAX(soonest->free_at, left_ms);
}

void vr_forecast_add_running(VrForecast *forecast, const VrNode *node, int64_t left_ms)
{
    occupy(forecast->executors, node, left_ms);
    occupy(forecast->allowances, NULL, left_ms);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

void vr_forecast_add_cloud(VrForecast *forecast, const VrNode *seat, GArray *running, unsigned rivals)
{
    int capacity = (int)seat->pool->capacity, share = MAX(capacity / (int)(rivals + 1), 1);
    g_array_sort(running, compare_times);
    for (int place = 0; place < share && seat->online && !seat->paused; place++) {
        int ends_after = (int)running->len - capacity + place;
        Slot slot = {seat, ends_after < 0 ? 0 : g_array_index(running, int64_t, ends_after)};
        g_array_append_val(forecast->executors, slot);
    }
}

static Slot *soonest_for(GArray *slots, const VrDemand *demand)
{
    Slot *soonest = NULL;
    for (guint i = 0; i < slots->len; i++) {
        Slot *slot = &g_array_index(slots, Slot, i);
        if ((!soonest || slot->free_at < soonest->free_at) &&
            (!slot->node || vr_node_suits(slot->node, demand)))
            soonest = slot;
    }
    return soonest;
}

int64_t vr_forecast_add_waiting(VrForecast *forecast, const VrDemand *demand, int64_t duration_ms)
{
    Slot *executor = soonest_for(forecast->executors, demand);
    Slot *allowance = soonest_for(forecast->allowances, demand);
    int64_t start = executor ? MAX(executor->free_at, allowance ? allowance->free_at : 0) : VR_UNKNOWN_MS;
    if (start == VR_UNKNOWN_MS)
        return start;
    executor->free_at = vr_forecast_sum(start, duration_ms);
    if (allowance)
        allowance->free_at = executor->free_at;
    return start;
}
