#include "varroa/model/cron.h"

#include <string.h>

#include "varroa/base/clock.h"
#include "varroa/base/text.h"
#include "varroa/base/time_zone.h"

#define SEARCHED_DAYS (INT64_C(40) * 366) /* 29 February meets each weekday within that */

enum {
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    WEEKDAY,
    FIELDS
};

static const struct {
    const char *name;
    int least, most, most_hashed;
} fields[FIELDS] = {{"minute", 0, 59, 59},
                    {"hour", 0, 23, 23},
                    {"day", 1, 31, 28},
                    {"month", 1, 12, 12},
                    {"weekday", 0, 7, 6}};

static const char *const aliases[][2] = {
    {"@yearly", "H H H H *"}, {"@annually", "H H H H *"},      {"@monthly", "H H H * *"},
    {"@weekly", "H H * * H"}, {"@midnight", "H H(0-2) * * *"}, {"@daily", "H H * * *"},
    {"@hourly", "H * * * *"},
};

typedef struct {
    uint64_t allowed[FIELDS]; /* a bit for each value */
} Line;

struct VrCron {
    GTimeZone *zone;
    GArray *lines;
    json_t *parameters; /* for each line; NULL unless they may have any */
    GRegex *term_syntax, *gap;
    uint64_t random; /* the state of a java.util.Random */
};

#define JAVA_MULTIPLIER UINT64_C(0x5DEECE66D)
#define JAVA_MASK ((UINT64_C(1) << 48) - 1)

static uint64_t random_from(const char *seed)
{
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    guint8 digest[16];
    uint64_t folded = 0;
    g_checksum_update(md5, (const guchar *)seed, -1);
    g_checksum_get_digest(md5, digest, &(gsize){sizeof digest});
    for (int i = 0; i < 8; i++)
        folded = folded << 8 | (uint8_t)(digest[i] ^ digest[i + 8]);
    return (folded ^ JAVA_MULTIPLIER) & JAVA_MASK;
}

/* Random.nextInt(@bound). */
static int draw(VrCron *cron, int bound)
{
    for (;;) {
        cron->random = (cron->random * JAVA_MULTIPLIER + 11) & JAVA_MASK;
        int64_t bits = (int64_t)(cron->random >> 17);
        if ((bound & -bound) == bound)
            return (int)(bound * bits >> 31);
        if (bits - bits % bound + bound - 1 <= INT32_MAX)
            return (int)(bits % bound);
    }
}

static int number_at(const GMatchInfo *match, int group, int fallback)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    return digits && *digits ? (int)g_ascii_strtoll(digits, NULL, 10) : fallback;
}

static bool parse_term(VrCron *cron, const char *term, int field, uint64_t *allowed, GError **error)
{
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *shown = vr_text_printable(term, -1, 40);
    if (!g_regex_match(cron->term_syntax, term, 0, &match))
        return vr_fail(
            error, VR_ERROR_INVALID,
            "the %s \"%s\" is none of N, M-N, *, H and H(M-N), the last four with an optional /STEP",
            fields[field].name, shown);
    bool hashed = *term == 'H';
    int first = number_at(match, 1, fields[field].least), step = number_at(match, 3, 1);
    int last =
        number_at(match, 2, number_at(match, 1, hashed ? fields[field].most_hashed : fields[field].most));
    if (first < fields[field].least || last > fields[field].most || first > last)
        return vr_fail(error, VR_ERROR_INVALID, "the %s \"%s\" must be within %d-%d, the lower end first",
                       fields[field].name, shown, fields[field].least, fields[field].most);
    if (step < 1 || (hashed && step > last - first + 1))
        return vr_fail(error, VR_ERROR_INVALID, "the step of the %s \"%s\" must be from 1 to %d",
                       fields[field].name, shown, last - first + 1);
    if (hashed && step == 1)
        first = last = first + draw(cron, last - first + 1);
    else if (hashed)
        first += draw(cron, step);
    for (int value = first; value <= last; value += step)
        *allowed |= UINT64_C(1) << (field == WEEKDAY ? value % 7 : value);
    return true;
}

