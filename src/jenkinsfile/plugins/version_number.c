/* VersionNumber. Its counters go on from those that the job's last such build has left. Dates are in UTC. */
#include <string.h>

#include "jenkinsfile/publishers/gates.h"
#include "program.h"

#define MEASURE "version number"

/* A counter starts again when the date, in its format, changes. */
static const struct {
    const char *name, *override, *period;
} counters[] = {{"BUILDS_TODAY", "overrideBuildsToday", "%F"},
                {"BUILDS_THIS_WEEK", "overrideBuildsThisWeek", "%G-%V"},
                {"BUILDS_THIS_MONTH", "overrideBuildsThisMonth", "%Y-%m"},
                {"BUILDS_THIS_YEAR", "overrideBuildsThisYear", "%Y"},
                {"BUILDS_ALL_TIME", "overrideBuildsAllTime", "all"}};

/* {NAME: count, NAME "_IN": its period} */
static json_t *count_on(VrStepCall *step, const json_t *earlier, GDateTime *now)
{
    VrResult worst = vr_flow_parse_result(vr_json_text(step->arguments, "worstResultForIncrement"))
                         ?: vr_json_bool(step->arguments, "skipFailedBuilds") ? VR_RESULT_SUCCESS
                                                                              : VR_RESULT_ABORTED;
    bool rises = !vr_result_is_worse(vr_flow_parse_result(vr_json_text(earlier, "result")), worst);
    const json_t *before = json_object_get(earlier, "value");
    json_t *counts = json_object();
    /* Java's weeks begin on Sunday. */
    g_autoptr(GDateTime) tomorrow = g_date_time_add_days(now, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        g_autofree char *period =
            g_date_time_format(strstr(counters[i].period, "%V") ? tomorrow : now, counters[i].period);
        g_autofree char *key = g_strconcat(counters[i].name, "_IN", NULL);
        int64_t count = vr_str_equal(vr_json_str(before, key), period)
                            ? vr_json_int(before, counters[i].name) + rises
                            : 1;
        vr_text_to_int(vr_argument_expanded(step, step->arguments, counters[i].override), 0, INT32_MAX,
                       &count);
        vr_json_put(counts, counters[i].name, json_integer(count));
        vr_json_put_str(counts, key, period);
    }
    return counts;
}

static json_t *numbers_of(VrStepCall *step, const json_t *counts, GDateTime *now)
{
    int year = g_date_time_get_year(now), month = g_date_time_get_month(now);
    g_autofree char *written =
        g_strconcat(vr_json_text(step->arguments, "projectStartDate"), "T00:00:00Z", NULL);
    g_autoptr(GDateTime) start =
        g_date_time_new_from_iso8601(written, NULL) ?: g_date_time_new_from_unix_utc(0);
    /* The first week is the one with 1 January. */
    int saturday = (6 - g_date_time_get_day_of_week(now) % 7);
    g_autoptr(GDateTime) week_end = g_date_time_add_days(now, saturday);
    int years = year - g_date_time_get_year(start);
    json_t *numbers =
        json_pack("{si si si si si si}", "BUILD_YEAR", year, "BUILD_MONTH", month, "BUILD_DAY",
                  g_date_time_get_day_of_month(now), "BUILD_WEEK",
                  (g_date_time_get_day_of_year(week_end) + 6) / 7, "YEARS_SINCE_PROJECT_START", years,
                  "MONTHS_SINCE_PROJECT_START", years * 12 + month - g_date_time_get_month(start));
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        int64_t count = vr_json_int(counts, counters[i].name);
        json_object_set_new(numbers, counters[i].name, json_integer(count));
        json_object_set_new(numbers, vr_keep(step->flow, "%s_Z", counters[i].name), json_integer(count - 1));
    }
    return numbers;
}

/* What is between "${" and "}": a name, and after a comma one X for each digit, or a date's format. */
static VrValue expand(VrStepCall *step, char *token, const json_t *numbers)
{
    VrFlow *flow = step->flow;
    char *comma = strchrnul(token, ','), *argument = g_strstrip(comma + (*comma != '\0'));
    *comma = '\0';
    if (vr_str_equal(token, "BUILD_DATE_FORMATTED")) {
        const char *quote = strchr(argument, '"');
        VrValue format = vr_value_string(
            step->groovy,
            quote ? vr_keep(flow, "%.*s", (int)strcspn(quote + 1, "\""), quote + 1) : "M/d/yy h:mm a");
        return vr_groovy_invoke(step->groovy, vr_value_date(vr_json_int(flow->start, "now")),
                                &(VrInvocation){"format", &format, 1});
    }
    const json_t *number = json_object_get(numbers, token);
    const char *text = number ? vr_keep(flow, "%" JSON_INTEGER_FORMAT, json_integer_value(number))
                              : vr_env_get(flow, &step->context, token);
    g_autofree char *zeros =
        g_strnfill(text ? strlen(argument) - MIN(strlen(argument), strlen(text)) : 0, '0');
    return vr_value_string(step->groovy, vr_keep(flow, "%s%s", zeros, text ?: ""));
}

static VrValue run_version_number(VrStepCall *step)
{
    VrFlow *flow = step->flow;
    const char *prefix = vr_json_text(step->arguments, "versionPrefix");
    json_auto_t *earlier = NULL;
    vr_try(vr_flow_request(flow, "reference", json_pack("{ss ss}", "name", MEASURE, "prefix", prefix),
                           &earlier));
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(vr_json_int(flow->start, "now") / VR_SECOND);
    json_auto_t *counts = count_on(step, earlier, now), *numbers = numbers_of(step, counts, now);
    g_autoptr(GString) version = g_string_new(prefix);
    const char *at = vr_argument_expanded(step, step->arguments, "versionNumberString") ?: "";
    for (const char *open; (open = strstr(at, "${")) && strchr(open, '}'); at = strchr(open, '}') + 1) {
        g_autofree char *token = g_strndup(open + 2, strcspn(open + 2, "}"));
        g_string_append_len(version, at, open - at);
        g_string_append(version, vr_value_text(step->groovy, vr_try(expand(step, token, numbers))));
    }
    g_string_append(version, at);
    vr_json_put_str(counts, "text", vr_keep(flow, "%.*s", (int)strlen(prefix) + 200, version->str));
    vr_try(vr_measure_keep(flow, MEASURE, json_incref(counts)));
    return vr_value_string(step->groovy, version->str);
}

static const VrSymbol steps[] = {
    {"VersionNumber",
     "versionNumberString! versionPrefix projectStartDate skipFailedBuilds:bool "
     "worstResultForIncrement=" VR_RESULT_NAMES
     " overrideBuildsToday overrideBuildsThisWeek overrideBuildsThisMonth overrideBuildsThisYear "
     "overrideBuildsAllTime",
     0, run_version_number},
    {0},
};

const VrFamily vr_version_number_symbols[] = {{VR_STEPS, "step", steps}, {0}};
