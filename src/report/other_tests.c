/* Test reports that Varroa does not read. Tools leave them beside their JUnit reports, so one is passed over,
 * unless it counts a failure that might then be missed. */
#include "varroa/base/text.h"
#include "xml.h"

static VrXmlStep on_open(void *state, VrSink *sink, const VrXmlElement *element)
{
    static const char *const counters[] = {"fail",   "failed",  "failures", "error",
                                           "errors", "timeout", "aborted"};
    /* The elements that sum up: in TestNG, NUnit 3 and 2, xUnit.net, TRX, Robot Framework and Catch2. */
    static const char *const summaries[] = {"testng-results", "test-run", "test-results",        "assembly",
                                            "Counters",       "stat",     "OverallResultsCases", NULL};
    bool *has_failures = state;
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
              "Catch"},
    .state_size = sizeof(bool),
    .open = on_open,
    .finish = finish,
};
