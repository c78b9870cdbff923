#include <fcntl.h>
#include <sys/file.h>

#include "scratch.h"
#include "varroa/base/clock.h"
#include "varroa/checkout/checkout.h"

TestSuite(mirror, .init = enter_scratch, .fini = leave_scratch);

Test(mirror, only_mirrors_that_are_idle_and_free_are_pruned)
{
    shell("for m in idle held recent; do mkdir -p mirrors/$m/objects; touch mirrors/$m.lock; done\n"
          "touch -d '2 days ago' mirrors/idle.lock mirrors/held.lock");
    g_auto(VrFd) held = open("mirrors/held.lock", O_RDONLY);
    cr_assert_eq(flock(held, LOCK_EX), 0);
    vr_checkout_prune(".", VR_DAY);
    expect_output("LC_ALL=C ls mirrors", "held\nheld.lock\nrecent\nrecent.lock\n");
}
