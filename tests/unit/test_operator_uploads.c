#include "fakes/fake_clock.h"
#include "fakes/fake_operator.h"
#include "operator/runs/runs.h"
#include "support.h"
#include "varroa/base/clock.h"

static VrOperator *op;

static void leave_operator(void)
{
    fake_operator_free(op);
}

TestSuite(operator_uploads, .fini = leave_operator);

static void store_upload(const VrTenant *team, const char *id, const char *base, int64_t size,
                         int64_t idle_ms)
{
    json_auto_t *upload = json_pack("{ss ss ss* sI sI sI sb}", "id", id, "teamUid", team->uid, "base", base,
                                    "size", (json_int_t)size, "received", (json_int_t)size, "usedAt",
                                    (json_int_t)(FAKE_CLOCK_WALL_MS - idle_ms), "hasRun", true);
    vr_store_put(op->store, "upload", id, upload, false);
}

/* Each size is a digit of its own, so the total says which are left. */
Test(operator_uploads, a_base_goes_only_after_what_lies_over_it)
{
    op = fake_operator_new();
    const VrTenant *team = fake_operator_add_team(op, "payments", "");
    store_upload(team, "raaaaaaaaaaa", NULL, 1, 9 * VR_DAY);
    store_upload(team, "rbbbbbbbbbbb", "raaaaaaaaaaa", 10, 8 * VR_DAY);
    store_upload(team, "rccccccccccc", "rbbbbbbbbbbb", 100, VR_HOUR);
    store_upload(team, "rddddddddddd", "raaaaaaaaaaa", 1000, 3 * VR_DAY);
    store_upload(team, "reeeeeeeeeee", "rddddddddddd", 10000, 2 * VR_DAY);
    op = fake_operator_restart(op);
    VrAccount *account = vr_account_of(op, vr_fleet_tenant(op, "payments")->uid);
    for (int round = 0; round < 3; round++)
        vr_uploads_expire(op);
    cr_assert_eq(account->upload_bytes, 111);
    vr_uploads_shed(account, 1);
    cr_assert_eq(account->upload_bytes, 11);
    vr_uploads_shed(account, 11);
    cr_assert_eq(account->upload_bytes, 0);
}
