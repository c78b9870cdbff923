#include "support.h"
#include "varroa/queue/estimate.h"

static VrNode two_executors = {.name = "a-box",
                               .labels = (char *[]){"varroa-tenant-a", "a-x", NULL},
                               .online = true,
                               .executors = 2,
                               .busy = 2};

static int64_t start_of(VrForecast *forecast, const char *team, const char *label, int64_t duration_ms)
{
    g_autoptr(VrLabelExpr) expr = vr_label_expr_parse(label, NULL);
    return vr_forecast_add_waiting(forecast, &(VrDemand){team, label, expr}, duration_ms);
}

static VrForecast *busy_for(int64_t first_ms, int64_t second_ms, unsigned cap)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_ptr_array_add(nodes, &two_executors);
    VrForecast *forecast = vr_forecast_new(nodes, cap);
    vr_forecast_add_running(forecast, &two_executors, first_ms);
    vr_forecast_add_running(forecast, &two_executors, second_ms);
    return forecast;
}

Test(estimate, each_demand_takes_the_executor_that_is_free_first)
{
    g_autoptr(VrForecast) forecast = busy_for(10, 30, UINT_MAX);
    cr_assert_eq(start_of(forecast, "a", "", 25), 10);
    cr_assert_eq(start_of(forecast, "a", "a-x", 25), 30);
    cr_assert_eq(start_of(forecast, "a", "", 25), 35);
}

Test(estimate, a_cap_makes_builds_take_turns)
{
    g_autoptr(VrForecast) forecast = busy_for(10, 30, 1);
    cr_assert_eq(start_of(forecast, "a", "", 25), 30);
    cr_assert_eq(start_of(forecast, "a", "", 25), 55);
}

Test(estimate, what_cannot_be_known_is_unknown_and_delays_nobody)
{
    g_autoptr(VrForecast) forecast = busy_for(10, VR_UNKNOWN_MS, UINT_MAX);
    cr_assert_eq(start_of(forecast, "a", "absent", 25), VR_UNKNOWN_MS);
    cr_assert_eq(start_of(forecast, "b", "a-x", 25), VR_UNKNOWN_MS);
    cr_assert_eq(start_of(forecast, "a", "", VR_UNKNOWN_MS), 10);
    cr_assert_eq(start_of(forecast, "a", "", 25), VR_UNKNOWN_MS);
}

Test(estimate, a_team_gets_its_share_of_a_cloud_as_places_come_free)
{
    VrPool pool = {.capacity = 4, .has_default_image = true};
    VrNode seat = {.name = "shared", .labels = two_executors.labels, .online = true, .pool = &pool};
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_ptr_array_add(nodes, &seat);
    g_autoptr(GArray) running = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_array_append_vals(running, ((int64_t[]){40, 10, 30}), 3);
    g_autoptr(VrForecast) forecast = vr_forecast_new(nodes, UINT_MAX);
    vr_forecast_add_cloud(forecast, &seat, running, 1);
    cr_assert_eq(start_of(forecast, "a", "", 100), 0);
    cr_assert_eq(start_of(forecast, "a", "", 100), 10);
    cr_assert_eq(start_of(forecast, "a", "", 100), 100);
}
