#include "support.h"
#include "varroa/report/report.h"

#define SECRET "hunter2.token"
#define FAILURE(text) "<testcase name='t'><failure>" text "</failure></testcase>"
#define SARIF(runs) "{'version':'2.1.0','runs':[" runs "]}"

static char *scrub(void *scrubbed_bytes, const char *text)
{
    if (scrubbed_bytes)
        *(size_t *)scrubbed_bytes += strlen(text);
    g_auto(GStrv) parts = g_strsplit(text, SECRET, -1);
    return g_strjoinv("****", parts);
}

static VrReport *report_new(void)
{
    return vr_report_new("/ws/", scrub, NULL);
}

/* Single quotes stand for double ones. */
static const char *add(VrReport *report, const char *path, const char *text, GError **error)
{
    g_autofree char *proper = g_strdelimit(g_strdup(text), "'", '"');
    return vr_report_add(report, path, proper, strlen(proper), error);
}

static json_t *document_of(const char *format, const char *text)
{
    g_autoptr(VrReport) report = report_new();
    g_autoptr(GError) error = NULL;
    const char *found = add(report, "/ws/out/r", text, &error);
    cr_assert_not_null(found, "%s: %.300s", error->message, text);
    cr_assert_str_eq(found, format);
    return vr_report_document(report);
}

/* A line for each item, with the values of the @fields between bars. */
static void expect_items(const json_t *items, const char *const *fields, const char *wanted)
{
    g_autoptr(GString) got = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(items); i++) {
        for (const char *const *field = fields; *field; field++) {
            const json_t *value = vr_json_at(json_array_get(items, i), *field);
            g_autofree char *dumped = value ? vr_json_dump(value, 0) : g_strdup("-");
            g_string_append_printf(got, "%s%c", json_string_value(value) ?: dumped, field[1] ? '|' : '\n');
        }
    }
    cr_assert_str_eq(got->str, wanted, "got\n%swanted\n%s", got->str, wanted);
}

static void expect_tests(const char *text, const char *const *fields, const char *wanted)
{
    json_auto_t *doc = document_of("JUnit", text);
    expect_items(vr_json_at(doc, "tests.items"), fields, wanted);
}

static void expect_findings(const char *format, const char *text, const char *wanted)
{
    json_auto_t *doc = document_of(format, text);
    expect_items(vr_json_at(doc, "findings.items"),
                 LIST("tool", "file", "startLine", "endLine", "startColumn", "endColumn", "rule", "category",
                      "priority", "message"),
                 wanted);
}

static void expect_refusal(const char *path, const char *text, VrErrorCode code, const char *part)
{
    g_autoptr(VrReport) report = report_new();
    g_autoptr(GError) error = NULL;
    cr_assert_null(add(report, path, text, &error), "%.300s", text);
    cr_assert(error->code == (int)code && strstr(error->message, part), "%s: %.300s", error->message, text);
}

/* @piece may hold one %d, for its number. */
static char *repeated(const char *head, const char *piece, int count, const char *tail)
{
    GString *text = g_string_new(head);
    bool numbered = strchr(piece, '%');
    for (int i = 0; i < count; i++) {
        if (numbered)
            g_string_append_printf(text, piece, i);
        else
            g_string_append(text, piece);
    }
    return g_string_free(g_string_append(text, tail), FALSE);
}

static int64_t listed(const json_t *doc, const char *path)
{
    return (int64_t)json_array_size(vr_json_at(doc, path));
}

static void expect_sound(const json_t *doc)
{
    g_autofree char *dumped = vr_json_dump(doc, JSON_COMPACT);
    cr_assert_leq(strlen(dumped), VR_REPORT_MAX_JSON_BYTES);
    json_auto_t *again = vr_json_parse(dumped, strlen(dumped), NULL);
    cr_assert(json_equal(doc, again));
    cr_assert_null(strstr(dumped, SECRET));
    cr_assert_eq(vr_json_int(doc, "tests.passed") + vr_json_int(doc, "tests.failed") +
                     vr_json_int(doc, "tests.skipped"),
                 listed(doc, "tests.items") + vr_json_int(doc, "tests.unlisted"));
    cr_assert_eq(vr_json_int(doc, "findings.total"),
                 listed(doc, "findings.items") + vr_json_int(doc, "findings.unlisted"));
}

