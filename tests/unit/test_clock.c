#include "support.h"
#include "varroa/base/clock.h"

Test(clock, durations_are_read_and_written)
{
    const struct {
        const char *text;
        int64_t ms;
    } cases[] = {{"250ms", 250}, {"45s", 45000}, {"1h30m", 5400000}, {"90d", 7776000000}, {"0s", 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ms = -1;
        cr_assert(vr_duration_parse(cases[i].text, &ms, NULL));
        cr_assert_eq(ms, cases[i].ms);
        g_autofree char *text = vr_duration_format(ms);
        cr_assert_str_eq(text, cases[i].text);
    }
}

Test(clock, malformed_durations_are_refused)
{
    for (const char *const *text =
             LIST("", "10", "m", "-1s", "1.5h", "1 h", "1w", "9999999999d", "99999999999999999999s");
         *text; text++) {
        int64_t ms = 7;
        cr_assert_not(vr_duration_parse(*text, &ms, NULL), "%s", *text);
        cr_assert_eq(ms, 7);
    }
}

Test(clock, every_millisecond_survives_formatting)
{
    for (int64_t ms = 1700000000000; ms < 1700000001000; ms++) {
        g_autofree char *text = vr_time_format_precise(ms);
        cr_assert_eq(vr_time_parse(text), ms, "%s", text);
    }
    g_autofree char *whole = vr_time_format(1700000000999);
    cr_assert_str_eq(whole, "2023-11-14T22:13:20Z");
}

Test(clock, backoff_grows_to_its_ceiling)
{
    cr_assert_leq(vr_backoff_ms(0, 100, 5000), 100);
    for (unsigned failures = 6; failures < 200; failures++) {
        int64_t wait = vr_backoff_ms(failures, 100, 5000);
        cr_assert(wait >= 3000 && wait <= 5000);
    }
}
