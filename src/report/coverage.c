/* Cobertura's and JaCoCo's XML, and LCOV's trace files. */
#include "coverage.h"

#include <string.h>

#include "varroa/base/text.h"
#include "xml.h"

#define MAX_PLACES 8000000
#define MAX_COUNT 0xFFFF

typedef enum {
    METRIC_LINE,
    METRIC_BRANCH,
    METRIC_INSTRUCTION,
    METRIC_COMPLEXITY,
    METRIC_METHOD,
    METRIC_CLASS,
    METRIC_FILE,
    METRIC_PACKAGE,
    METRIC_COUNT,
} Metric;

/* From a place's hash to its two counts. */
struct VrCoverage {
    GHashTable *places[METRIC_COUNT];
    size_t count;
};

VrCoverage *vr_coverage_new(void)
{
    VrCoverage *coverage = g_new0(VrCoverage, 1);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        coverage->places[metric] = g_hash_table_new(NULL, NULL);
    return coverage;
}

void vr_coverage_free(VrCoverage *coverage)
{
    for (int metric = 0; coverage && metric < METRIC_COUNT; metric++)
        g_hash_table_unref(coverage->places[metric]);
    g_free(coverage);
}

/* FNV-1a, going on from the place that is around it. */
static uint64_t place_in(uint64_t outer, const char *name)
{
    uint64_t hash = (outer ^ 0xCBF29CE484222325) * 0x100000001B3;
    for (const char *at = name ?: ""; *at; at++)
        hash = (hash ^ (guchar)*at) * 0x100000001B3;
    return hash;
}

static void count(VrCoverage *coverage, Metric metric, uint64_t place, unsigned covered, unsigned total)
{
    if (!total || coverage->count > MAX_PLACES)
        return;
    unsigned before =
        GPOINTER_TO_UINT(g_hash_table_lookup(coverage->places[metric], GSIZE_TO_POINTER(place)));
    total = MAX(MIN(total, MAX_COUNT), before & MAX_COUNT);
    covered = MAX(MIN(covered, total), before >> 16);
    coverage->count += g_hash_table_insert(coverage->places[metric], GSIZE_TO_POINTER(place),
                                           GUINT_TO_POINTER(covered << 16 | total));
}

bool vr_coverage_merge(VrCoverage *coverage, const VrCoverage *other, GError **error)
{
    if (coverage->count + other->count > MAX_PLACES)
        return vr_fail(error, VR_ERROR_TOO_LARGE, "the reports have more than %d lines, branches and methods",
                       MAX_PLACES);
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        GHashTableIter iter;
        void *place, *counts;
        g_hash_table_iter_init(&iter, other->places[metric]);
        while (g_hash_table_iter_next(&iter, &place, &counts))
            count(coverage, metric, GPOINTER_TO_SIZE(place), GPOINTER_TO_UINT(counts) >> 16,
                  GPOINTER_TO_UINT(counts) & MAX_COUNT);
    }
    return true;
}

json_t *vr_coverage_totals(const VrCoverage *coverage)
{
    static const char *const names[] = {"LINE",   "BRANCH", "INSTRUCTION", "COMPLEXITY",
                                        "METHOD", "CLASS",  "FILE",        "PACKAGE"};
    json_t *totals = coverage->count ? json_object() : NULL;
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        json_int_t covered = 0, total = 0;
        void *counts;
        vr_table_foreach (coverage->places[metric], counts) {
            covered += GPOINTER_TO_UINT(counts) >> 16;
            total += GPOINTER_TO_UINT(counts) & MAX_COUNT;
        }
        if (total)
            json_object_set_new(totals, names[metric], json_pack("[II]", covered, total));
    }
    return totals;
}

/* The places that enclose what is being read, or 0. */
typedef struct {
    uint64_t package, file, class, method;
} Scope;

static void count_line(VrSink *sink, const Scope *scope, const char *number, bool is_covered)
{
    count(sink->coverage, METRIC_LINE, place_in(scope->file, number), is_covered, 1);
    count(sink->coverage, METRIC_FILE, scope->file, is_covered, 1);
    count(sink->coverage, METRIC_PACKAGE, scope->package, is_covered, scope->package != 0);
}

static bool is_positive(const char *number)
{
    return number && g_ascii_strtod(number, NULL) > 0;
}

static void read_cobertura_line(VrSink *sink, const Scope *scope, const VrXmlElement *element)
{
    const char *number = vr_xml_attribute(element, "number");
    bool is_covered = is_positive(vr_xml_attribute(element, "hits"));
    count_line(sink, scope, number, is_covered);
    count(sink->coverage, METRIC_CLASS, scope->class, is_covered, 1);
    count(sink->coverage, METRIC_METHOD, scope->method, is_covered, scope->method != 0);
    /* As in "50% (1/2)". */
    const char *fraction = strchr(vr_xml_attribute(element, "condition-coverage") ?: "", '(');
    char *slash = NULL;
    guint64 covered = fraction ? g_ascii_strtoull(fraction + 1, &slash, 10) : 0;
    if (slash && *slash == '/')
        count(sink->coverage, METRIC_BRANCH, place_in(scope->file, number), (unsigned)covered,
              (unsigned)g_ascii_strtoull(slash + 1, NULL, 10));
}