static const char junit[] =
    "<testsuite name='S' tests='99'><properties><property name='a'/></properties>"
    "<testcase name='ok'><system-out>noise</system-out></testcase>"
    "<testcase name='skip'><skipped message='later'/></testcase>"
    "<testcase name='both'><skipped message='no'>no</skipped><error type='E'/><skipped/></testcase>"
    "<testcase name='many'><failure message='m1'>t1</failure><failure "
    "message='m2'/><error>t3</error></testcase>"
    "<testcase name='text'><failure message=''>\n  why\n at x\n</failure></testcase>"
    "<testcase name='flaky'><flakyFailure "
    "message='once'><stackTrace>st</stackTrace></flakyFailure></testcase>"
    "<testcase name='rerun'><failure message='1st'/><rerunFailure message='2nd'>x</rerunFailure></testcase>"
    "<testcase name='ctest' status='fail'><system-out>boom\nmore</system-out></testcase>"
    "<testcase name='off' status='notrun'/><testcase name='gt' status='run' result='suppressed'/>"
    "<error message='setup'>" SECRET "</error></testsuite>";

Test(report, junit_verdicts_with_failures_first)
{
    expect_tests(junit, LIST("name", "status", "message", "details"),
                 "S.both|FAILED|E|-\n"
                 "S.many|FAILED|m1|t1\n\nm2\n\nt3\n"
                 "S.text|FAILED|why|why\n at x\n"
                 "S.rerun|FAILED|1st|-\n"
                 "S.ctest|FAILED|boom|boom\nmore\n"
                 "S|FAILED|setup|****\n"
                 "S.skip|SKIPPED|later|-\n"
                 "S.off|SKIPPED|-|-\n"
                 "S.gt|SKIPPED|-|-\n"
                 "S.ok|PASSED|-|-\n"
                 "S.flaky|PASSED|passed on a rerun, after: once|st\n");
}

Test(report, junit_names_do_not_repeat_themselves)
{
    expect_tests(
        "<testsuites name='all'><testsuite name='a'>"
        "<testcase classname='p.C' name='m'/><testcase classname='adds up' name='adds up'/>"
        "<testcase classname='C' name='C::m'/><testcase classname='C' name='Cat'/>"
        "<testcase classname='sorts' name='List sorts'/><testcase classname='test' name='node'/>"
        "<testsuite><testsuite name='a::b'><testcase name='deep'/></testsuite></testsuite>"
        "<testcase name='after'/></testsuite>"
        "<testsuite name='pytest'><testcase classname='' name='test_b'/></testsuite>"
        "<testcase/><failure/></testsuites>",
        LIST("name"),
        "out/r\np.C.m\nadds up\nC::m\nC.Cat\nList sorts\na.node\na::b.deep\na.after\ntest_b\n(unnamed)\n");
    expect_tests("<testcase name='alone'/>", LIST("name", "report"), "alone|out/r\n");
}

Test(report, junit_failures_are_found_wherever_they_are)
{
    const char *const *rows = LIST(
        "<testsuite name='S' errors='2'><testcase name='a'/></testsuite>", "S|FAILED\nS.a|PASSED\n",
        "<testsuites failures='1'><testsuite name='S' failures='1'/></testsuites>", "S|FAILED\n",
        "<testsuites failures='1'><testsuite failures='1'>" FAILURE("") "</testsuite></testsuites>",
        "t|FAILED\n", "<testsuite failures='1'><testcase name='a'><flakyFailure/></testcase></testsuite>",
        "a|PASSED\n", "<testsuite><testcases>" FAILURE("") "</testcases></testsuite>", "t|FAILED\n",
        "<testrun><testsuite>" FAILURE("") "</testsuite></testrun>", "t|FAILED\n",
        "<testcase name='a'><failures><failure/></failures></testcase>", "a|FAILED\n",
        "<testcase name='a'><testcase/>" FAILURE("") "</testcase>", "a|FAILED\n",
        "<testcase name='a'><testcase><skipped/></testcase></testcase>", "a|PASSED\n",
        "<testcase name='a' status='notrun' result='failed'/>", "a|FAILED\n",
        "<testcase name='a' status='timeout'/>", "a|FAILED\n",
        "<testsuite><system-err><error/></system-err><log><error/></log><testcase name='a'/></testsuite>",
        "a|PASSED\n");
    for (; *rows; rows += 2)
        expect_tests(rows[0], LIST("name", "status"), rows[1]);
}

