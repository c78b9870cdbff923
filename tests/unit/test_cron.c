#include "support.h"
#include "varroa/base/clock.h"
#include "varroa/model/cron.h"

static void expect_next(const char *schedule, const char *seed, const char *after, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(VrCron) cron = vr_cron_parse(schedule, seed, &error);
    cr_assert_not_null(cron, "%s: %s", schedule, error->message);
    g_autofree char *next = vr_time_format(vr_cron_next(cron, vr_time_parse(after)));
    cr_assert_str_eq(next, expected, "%s: %s", schedule, next);
}

Test(cron, fields_ranges_and_steps)
{
    expect_next("* * * * *", "", "2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z");
    expect_next("*/20 9-17/4 * * *", "", "2026-01-01T09:40:00Z", "2026-01-01T13:00:00Z");
    expect_next("0 0 * * 7", "", "2026-01-01T00:00:00Z", "2026-01-04T00:00:00Z");
    expect_next("0 0 13 * 5", "", "2026-01-01T00:00:00Z", "2026-02-13T00:00:00Z");
    expect_next("0 0 29 2 *", "", "2026-01-01T00:00:00Z", "2028-02-29T00:00:00Z");
    expect_next("# nightly\r\n\r\n 0\t3 * * *\r\n5,7 1 * * *", "", "2026-01-01T01:05:00Z",
                "2026-01-01T01:07:00Z");
    expect_next("0 0 30 2 *\n10 1 * * *\n20 2 * * *", "", "2026-01-01T01:10:00Z", "2026-01-01T02:20:00Z");
    expect_next("0 0 31 2 *", "", "2026-01-01T00:00:00Z", "1970-01-01T00:00:00Z");
}

Test(cron, a_change_of_the_clocks_neither_drops_nor_repeats_a_time)
{
    const char *schedule = "TZ=Europe/London\n30 1 * * *";
    expect_next(schedule, "", "2026-07-01T00:00:00Z", "2026-07-01T00:30:00Z");
    expect_next(schedule, "", "2026-03-29T00:00:00Z", "2026-03-29T01:00:00Z");
    expect_next(schedule, "", "2026-10-25T00:00:00Z", "2026-10-25T00:30:00Z");
    expect_next(schedule, "", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z");
    expect_next(schedule, "", "2026-10-25T01:10:00Z", "2026-10-26T01:30:00Z");
}

/* The times are those that java.util.Random draws from the folded MD5 of the seed. */
Test(cron, h_is_drawn_as_in_jenkins)
{
    expect_next("@yearly", "payments/app", "2026-01-01T00:00:00Z", "2026-01-28T20:20:00Z");
    expect_next("H/15 H(4-11) * * *", "search/index", "2026-01-01T00:00:00Z", "2026-01-01T09:04:00Z");
}

Test(cron, h_stays_in_its_range_and_spreads)
{
    uint64_t minutes = 0;
    for (int job = 0; job < 500; job++) {
        g_autofree char *seed = g_strdup_printf("team/job-%d", job);
        g_autoptr(VrCron) cron = vr_cron_parse("H(10-29) H(0-2) H 2 *", seed, NULL);
        int64_t first = vr_cron_next(cron, vr_time_parse("2026-01-01T00:00:00Z"));
        cr_assert_eq(vr_cron_next(cron, first) - first, 365 * VR_DAY);
        cr_assert_lt(first % VR_DAY, 3 * VR_HOUR);
        minutes |= UINT64_C(1) << (first % VR_HOUR / VR_MINUTE);
    }
    cr_assert_eq(minutes, (UINT64_C(1) << 30) - (1 << 10));
}

Test(cron, mistakes_are_refused)
{
    for (const char *const *bad = LIST(
             "* * * *", "* * * * * *", "60 * * * *", "* * 0 * *", "* * * * 8", "5-1 * * * *", "*/0 * * * *",
             "H/61 * * * *", "5/2 * * * *", "1, * * * *", "* * * * MON", "@reboot", "\xff * * * *",
             "99999999999 * * * *", "TZ=/etc/passwd", "TZ=../a", "TZ=Mars/Base", "@daily\nTZ=UTC");
         *bad; bad++)
        cr_assert_not(vr_check_cron(*bad, NULL), "%s", *bad);
}

Test(cron, the_lines_that_are_due_are_those_that_would_be_alone)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 60; round++) {
        g_autofree char *text =
            compose(random, LIST("*/7 * * * *", "5 3 * * 1", "0 0 29 2 *", "0 0 31 2 *", "30 1 * * *"), 1, 4,
                    " %A=1\n");
        g_auto(GStrv) lines = g_strsplit(text, " %A=1\n", -1);
        g_autoptr(VrCron) all = vr_cron_parse_parameterized(text, "", NULL);
        int64_t after =
            vr_time_parse("2028-02-20T00:00:00Z") + g_rand_int_range(random, 0, 20000) * VR_MINUTE;
        int64_t until = after + (VR_MINUTE << g_rand_int_range(random, 0, 16));
        cr_assert_eq(json_array_size(vr_cron_parameters(all)), g_strv_length(lines));
        for (size_t i = 0; lines[i]; i++) {
            g_autoptr(VrCron) alone = vr_cron_parse(lines[i], "", NULL);
            int64_t next = vr_cron_next(alone, after);
            cr_assert_eq(vr_cron_line_is_due(all, i, after, until), next && next <= until, "%s", lines[i]);
        }
    }
}
