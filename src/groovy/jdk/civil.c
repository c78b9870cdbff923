/* The Gregorian calendar. */
#include "times.h"

#define DAYS_TO_1970 719162 /* from the first day of the year 1 */

static bool is_leap(int64_t year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

int vr_month_length(int64_t year, int64_t month)
{
    return month == 2 ? 28 + is_leap(year) : 30 + (int)((month + month / 8) % 2);
}

static int64_t first_day_of(int64_t year)
{
    int64_t past = year - 1;
    return past * 365 + floor_div(past, 4) - floor_div(past, 100) + floor_div(past, 400) - DAYS_TO_1970;
}

int64_t vr_civil_seconds(Civil civil)
{
    int64_t year = civil.year + floor_div(civil.month - 1, 12), days = first_day_of(year) + civil.day - 1;
    for (int64_t month = floor_mod(civil.month - 1, 12); month > 0; month--)
        days += vr_month_length(year, month);
    return days * DAY_SECONDS + civil.hour * 3600 + civil.minute * 60 + civil.second;
}

Civil vr_civil_of(int64_t seconds)
{
    int64_t days = floor_div(seconds, DAY_SECONDS), rest = floor_mod(seconds, DAY_SECONDS);
    Civil civil = {1971 + floor_div(days * 400, 146097), 1, 1, rest / 3600, rest / 60 % 60, rest % 60};
    while (first_day_of(civil.year) > days)
        civil.year--;
    for (civil.day += days - first_day_of(civil.year); civil.day > vr_month_length(civil.year, civil.month);
         civil.month++)
        civil.day -= vr_month_length(civil.year, civil.month);
    return civil;
}

int vr_weekday(int64_t seconds)
{
    return (int)floor_mod(floor_div(seconds, DAY_SECONDS) + 3, 7) + 1;
}

int vr_day_of_year(int64_t seconds)
{
    return (int)(floor_div(seconds, DAY_SECONDS) - first_day_of(vr_civil_of(seconds).year)) + 1;
}

int64_t vr_add_months(int64_t seconds, int64_t months)
{
    Civil civil = vr_civil_of(seconds);
    civil.year += floor_div(civil.month - 1 + months, 12);
    civil.month = floor_mod(civil.month - 1 + months, 12) + 1;
    civil.day = MIN(civil.day, vr_month_length(civil.year, civil.month));
    return vr_civil_seconds(civil);
}

int vr_week_of_year(int64_t seconds, int64_t *year)
{
    int64_t saturday = seconds + (int64_t)(6 - vr_weekday(seconds) % 7) * DAY_SECONDS;
    *year = vr_civil_of(saturday).year;
    return (vr_day_of_year(saturday) + 6) / 7;
}

Moment vr_moment_at(VrGroovy *groovy, int64_t milliseconds, const Zone *zone)
{
    int64_t instant = floor_div(milliseconds, 1000);
    int offset = vr_zone_era(groovy, zone, instant)->offset;
    return (Moment){NULL,   HAS_ALL, instant + offset, (int)floor_mod(milliseconds, 1000) * 1000000,
                    offset, zone};
}

int64_t vr_moment_milliseconds(const Moment *moment)
{
    return (int64_t)((__int128)(moment->local - moment->offset) * 1000 + moment->nanos / 1000000);
}