Test(report, another_format_of_tests_is_broken_only_if_it_counts_a_failure)
{
    const char *const *rows =
        LIST("<test-run failed='%d'/>", "<test-results errors='%d'/>",
             "<testng-results failed='%d' passed='3'/>", "<assemblies><assembly failed='%d'/></assemblies>",
             "<TestRun xmlns='urn:x'><ResultSummary><Counters failed='%d'/></ResultSummary></TestRun>",
             "<robot><statistics><total><stat fail='%d'/></total></statistics></robot>");
    for (; *rows; rows++) {
        g_autofree char *passed = g_strdup_printf(*rows, 0), *failed = g_strdup_printf(*rows, 2);
        expect_refusal("r", passed, VR_ERROR_NOT_FOUND, "not a JUnit");
        expect_refusal("r", failed, VR_ERROR_INVALID, "counts failed tests");
    }
}

Test(report, junit_times_in_any_locale)
{
    const char *const *rows =
        LIST("0.0005", "1\n", "1,5", "1500\n", "1,234.5", "1234500\n", "1.234,5", "1234500\n", "1\u00a0234,5",
             "1234500\n", "1,000,000", "1000000000\n", "2e-3", "2\n", "3s", "3000\n", "-1", "-\n", "NaN",
             "-\n", "1e99", "-\n", "1:02", "-\n");
    for (; *rows; rows += 2) {
        g_autofree char *text = g_strdup_printf("<testcase time='%s'/>", rows[0]);
        expect_tests(text, LIST("durationMs"), rows[1]);
    }
}

static const char checkstyle[] =
    "<checkstyle><file name='/ws/x/../A.java'>"
    "<error line='3' column='4' severity='error' message='m' source='c.checks.naming.NameCheck'/>"
    "<error line='0' source='c.checks.TodoCheck'/><error severity='ignore'/></file>"
    "<file name='/wsx/B'><error line='x' source='SC2086' message='q'/></file></checkstyle>";
static const char pmd[] =
    "<pmd xmlns='urn:x'><file name='./A'><violation beginline='1' endline='2' begincolumn='3' endcolumn='4' "
    "rule='R' ruleset='Design' priority='3'>\nwhy\n</violation></file><suppressedviolation/></pmd>";
static const char cpd[] = "<pmd-cpd><file path='/ws/A'/><duplication lines='5'><file path='/ws/A' line='1'/>"
                          "<file path='B' line='7' endline='12' column='2' endcolumn='3'/>"
                          "<codefragment>x</codefragment></duplication></pmd-cpd>";
static const char spotbugs[] =
    "<BugCollection><Project><SrcDir>/ws/resources</SrcDir><SrcDir>/ws/src</SrcDir><SrcDir>/ws/gen</SrcDir></"
    "Project>"
    "<BugInstance type='NP' category='BAD' "
    "priority='1'><ShortMessage>s</ShortMessage><LongMessage>l</LongMessage>"
    "<Class><SourceLine sourcepath='p/A' start='1' end='99'/></Class><SourceLine sourcepath='p/A' start='5'/>"
    "<SourceLine sourcepath='p/A' start='7' end='8' primary='true'/></BugInstance>"
    "<BugInstance type='EQ'><Class><SourceLine sourcepath='p/B' start='1'/></Class>"
    "<Method><SourceLine sourcepath='p/B' start='4'/></Method>"
    "<Method><SourceLine sourcepath='java/X' start='9'/></Method></BugInstance></BugCollection>";