static VrXmlStep on_cobertura_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Scope *scope = state;
    const char *name = vr_xml_attribute(element, "name");
    if (vr_str_equal(element->name, "package"))
        *scope = (Scope){place_in(0, name)};
    if (vr_str_equal(element->name, "class")) {
        scope->file = place_in(scope->package, vr_xml_attribute(element, "filename"));
        scope->class = place_in(scope->file, name);
    }
    if (vr_str_equal(element->name, "method"))
        scope->method = place_in(place_in(scope->class, name), vr_xml_attribute(element, "signature"));
    if (vr_str_equal(element->name, "line") && scope->file)
        read_cobertura_line(sink, scope, element);
    return VR_XML_ENTER;
}

static void on_close(void *state, VrSink *sink, const char *name, const char *text)
{
    Scope *scope = state;
    if (vr_str_equal(name, "method"))
        scope->method = 0;
    if (vr_str_equal(name, "class"))
        scope->class = 0;
}

static void count_pair(VrSink *sink, Metric metric, uint64_t place, const VrXmlElement *element,
                       const char *covered, const char *missed)
{
    unsigned hits = (unsigned)vr_xml_position(element, covered);
    count(sink->coverage, metric, place, hits, hits + (unsigned)vr_xml_position(element, missed));
}

static VrXmlStep on_jacoco_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Scope *scope = state;
    const char *name = vr_xml_attribute(element, "name"), *type = vr_xml_attribute(element, "type");
    if (vr_str_equal(element->name, "package"))
        *scope = (Scope){place_in(0, name)};
    if (vr_str_equal(element->name, "class"))
        scope->class = place_in(0, name);
    if (vr_str_equal(element->name, "method"))
        scope->method = place_in(place_in(scope->class, name), vr_xml_attribute(element, "desc"));
    if (vr_str_equal(element->name, "sourcefile"))
        scope->file = place_in(scope->package, name);
    if (vr_str_equal(element->name, "line"))
        count_line(sink, scope, vr_xml_attribute(element, "nr"), vr_xml_position(element, "ci") > 0);
    Metric metric = vr_str_equal(type, "BRANCH")        ? METRIC_BRANCH
                    : vr_str_equal(type, "INSTRUCTION") ? METRIC_INSTRUCTION
                    : vr_str_equal(type, "COMPLEXITY")  ? METRIC_COMPLEXITY
                    : vr_str_equal(type, "METHOD")      ? METRIC_METHOD
                                                        : METRIC_COUNT;
    if (scope->method && metric != METRIC_COUNT)
        count_pair(sink, metric, scope->method, element, "covered", "missed");
    if (scope->class && vr_str_equal(type, "CLASS"))
        count_pair(sink, METRIC_CLASS, scope->class, element, "covered", "missed");
    return VR_XML_ENTER;
}

const VrXmlFormat vr_coverage_formats[] = {
    {"Cobertura", {"coverage"}, sizeof(Scope), on_cobertura_open, on_close},
    {"JaCoCo", {"report"}, sizeof(Scope), on_jacoco_open, on_close},
    {0},
};

static void read_lcov_record(VrSink *sink, const Scope *scope, const char *key, char *fields)
{
    char *first = strchr(fields, ','), *last = strrchr(fields, ',');
    if (!first)
        return;
    if (vr_str_equal(key, "BRDA")) {
        *last = '\0';
        count(sink->coverage, METRIC_BRANCH, place_in(scope->file, fields), is_positive(last + 1), 1);
        return;
    }
    *first++ = '\0';
    if (vr_str_equal(key, "DA"))
        count_line(sink, scope, fields, is_positive(first));
    /* A function's name follows its first line, and perhaps its last. */
    size_t digits = strspn(first, G_CSET_DIGITS);
    if (vr_str_equal(key, "FN"))
        count(sink->coverage, METRIC_METHOD,
              place_in(scope->file, first[digits] == ',' ? first + digits + 1 : first), 0, 1);
    if (vr_str_equal(key, "FNDA"))
        count(sink->coverage, METRIC_METHOD, place_in(scope->file, first), is_positive(fields), 1);
    if (vr_str_equal(key, "FNA") && last >= first)
        count(sink->coverage, METRIC_METHOD, place_in(scope->file, fields), is_positive(first), 1);
}

bool vr_lcov_read(VrSink *sink, char *text, GError **error)
{
    Scope scope = {0};
    bool has_source = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *fields = strchr(g_strstrip(line), ':');
        if (vr_str_equal(line, "end_of_record"))
            scope.file = 0;
        if (!fields)
            continue;
        *fields++ = '\0';
        if (vr_str_equal(line, "SF")) {
            g_autofree char *path = vr_sink_path(sink, fields);
            scope.file = place_in(0, path);
            has_source = true;
        } else if (scope.file) {
            read_lcov_record(sink, &scope, line, fields);
        }
    }
    return scope.file ? vr_fail(error, VR_ERROR_INVALID, "the file ends too soon, before \"end_of_record\"")
                      : has_source;
}
