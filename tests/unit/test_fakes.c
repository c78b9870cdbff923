#include "fakes/fake_clock.h"
#include "fakes/fake_link.h"
#include "support.h"
#include "varroa/base/clock.h"
#include "varroa/node/machine.h"

TestSuite(fakes, .init = fake_clock_start, .timeout = 60);

static void note_time(void *fired_at)
{
    *(int64_t *)fired_at = vr_wall_ms() - FAKE_CLOCK_WALL_MS;
}

Test(fakes, a_timer_fires_at_its_own_time)
{
    g_autoptr(VrLoop) loop = vr_loop_new("test");
    int64_t fired_at = -1, began = vr_monotonic_ms();
    VrTimer *timer = vr_timer_new(loop, note_time, &fired_at);
    vr_timer_start(timer, VR_DAY);
    fake_clock_advance(loop, VR_DAY - 1);
    cr_assert_eq(fired_at, -1);
    fake_clock_advance(loop, VR_HOUR + 1);
    cr_assert_eq(fired_at, VR_DAY);
    cr_assert_eq(vr_monotonic_ms() - began, VR_DAY + VR_HOUR);
    vr_timer_free(timer);
}

static void note_found(void *found, const VrNodeOperationResult *result)
{
    *(bool *)found = json_object_get(result->facts, "found") != NULL;
}

Test(fakes, a_machine_works_over_the_link)
{
    g_autoptr(VrLoop) loop = vr_loop_new("test");
    FakeLink *link = fake_link_new();
    VrMachine *machine = vr_machine_new(loop, &link->base, "node");
    bool found = false;
    vr_machine_look(machine, "/root", "/file", note_found, &found);
    FakeProcess *shell = fake_link_take_call(link, "look /file");
    cr_assert_not_null(shell);
    cr_assert_null(fake_link_take_call(link, "look /file"));
    fake_shell_mark(shell, "found");
    fake_shell_mark(shell, "finished");
    cr_assert(found);
    vr_machine_free(machine);
    link->base.driver->free(&link->base);
}