static bool parse_line(VrCron *cron, const char *text, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        text = vr_str_equal(text, aliases[i][0]) ? aliases[i][1] : text;
    g_auto(GStrv) words = g_regex_split(cron->gap, text, 0);
    if (g_strv_length(words) != FIELDS)
        return vr_fail(
            error, VR_ERROR_INVALID,
            "a schedule is five fields, MINUTE HOUR DAY MONTH WEEKDAY, such as \"H 2 * * 1-5\", or one of "
            "@hourly, @daily, @midnight, @weekly, @monthly and @yearly");
    Line line = {0};
    for (int field = 0; field < FIELDS; field++) {
        g_auto(GStrv) terms = g_strsplit(words[field], ",", -1);
        for (char **term = terms; *term; term++) {
            if (!parse_term(cron, *term, field, &line.allowed[field], error))
                return false;
        }
    }
    g_array_append_val(cron->lines, line);
    return true;
}

static bool parse_parameters(const char *text, json_t *parameters, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(text, ";", -1);
    for (char **pair = pairs; *pair; pair++) {
        if (!*g_strstrip(*pair))
            continue;
        char *sign = strchr(*pair, '=');
        if (!sign || sign == *pair || !g_utf8_validate(*pair, -1, NULL))
            return vr_fail(error, VR_ERROR_INVALID, "after the %%, write NAME=VALUE, with ; between several");
        *sign = '\0';
        if (json_object_get(parameters, g_strchomp(*pair)))
            return vr_fail(error, VR_ERROR_INVALID, "the parameter \"%s\" is given twice", *pair);
        json_object_set_new(parameters, *pair, json_string(sign + 1));
    }
    return true;
}

static bool parse_entry(VrCron *cron, char *text, GError **error)
{
    if (!cron->parameters)
        return parse_line(cron, text, error);
    char *mark = strchr(text, '%');
    json_t *parameters = json_object();
    json_array_append_new(cron->parameters, parameters);
    if (mark)
        *mark = '\0';
    return parse_line(cron, g_strchomp(text), error) &&
           parse_parameters(mark ? mark + 1 : "", parameters, error);
}

static bool parse_zone(VrCron *cron, const char *name, GError **error)
{
    if (cron->zone || cron->lines->len > 0)
        return vr_fail(error, VR_ERROR_INVALID, "TZ= goes once, before every schedule");
    if (strchr(name, '/') || vr_str_equal(name, "UTC") || vr_str_equal(name, "GMT"))
        cron->zone = vr_time_zone_find(name);
    return cron->zone ||
           vr_fail(error, VR_ERROR_INVALID,
                   "the server knows no such time zone; name one from tzdata, such as Europe/London");
}

static VrCron *parse(const char *text, const char *seed, bool takes_parameters, GError **error)
{
    g_autoptr(VrCron) cron = g_new(VrCron, 1);
    *cron = (VrCron){.lines = g_array_new(FALSE, FALSE, sizeof(Line)), .random = random_from(seed)};
    cron->parameters = takes_parameters ? json_array() : NULL;
    cron->term_syntax = g_regex_new("^(?|[*H]|H\\((\\d{1,4})-(\\d{1,4})\\)|(\\d{1,4})-(\\d{1,4})|"
                                    "(\\d{1,4})$)(?:/(\\d{1,4}))?$",
                                    G_REGEX_RAW, 0, NULL);
    cron->gap = g_regex_new("[ \t]+", G_REGEX_RAW, 0, NULL);
    if (strlen(text) > VR_CRON_MAX_BYTES) {
        vr_fail(error, VR_ERROR_INVALID, "a schedule is at most %d bytes", VR_CRON_MAX_BYTES);
        return NULL;
    }
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (int i = 0; lines[i]; i++) {
        char *line = g_strstrip(lines[i]);
        if (!*line || *line == '#' ||
            (g_str_has_prefix(line, "TZ=") ? parse_zone(cron, line + strlen("TZ="), error)
                                           : parse_entry(cron, line, error)))
            continue;
        if (lines[1])
            g_prefix_error(error, "line %d: ", i + 1);
        return NULL;
    }
    cron->zone = cron->zone ?: g_time_zone_new_utc();
    return g_steal_pointer(&cron);
}

