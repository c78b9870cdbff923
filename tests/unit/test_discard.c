#include <criterion/criterion.h>

#include "varroa/base/clock.h"
#include "varroa/store/discard.h"

#define NOW (1000 * VR_DAY)
#define MOST_RUNS 24

static GHashTable *jobs;
static VrRetention retention;

static void set_up(void)
{
    jobs = g_hash_table_new(g_str_hash, g_str_equal);
    retention =
        (VrRetention){NOW, .max_age_ms = 90 * VR_DAY, .max_runs = 100, .most_bytes = 1000, .jobs = jobs};
}

static void tear_down(void)
{
    g_hash_table_unref(jobs);
}

TestSuite(discard, .init = set_up, .fini = tear_down);

/* A letter for each run, newest first: it stays, loses its artifacts, loses its files, or goes. */
static void expect_fates(const char *expected, VrFinishedRun *runs)
{
    size_t count = strlen(expected);
    char fates[MOST_RUNS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        runs[i].sequence = runs[i].sequence ?: (int64_t)(count - i);
        runs[i].finished_at = runs[i].finished_at ?: NOW - (int64_t)i;
    }
    vr_discard_plan(&retention, runs, count);
    for (size_t i = 0; i < count; i++)
        fates[i] = "safg"[runs[i].fate];
    cr_assert_str_eq(fates, expected);
}

#define RUNS(...) ((VrFinishedRun[]){__VA_ARGS__})
#define OLD .finished_at = (NOW - 100 * VR_DAY)
#define PASSED(key) .job = (key), .has_succeeded = true
#define FILES .log_bytes = 100, .artifact_bytes = 300

Test(discard, a_last_success_lasts_as_long_as_its_job)
{
    g_hash_table_insert(jobs, "app/", &(VrDiscarder){0});
    retention.max_runs = 1;
    expect_fates("sgsgsgg", RUNS({0}, {.job = "app/"}, {PASSED("named")}, {PASSED("deleted/")},
                                 {PASSED("app/"), OLD}, {PASSED("app/"), OLD}, {PASSED("stale"), OLD}));
}

Test(discard, nothing_of_a_deleted_team_is_protected)
{
    retention.jobs = NULL;
    expect_fates("sg", RUNS({.is_kept = true}, {.is_kept = true, OLD}));
}

Test(discard, a_discarder_counts_by_number_and_may_take_the_last_success)
{
    VrDiscarder discarder = {.runs.count = 1};
    g_hash_table_insert(jobs, "app/", &discarder);
    expect_fates("gss",
                 RUNS({.job = "app/", .sequence = 2}, {.job = "app/", .sequence = 3}, {PASSED("app/")}));
    discarder.removes_last_success = true;
    expect_fates("sgs", RUNS({.job = "app/"}, {PASSED("app/")}, {.job = "app/", .is_kept = true}));
}

Test(discard, a_discarder_of_artifacts_protects_only_the_runs_that_have_them)
{
    g_hash_table_insert(jobs, "app/", &(VrDiscarder){.artifacts.count = 2});
    expect_fates("sgg", RUNS({.job = "app/", FILES, OLD}, {.job = "app/", OLD}, {.job = "app/", FILES, OLD}));
}

Test(discard, the_oldest_files_go_and_no_more_than_must)
{
    expect_fates("ssa", RUNS({FILES}, {FILES}, {FILES}));
    expect_fates("safs", RUNS({FILES}, {FILES}, {FILES}, {FILES, .is_kept = true}));
    retention.wanted_bytes = 600;
    expect_fates("fs", RUNS({FILES}, {FILES, .is_kept = true}));
    retention.recent_log_bytes = 100;
    expect_fates("as", RUNS({FILES}, {FILES, .is_kept = true}));
    retention.wanted_bytes = 601;
    expect_fates("ss", RUNS({FILES}, {FILES, .is_kept = true}));
}

static int64_t bytes_left(const VrFinishedRun *run)
{
    return (run->fate <= VR_RUN_LOSES_ARTIFACTS ? run->log_bytes : 0) +
           (run->fate == VR_RUN_STAYS ? run->artifact_bytes : 0);
}

Test(discard, no_limit_of_the_teams_changes_a_protected_run_and_the_rest_fit)
{
    static const char *const keys[] = {NULL, "plain/", "counted/", "dated/"};
    g_hash_table_insert(jobs, "plain/", &(VrDiscarder){0});
    g_hash_table_insert(jobs, "counted/", &(VrDiscarder){.runs.count = 3, .artifacts.count = 1});
    g_hash_table_insert(jobs, "dated/", &(VrDiscarder){.runs.days = 10});
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        VrFinishedRun runs[MOST_RUNS], unlimited[MOST_RUNS];
        for (int i = 0; i < MOST_RUNS; i++)
            unlimited[i] = runs[i] = (VrFinishedRun){MOST_RUNS - i,
                                                     NOW - i * VR_DAY,
                                                     g_rand_int_range(random, 0, 50),
                                                     g_rand_int_range(random, 0, 3) * INT64_C(100),
                                                     keys[g_rand_int_range(random, 0, 4)],
                                                     g_rand_boolean(random),
                                                     g_rand_int_range(random, 0, 10) == 0};
        retention =
            (VrRetention){NOW, g_rand_int_range(random, 1, 30) * VR_DAY, g_rand_int_range(random, 1, 30),
                          g_rand_int_range(random, 0, 3000), .jobs = jobs};
        int64_t protected_bytes = vr_discard_plan(&retention, runs, MOST_RUNS), held = 0;
        vr_discard_plan(&(VrRetention){NOW, NOW, INT32_MAX, INT32_MAX, .jobs = jobs}, unlimited, MOST_RUNS);
        for (int i = 0; i < MOST_RUNS; i++) {
            held += bytes_left(&runs[i]);
            if ((runs[i].is_protected && runs[i].fate != unlimited[i].fate) ||
                (runs[i].is_kept && runs[i].fate != VR_RUN_STAYS))
                cr_assert_fail("round %d, run %d", round, i);
        }
        if (held > MAX(retention.most_bytes, protected_bytes))
            cr_assert_fail("round %d holds too much", round);
    }
}