static const char sarif[] =
    SARIF("{'results':[{'ruleId':'R','ruleId':'A','message':{'text':'{{x}} \\u0000\\ud800\\ud83d\\ude00'},"
          "'locations':[{'physicalLocation':{'artifactLocation':{'uri':'file:///ws/a%20b.c'},"
          "'region':{'startLine':1,'endLine':99999999999999999999,'startColumn':'3'}}}]},"
          "{'ruleIndex':0,'message':{'id':'m','arguments':['v']},"
          "'locations':[{'physicalLocation':{'artifactLocation':{'index':0}}}]},"
          "{'kind':'pass'},{'baselineState':'absent'},{'suppressions':[{'kind':'inSource'}]}],"
          "'artifacts':[{'location':{'uri':'c.c','uriBaseId':'SRC'}}],"
          "'originalUriBaseIds':{'SRC':{'uri':'src/','uriBaseId':'TOP'},'TOP':{'uri':'file:/ws/'}},"
          "'tool':{'driver':{'name':'one','rules':[{'id':'A','defaultConfiguration':{'level':'error'},"
          "'properties':{'category':'c'},'messageStrings':{'m':{'text':'{{{0}}} {1}'}}}]}}},"
          "{'tool':{'driver':{'name':'two','globalMessageStrings':{'g':{'text':'global'}}},"
          "'extensions':[{'rules':[{'id':'X','defaultConfiguration':{'level':'note'}}]}]},"
          "'results':[{'rule':{'id':'B'},'message':{'id':'g'},'suppressions':[{'status':'rejected'}]},"
          "{'rule':{'index':0,'toolComponent':{'index':0}}}]}");

Test(report, checkstyle)
{
    expect_findings("Checkstyle", checkstyle,
                    "Checkstyle|A.java|3|-|4|-|NameCheck|naming|error|m\n"
                    "Checkstyle|A.java|-|-|-|-|TodoCheck|miscellaneous|-|\n"
                    "Checkstyle|/wsx/B|-|-|-|-|SC2086|-|-|q\n");
}

Test(report, pmd)
{
    expect_findings("PMD", pmd, "PMD|A|1|2|3|4|R|Design|3|why\n");
}

Test(report, cpd)
{
    expect_findings("CPD", cpd,
                    "CPD|A|1|5|-|-|DuplicatedCode|-|-|Duplicated code (5 lines), also at B:7\n"
                    "CPD|B|7|12|2|3|DuplicatedCode|-|-|Duplicated code (5 lines), also at A:1\n");
    g_autofree char *many =
        repeated("<pmd-cpd><duplication>", "<file path='f%d' line='1'/>", 9, "</duplication></pmd-cpd>");
    json_auto_t *doc = document_of("CPD", many);
    expect_items(vr_json_at(doc, "findings.items"), LIST("file"), "f0\nf1\nf2\nf3\nf4\nf5\nf6\nf7\nf8\n");
}

Test(report, spotbugs)
{
    expect_findings("SpotBugs", spotbugs,
                    "SpotBugs|src/p/A|7|8|-|-|NP|BAD|1|l\nSpotBugs|src/p/B|4|-|-|-|EQ|-|-|EQ\n");
}

Test(report, sarif)
{
    expect_findings("SARIF", sarif,
                    "one|a b.c|1|-|3|-|A|c|error|{{x}} \ufffd\ufffd\U0001F600\n"
                    "one|src/c.c|-|-|-|-|A|c|error|{v} {1}\n"
                    "two||-|-|-|-|B|-|warning|global\n"
                    "two||-|-|-|-|X|-|note|X\n");
    expect_findings("SARIF", "{'runs':[{'results':[{'message':{'text':'bare'}}]}]}",
                    "SARIF||-|-|-|-|-|-|warning|bare\n");
}

#define BUG(more) "<BugInstance type='T'><Class classname='C'/><Method name='m'/>" more "</BugInstance>"
#define RESULT(more) "{'ruleId':'R'" more "}"

Test(report, a_repeated_finding_counts_once)
{
    const struct {
        const char *text;
        int alone, twice;
    } rows[] = {
        {"<checkstyle><file name='/ws/A'><error line='1'/><error line='1'/><error "
         "line='2'/></file></checkstyle>",
         2, 2},
        {"<pmd><file name='A'><violation>x</violation><violation>x</violation></file></pmd>", 1, 2},
        {"<BugCollection>" BUG("<String value='1'/>") BUG("<String value='2'/>") "</BugCollection>", 1, 2},
        {"<BugCollection>" BUG("<Field name='a'/>") BUG("<Field name='b'/>") "</BugCollection>", 2, 4},
        {SARIF("{'results':[" RESULT("") "," RESULT("") "," RESULT(",'fingerprints':{'a':'1'}") "]}"), 2, 4},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(VrReport) report = report_new();
        add(report, "a", rows[i].text, NULL);
        json_auto_t *alone = vr_report_document(report);
        add(report, "b", rows[i].text, NULL);
        json_auto_t *twice = vr_report_document(report);
        cr_expect_eq(vr_json_int(alone, "findings.total"), rows[i].alone, "%s", rows[i].text);
        cr_expect_eq(vr_json_int(twice, "findings.total"), rows[i].twice, "%s", rows[i].text);
    }
}