VrCron *vr_cron_parse(const char *text, const char *seed, GError **error)
{
    return parse(text, seed, false, error);
}

VrCron *vr_cron_parse_parameterized(const char *text, const char *seed, GError **error)
{
    return parse(text, seed, true, error);
}

const json_t *vr_cron_parameters(const VrCron *cron)
{
    return cron->parameters;
}

void vr_cron_free(VrCron *cron)
{
    if (!cron)
        return;
    g_clear_pointer(&cron->zone, g_time_zone_unref);
    g_array_unref(cron->lines);
    json_decref(cron->parameters);
    g_regex_unref(cron->term_syntax);
    g_regex_unref(cron->gap);
    g_free(cron);
}

typedef struct {
    const Line *lines;
    size_t count;
    int64_t days; /* how far to look */
} Search;

static bool allows(const Line *line, int field, int value)
{
    return line->allowed[field] >> value & 1;
}

/* Sets a bit in @minutes, by the hour, for each time that any line has on that day. False if there is none.
 */
static bool times_on(const Search *search, int64_t day, uint64_t minutes[24])
{
    GDate date = {0};
    g_date_set_julian(&date, (guint32)day + 719163); /* the day number of 1 January 1970 */
    int month = (int)g_date_get_month(&date), of_month = g_date_get_day(&date);
    int weekday = (int)g_date_get_weekday(&date) % 7;
    bool found = false;
    for (const Line *line = search->lines; line < search->lines + search->count; line++) {
        if (!allows(line, MONTH, month) || !allows(line, DAY, of_month) || !allows(line, WEEKDAY, weekday))
            continue;
        found = true;
        for (int hour = 0; hour < 24; hour++)
            minutes[hour] |= allows(line, HOUR, hour) ? line->allowed[MINUTE] : 0;
    }
    return found;
}

/* On the zone's clock, in seconds; or 0. All lines are searched together, so that a schedule which comes
 * often never pays for one of its lines that comes rarely. */
static int64_t next_on_clock(const Search *search, int64_t after)
{
    for (int64_t day = after / 86400, left = search->days; left > 0; day++, left--) {
        uint64_t minutes[24] = {0};
        if (!times_on(search, day, minutes))
            continue;
        for (int minute = 0; minute < 24 * 60; minute++) {
            int64_t time = day * 86400 + (int64_t)minute * 60;
            if (time > after && minutes[minute / 60] >> minute % 60 & 1)
                return time;
        }
    }
    return 0;
}

/* A time that the clocks skip comes as they change, and one that they repeat comes once. */
static int64_t next_time(GTimeZone *zone, const Search *search, int64_t after_ms)
{
    int64_t after = after_ms / VR_SECOND;
    int64_t clock =
        after + g_time_zone_get_offset(zone, g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, after));
    while ((clock = next_on_clock(search, clock))) {
        gint64 shown = clock;
        int offset =
            g_time_zone_get_offset(zone, g_time_zone_adjust_time(zone, G_TIME_TYPE_DAYLIGHT, &shown));
        if (shown - offset > after)
            return (shown - offset) * VR_SECOND;
    }
    return 0;
}

int64_t vr_cron_next(const VrCron *cron, int64_t after_ms)
{
    const Search search = {(const Line *)cron->lines->data, cron->lines->len, SEARCHED_DAYS};
    return search.count > 0 ? next_time(cron->zone, &search, after_ms) : 0;
}

bool vr_cron_line_is_due(const VrCron *cron, size_t line, int64_t after_ms, int64_t until_ms)
{
    const Search search = {&g_array_index(cron->lines, Line, line), 1,
                           MIN((until_ms - after_ms) / VR_DAY + 3, SEARCHED_DAYS)};
    int64_t next = next_time(cron->zone, &search, after_ms);
    return next && next <= until_ms;
}

bool vr_check_cron(const char *text, GError **error)
{
    g_autoptr(VrCron) cron = vr_cron_parse(text, "", error);
    return cron != NULL;
}
