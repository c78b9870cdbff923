/* times.h: what Date, Calendar and java.time share. The default zone is UTC, and the language English. */
#pragma once

#include "groovy/methods/tables.h"
#include "varroa/base/time_zone.h"

#define DAY_SECONDS 86400
#define BILLION 1000000000

static inline int64_t floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static inline int64_t floor_mod(int64_t a, int64_t b)
{
    return a % b + (a % b < 0 ? b : 0);
}

/* civil.c. Fields that are too large carry into the next. */
typedef struct {
    int64_t year, month, day, hour, minute, second;
} Civil;

Civil vr_civil_of(int64_t seconds);
int64_t vr_civil_seconds(Civil civil);
int vr_month_length(int64_t year, int64_t month);
int vr_weekday(int64_t seconds); /* Monday is 1 */
int vr_day_of_year(int64_t seconds);
/* Keeps the day of the month, or else takes the last. */
int64_t vr_add_months(int64_t seconds, int64_t months);
/* As in the USA: weeks begin on Sunday, and belong to the year of their Saturday. */
int vr_week_of_year(int64_t seconds, int64_t *year);

/* zone.c */
typedef struct {
    int64_t from;
    int offset; /* seconds east of UTC */
    const char *abbreviation;
} Era;

typedef struct {
    const Class *class;
    const char *id;
    const Era *eras;
    size_t count;
} Zone;

extern const Zone vr_utc;
const Era *vr_zone_era(VrGroovy *groovy, const Zone *zone, int64_t instant);
/* A skipped time moves forward. Of a repeated one it is the later if @prefers_later. */
int64_t vr_zone_instant(VrGroovy *groovy, const Zone *zone, int64_t local, bool prefers_later);
VrValue vr_zone_id(VrGroovy *groovy, const char *name); /* ZoneId.of() */
VrValue vr_zone_offset(VrGroovy *groovy, int seconds);
bool vr_zone_is_offset(const Zone *zone);
void vr_offset_print(Buffer *out, int seconds, bool has_minutes, const char *separator);
bool vr_offset_read(const char **at, int *seconds); /* "Z", "UTC", "GMT+2", "+0200" and the like */

/* A time of any class. */
enum {
    HAS_DATE = 1,
    HAS_TIME = 2,
    HAS_OFFSET = 4,
    HAS_INSTANT = 8,
    HAS_ALL = 15
};

typedef struct {
    const Class *class;
    unsigned parts;
    int64_t local; /* seconds since 1970 on its own clock */
    int nanos, offset;
    const Zone *zone;
} Moment;

Moment vr_moment_at(VrGroovy *groovy, int64_t milliseconds, const Zone *zone);
int64_t vr_moment_milliseconds(const Moment *moment);

/* time_text.c */
typedef enum {
    LETTERS_OLD,    /* SimpleDateFormat's */
    LETTERS_MODERN, /* DateTimeFormatter's */
} Letters;

/* Modern patterns may also have these, for ISO 8601. */
#define SHORTEST_FRACTION "\1"
#define GROUPED_FRACTION "\2"
#define REGION "\3"

VrValue vr_moment_format(VrGroovy *groovy, const Moment *moment, const char *pattern, Letters letters);
/* @moment has the zone to assume, or NULL. */
VrValue vr_moment_parse(VrGroovy *groovy, const char *text, const char *pattern, Letters letters,
                        bool is_lenient, Moment *moment);

/* temporal.c */
VrValue vr_temporal_new(VrGroovy *groovy, const char *class, Moment moment);

/* category.c: a Date's plus() or minus(), by the variant's sign. VR_MISSING outside use(TimeCategory). */
VrValue vr_category_operate(VrGroovy *groovy, const Call *call);

/* duration.c */
typedef struct {
    const Class *class;
    __int128 nanos;
    int64_t months; /* of a Period, whose nanos are whole days */
} Amount;

VrValue vr_duration_new(VrGroovy *groovy, __int128 nanos);
Amount vr_unit_amount(int chrono_unit);
enum {
    NANOS,
    MICROS,
    MILLIS,
    SECONDS,
    MINUTES,
    HOURS,
    HALF_DAYS,
    DAYS,
    WEEKS,
    MONTHS,
    YEARS,
    UNIT_MASK = 15,
    BACKWARD = 16
};