Test(report, what_a_tool_could_not_analyse_is_not_clean)
{
    expect_findings("PMD", "<pmd><error filename='/ws/A' msg='why'/><configerror/></pmd>",
                    "PMD|A|-|-|-|-|NotAnalysed|-|error|why\n");
    expect_findings("CPD", "<pmd-cpd><error filename='A' msg='why'/></pmd-cpd>",
                    "CPD|A|-|-|-|-|NotAnalysed|-|error|why\n");
    expect_findings("Checkstyle", "<checkstyle><file name='A'><exception/></file></checkstyle>",
                    "Checkstyle|A|-|-|-|-|NotAnalysed|-|error|The file could not be analysed\n");
    const char *const *unfinished =
        LIST(SARIF("{}"), SARIF("{'results':null}"),
             SARIF("{'results':[],'invocations':[{'executionSuccessful':false}]}"),
             SARIF("{'results':[{}],'invocations':[{'executionSuccessful':false,'toolExecutionNotifications':"
                   "[{'level':'error'}]}]}"));
    for (; *unfinished; unfinished++)
        expect_refusal("r", *unfinished, VR_ERROR_INVALID, "did not finish");
    expect_findings("SARIF", SARIF("{'invocations':[{'executionSuccessful':true}]}"), "");
}

Test(report, windows_paths_keep_their_drive_or_become_relative)
{
    g_autoptr(VrReport) report = vr_report_new("c:\\ws", NULL, NULL);
    add(report, "r",
        SARIF("{'results':[{'analysisTarget':{'uri':'file:///C:/x'}},{'analysisTarget':{'uri':'file:///c%3A/"
              "ws/a'}}]}"),
        NULL);
    add(report, "r", "<checkstyle><file name='C:\\ws\\src\\B'><error/></file></checkstyle>", NULL);
    json_auto_t *doc = vr_report_document(report);
    expect_items(vr_json_at(doc, "findings.items"), LIST("file"), "C:/x\na\nsrc/B\n");
}

static void expect_message(const char *bytes, size_t length, const char *wanted)
{
    g_autoptr(VrReport) report = vr_report_new(NULL, NULL, NULL);
    g_autoptr(GError) error = NULL;
    cr_assert_not_null(vr_report_add(report, "r", bytes, length, &error), "%s: %s", error->message, bytes);
    json_auto_t *doc = vr_report_document(report);
    expect_items(vr_json_at(doc, "tests.items"), LIST("message"), wanted);
}
#define EXPECT_MESSAGE(literal, wanted) expect_message(literal, sizeof(literal) - 1, wanted "\n")

Test(report, files_as_they_are_saved)
{
    EXPECT_MESSAGE("\xEF\xBB\xBF\r\n <?xml version='1.0' encoding='UTF-16'?>\r\n" FAILURE("é\r\nx"), "é");
    EXPECT_MESSAGE("<?xml version='1.0' encoding='ISO-8859-1'?>" FAILURE("\xE9\x80"), "é€");
    EXPECT_MESSAGE("<?xml version='1.1' encoding='ISO-8859-15'?>" FAILURE("\xA4"), "€");
    EXPECT_MESSAGE("<?xml version='1.0' encoding='unheard-of'?>" FAILURE("é"), "é");
    EXPECT_MESSAGE("<!DOCTYPE testcase SYSTEM 'absent.dtd'>" FAILURE("x"), "x");
    EXPECT_MESSAGE("<j:testcase xmlns:j='u'><j:failure j:message='x'/></j:testcase>", "x");
    EXPECT_MESSAGE(FAILURE("\033[1;31mr\033[0m\0\1\xFF\xEF\xBF\xBF\033[<b/>"), "r\ufffd[");
    EXPECT_MESSAGE(FAILURE("&#27;[31mr&#x1B;[m&#0;&#xD800;&#99999999999999999999;&#65;"), "rA");
    EXPECT_MESSAGE(FAILURE("<!-- <![CDATA[ -->&#1;<![CDATA[&#1;]]>&#1;"), "&#1;");

    for (const char *const *encoding = LIST("UTF-16", "UTF-16LE", "UTF-16BE"); *encoding; encoding++) {
        gsize length;
        g_autofree char *wide =
            g_convert(FAILURE("é\U0001F600"), -1, *encoding, "UTF-8", NULL, &length, NULL);
        expect_message(wide, length, "é\U0001F600\n");
    }
}

