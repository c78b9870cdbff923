#include <criterion/criterion.h>

#include "fakes/fake_clock.h"
#include "fakes/fake_operator.h"
#include "varroa/model/names.h"

static VrOperator *op;

static void set_up(void)
{
    op = fake_operator_new();
}

static void tear_down(void)
{
    fake_operator_free(op);
}

TestSuite(operator_fleet, .init = set_up, .fini = tear_down);

static const char *cell_of(const char *team)
{
    return vr_json_text(vr_registry_get(op, &vr_kind_team, NULL, team), "status.placement.cell");
}

Test(operator_fleet, a_team_goes_to_the_emptiest_cell_and_stays)
{
    fake_operator_add_team(op, "payments", "");
    fake_operator_apply(op, &vr_kind_cell, "east", "{}");
    fake_operator_add_team(op, "search", "");
    cr_expect_str_eq(cell_of("payments"), VR_DEFAULT_CELL);
    cr_expect_str_eq(cell_of("search"), "east");
}

Test(operator_fleet, a_team_waits_for_room_on_the_cell_that_it_names)
{
    fake_operator_apply(op, &vr_kind_cell, "east", "{'maxTenants': 1}");
    fake_operator_add_team(op, "payments", ", 'cell': 'east'");
    fake_operator_add_team(op, "search", ", 'cell': 'east'");
    cr_expect_str_eq(cell_of("search"), "");
    fake_operator_apply(op, &vr_kind_cell, "east", "{'maxTenants': 2}");
    cr_expect_str_eq(cell_of("search"), "east");
}

static void count_silence(void *count, json_t *answer)
{
    *(int *)count += answer == NULL;
}

static VrCellQuery *ask(int *silences)
{
    return vr_cell_query_start(vr_cell_state(op, VR_DEFAULT_CELL), "check/", json_object(), 1000,
                               count_silence, silences);
}

Test(operator_fleet, a_query_gives_up_once_at_its_deadline)
{
    int silences = 0;
    ask(&silences);
    fake_clock_advance(op->loop, 999);
    cr_expect_eq(silences, 0);
    fake_clock_advance(op->loop, 5000);
    cr_expect_eq(silences, 1);
}

Test(operator_fleet, a_query_can_be_given_longer_or_cancelled)
{
    int extended = 0, cancelled = 0;
    vr_cell_query_limit(ask(&extended), 3000);
    vr_cell_query_cancel(ask(&cancelled));
    fake_clock_advance(op->loop, 2999);
    cr_expect_eq(extended, 0);
    fake_clock_advance(op->loop, 1);
    cr_expect_eq(extended, 1);
    cr_expect_eq(cancelled, 0);
}
