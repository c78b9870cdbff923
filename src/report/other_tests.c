/* Test reports that Varroa does not read. Tools leave them beside their JUnit reports, so one is passed over,
 * unless it counts a failure that might then be missed. */
#include "varroa/base/text.h"
#include "xml.h"

static VrXmlStep on_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    static const char *const counters[] = {"fail",   "failed",  "failures", "error",
                                           "errors", "timeout", "aborted",  "test_cases_failed"};
    /* CppUnit and Boost.Test's log have an element for each failure. Catch2's Exception may be expected. */
    static const char *const failures[] = {"FailedTest", "Error", "FatalError", NULL};
    /* Those that sum up: in TestNG, NUnit 3 and 2, xUnit.net, TRX, Robot Framework, Catch2 and Boost.Test. */
    static const char *const summaries[] = {
        "testng-results", "test-run", "test-results", "assembly", "Counters", "stat", "OverallResultsCases",
        "TestSuite",      NULL};
    bool *has_failures = state;
    *has_failures |= g_strv_contains(failures, element->name) ||
                     (vr_str_equal(element->name, "Exception") && !vr_xml_attribute(element, "filename"));
    /* Failsafe's failed tests are in its JUnit reports, but only its summary tells of a fork that died. */
    *has_failures |= vr_str_equal(vr_xml_attribute(element, "timeout"), "true") ||
                     (vr_str_equal(element->name, "failureMessage") && !element->attributes[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(counters) && g_strv_contains(summaries, element->name); i++)
        *has_failures |= vr_xml_position(element, counters[i]) > 0;
    return VR_XML_ENTER;
}

static bool finish(void *state, GError **error)
{
    if (*(bool *)state)
        vr_error_set(
            error, VR_ERROR_INVALID,
            "it counts failed tests, in a format that Varroa does not read; have the tool write JUnit XML");
    return false;
}

const VrXmlFormat vr_other_tests_format = {
    .roots = {"testng-results", "test-run", "test-results", "assemblies", "TestRun", "robot", "Catch2TestRun",
              "Catch", "TestLog", "TestResult", "failsafe-summary"},
    .state_size = sizeof(bool),
    .open = on_open,
    .finish = finish,
};

typedef struct {
    bool has_failures; /* first, for finish() */
    bool is_case[VR_XML_MAX_DEPTH + 1];
} Foreign;

static VrXmlStep on_foreign_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    Foreign *foreign = state;
    foreign->is_case[element->depth + 1] = vr_str_equal(element->name, "testcase");
    foreign->has_failures |= foreign->is_case[element->depth] &&
                             (vr_str_equal(element->name, "failure") || vr_str_equal(element->name, "error"));
    return VR_XML_ENTER;
}

/* Any other document, which may have JUnit's cases under a root of its own. */
const VrXmlFormat vr_foreign_format = {
    .state_size = sizeof(Foreign), .open = on_foreign_open, .finish = finish};