Test(report, a_broken_report_is_told_from_another_kind_of_file)
{
    expect_refusal("r.XML", " \n", VR_ERROR_INVALID, "line 1: the file is empty");
    expect_refusal("r.sarif", "", VR_ERROR_INVALID, "empty");
    expect_refusal("r", "\n\n<testsuite>\n<testcase/>", VR_ERROR_INVALID, "line 4: the file ends too soon");
    expect_refusal("r.xml", "<project>\n</x>", VR_ERROR_INVALID, "line 2: mismatched tag");
    expect_refusal("r.xml", "BUILD FAILED", VR_ERROR_INVALID, "line 1");
    expect_refusal("r.sarif", "{\n'a':", VR_ERROR_INVALID, "line 2");
    expect_refusal("r.json", "{'version':'2.1.0','runs':[", VR_ERROR_INVALID, "ends too soon");
    expect_refusal("r", "{'$schema':'sarif-1','version':'1.0.0','runs':[]}", VR_ERROR_INVALID, "2.1.0");
    expect_refusal("r", SARIF("{'results':[]},{'results':1}"), VR_ERROR_INVALID, "runs[1]");

    const char *const *others =
        LIST("pom.xml", "<project><testcase/></project>", "a.xml", "<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>",
             "a.html", "<html><br></html>", "a.json", "{'runs':[1]}", "a.json", "{,", "a.sarif", "[]",
             "a.txt", "", "a.jar", "PK");
    for (; *others; others += 2)
        expect_refusal(others[0], others[1], VR_ERROR_NOT_FOUND, "not a JUnit");
}

Test(report, files_that_would_take_too_much_are_refused)
{
    expect_refusal("r", "<!DOCTYPE a [<!ENTITY b SYSTEM 'absent'>]>" FAILURE("&b;"), VR_ERROR_INVALID,
                   "DOCTYPE");
    expect_refusal("r", "<!DOCTYPE a [<!ENTITY b 'x'><!ENTITY c '&b;&b;'>]>" FAILURE("&c;"), VR_ERROR_INVALID,
                   "DOCTYPE");
    expect_refusal("r", "<!DOCTYPE a [<!ATTLIST testcase name CDATA 'x'>]><testcase/>", VR_ERROR_INVALID,
                   "DOCTYPE");
    g_autofree char *deep_xml = repeated("", "<testsuite>", 1000, "");
    expect_refusal("r", deep_xml, VR_ERROR_TOO_LARGE, "nested");
    g_autofree char *names = repeated("<testsuite>", "<n%d/>", 1500000, "</testsuite>");
    expect_refusal("r", names, VR_ERROR_TOO_LARGE, "names");
    g_autofree char *deep_json = repeated("", "{'a':", 1000, "");
    expect_refusal("r.sarif", deep_json, VR_ERROR_TOO_LARGE, "nested");
    g_autofree char *wide_json = repeated("{'runs':[", "0,", 1000000, "0]}");
    expect_refusal("r.sarif", wide_json, VR_ERROR_TOO_LARGE, "values");
    g_autofree char *huge = g_strnfill(VR_REPORT_MAX_FILE_BYTES + 1, '<');
    expect_refusal("r", huge, VR_ERROR_TOO_LARGE, "64 MiB");
}

Test(report, secrets_go_before_a_text_is_cut_or_split)
{
    g_autofree char *text = repeated("<testcase name='", "é", 507, SECRET SECRET SECRET "'/>");
    g_autofree char *wanted = repeated("", "é", 507, "*******...\n");
    expect_tests(text, LIST("name"), wanted);
    expect_tests(FAILURE("hunter2\033[0m.token"), LIST("message"), "****\n");
    expect_findings("Checkstyle",
                    "<checkstyle><file name='" SECRET "'><error source='" SECRET "'/></file></checkstyle>",
                    "Checkstyle|****|-|-|-|-|****|-|-|\n");
    expect_findings("SARIF", SARIF("{'results':[{'message':{'text':'hunter2\\u001b[0m.token'}}]}"),
                    "SARIF||-|-|-|-|-|-|warning|****\n");
}

Test(report, a_text_that_many_items_share_is_scrubbed_once)
{
    const char *const *rows = LIST(
        "<testsuite name='", "'>", "<testcase/>", "</testsuite>", "<pmd><file name='", "'>", "<violation/>",
        "</file></pmd>", "{'runs':[{'tool':{'driver':{'name':'", "'}},'results':[", "{},", "{}]}]}");
    for (; *rows; rows += 4) {
        size_t scrubbed_bytes = 0;
        g_autoptr(VrReport) report = vr_report_new("/ws", scrub, &scrubbed_bytes);
        g_autofree char *head = repeated(rows[0], "0123456789", 100000, rows[1]);
        g_autofree char *text = repeated(head, rows[2], 50, rows[3]);
        cr_assert_not_null(add(report, "r", text, NULL));
        cr_assert_lt(scrubbed_bytes, 2 * strlen(text));
    }
}

static void add_many(VrReport *report, const char *head, const char *piece, int count, const char *tail)
{
    g_autofree char *text = repeated(head, piece, count, tail);
    cr_assert_not_null(add(report, "r", text, NULL));
}

Test(report, failed_tests_are_the_last_to_be_left_out)
{
    g_autoptr(VrReport) report = report_new();
    g_autofree char *traced =
        repeated("<testcase><failure message='m'>", "\\\\\\\\", 6000, "</failure></testcase>");
    add_many(report, "<testsuite>", "<testcase/>", 60000, "</testsuite>");
    add_many(report, "<pmd><file>", "<violation rule='%d'/>", 10, "</file></pmd>");
    add_many(report, "<testsuite>", traced, 200, "</testsuite>");
    json_auto_t *doc = vr_report_document(report);
    expect_sound(doc);
    const json_t *items = vr_json_at(doc, "tests.items");
    cr_assert_eq(vr_json_int(doc, "tests.passed"), 60000);
    cr_assert_eq(listed(doc, "findings.items"), 10);
    cr_assert_not_null(vr_json_at(json_array_get(items, 0), "details"));
    cr_assert_null(vr_json_at(json_array_get(items, 199), "details"));
    cr_assert_str_eq(vr_json_text(json_array_get(items, 199), "status"), "FAILED");
    cr_assert_str_eq(vr_json_text(json_array_get(items, 200), "status"), "PASSED");

    g_autofree char *wordy = repeated("<testcase><failure message='", "\\\\\\\\", 500, "'/></testcase>");
    add_many(report, "<testsuite>", wordy, 2000, "</testsuite>");
    add_many(report, "<testsuite>", "<testcase/>", 1, "</testsuite>");
    json_auto_t *full = vr_report_document(report);
    expect_sound(full);
    items = vr_json_at(full, "tests.items");
    cr_assert_eq(vr_json_int(full, "tests.failed"), 2200);
    cr_assert_eq(vr_json_int(full, "findings.unlisted"), 10);
    cr_assert_gt(json_array_size(items), 1500);
    cr_assert_str_eq(vr_json_text(json_array_get(items, json_array_size(items) - 1), "status"), "FAILED");
}

static json_t *random_part(GRand *random, VrReport *report)
{
    g_autofree char *message = g_strnfill((gsize)g_rand_int_range(random, 1000, 2000), 'm');
    g_autofree char *details = g_strnfill(15000, 'd');
    g_autofree char *failed =
        g_strdup_printf("<testcase><failure message='%s'>%s</failure></testcase>", message, details);
    g_autofree char *skipped = g_strdup_printf("<testcase><skipped message='%s'/></testcase>", message);
    add_many(report, "<testsuite>", failed, g_rand_int_range(random, 0, 40), "</testsuite>");
    add_many(report, "<testsuite>", skipped, g_rand_int_range(random, 0, 800), "</testsuite>");
    vr_report_add_broken(report, "a", "why");
    vr_report_add_broken(report, "b", "why");
    return vr_report_document(report);
}

Test(report, parts_stay_within_their_room_and_lose_no_failure)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(VrReport) merged = report_new(), whole = report_new();
    VrReportRoom *room = vr_report_room_new();
    json_auto_t *records = json_array();
    size_t stored = 0;
    for (int step = 0; step < 24; step++) {
        g_autoptr(VrReport) report = vr_report_new(NULL, NULL, NULL);
        json_auto_t *unfitted = random_part(random, report);
        vr_report_add_document(whole, unfitted);
        json_array_append_new(records, vr_report_fit(report, room));
        json_auto_t *part = vr_report_document(report);
        vr_report_add_document(merged, part);
        stored += json_dumpb(part, NULL, 0, JSON_COMPACT);
        /* A restart. */
        vr_report_room_unref(room);
        room = vr_report_room_new();
        for (size_t i = 0; i < json_array_size(records); i++)
            vr_report_room_restore(room, json_array_get(records, i));
    }
    vr_report_room_unref(room);
    json_auto_t *got = vr_report_document(merged), *wanted = vr_report_document(whole);
    expect_sound(got);
    cr_assert_lt(stored, VR_REPORT_MAX_JSON_BYTES * 3 / 2);
    cr_assert(json_equal(vr_json_at(got, "broken"), vr_json_at(wanted, "broken")));
    cr_assert_eq(vr_json_int(got, "tests.skipped"), vr_json_int(wanted, "tests.skipped"));
    for (size_t i = 0; i < (size_t)vr_json_int(wanted, "tests.failed"); i++)
        cr_assert(json_equal(json_array_get(vr_json_at(got, "tests.items"), i),
                             json_array_get(vr_json_at(wanted, "tests.items"), i)));
}

static void mutate(GRand *random, GString *text)
{
    int at = g_rand_int_range(random, 0, (int)text->len + 1);
    int length = g_rand_int_range(random, 0, MIN((int)text->len - at, 60) + 1);
    g_autofree char *part = g_strndup(text->str + at, (gsize)length);
    switch (g_rand_int_range(random, 0, 6)) {
    case 0:
        g_string_truncate(text, (gsize)at);
        break;
    case 1:
        g_string_erase(text, at, length);
        break;
    case 2:
        g_string_insert(text, g_rand_int_range(random, 0, (int)text->len + 1), part);
        break;
    case 3:
        g_string_insert_c(text, at, (char)g_rand_int(random));
        break;
    default:
        g_string_insert(
            text, at + (int)strcspn(text->str + at, "<\""),
            pick(random, LIST(SECRET, "\033[", "&#", "\\u", "\xF0\x9F", "<![CDATA[", "<error/>", "<file/>",
                              "<testcase/>", "<Project/>", "<BugInstance/>", "<violation/>", "%0")));
    }
}

Test(report, a_damaged_file_is_added_whole_or_not_at_all)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int added = 0, rounds = 4000;
    for (int round = 0; round < rounds; round++) {
        g_autoptr(VrReport) report = report_new();
        add(report, "first", FAILURE("a\nb"), NULL);
        json_auto_t *before = vr_report_document(report);
        g_autoptr(GString) text =
            g_string_new(pick(random, LIST(junit, checkstyle, pmd, cpd, spotbugs, sarif)));
        g_strdelimit(text->str, "'", '"');
        for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
            mutate(random, text);
        /* An exact copy, so that a sanitizer sees any read past the end. */
        g_autofree char *bytes = g_memdup2(text->str, text->len);
        g_autoptr(GError) error = NULL;
        const char *format =
            vr_report_add(report, pick(random, LIST("r", "r.xml", "r.sarif")), bytes, text->len, &error);
        json_auto_t *after = vr_report_document(report);
        expect_sound(after);
        cr_assert(format ? !error : error && !strstr(error->message, SECRET) && json_equal(before, after));
        added += format != NULL;
    }
    cr_assert(added > rounds / 10 && added < rounds * 9 / 10, "%d", added);
}
