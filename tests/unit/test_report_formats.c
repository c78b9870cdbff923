/* The formats that a step asks for by name: tools' text, other frameworks' tests, and coverage. */
#include "support.h"
#include "varroa/report/report.h"

static VrReport *read_as(const char *format, const char *text, const char *filters)
{
    VrReport *report = vr_report_new("/ws", NULL, NULL);
    json_auto_t *described = json_loads(filters ?: "[]", 0, NULL);
    g_autoptr(GError) error = NULL;
    vr_report_expect(report, format, NULL);
    vr_report_filter(report, described);
    cr_expect(vr_report_add(report, "r", text, strlen(text), &error), "%s: %s", format,
              error ? error->message : "");
    return report;
}

/* Each finding's severity, file, line, category or rule, and message. */
static char *findings_in(const char *format, const char *text, const char *filters)
{
    g_autoptr(VrReport) report = read_as(format, text, filters);
    json_auto_t *document = vr_report_document(report), *measures = vr_report_measures(report);
    GString *out = g_string_new(NULL);
    const json_t *item;
    size_t i;
    json_array_foreach (vr_json_at(document, "findings.items"), i, item)
        g_string_append_printf(
            out, "%c|%s|%d|%s|%s;", vr_json_text(measures, "marks")[i * VR_REPORT_MARK_BYTES],
            vr_json_text(item, "file"), (int)vr_json_int(item, "startLine"),
            vr_json_str(item, "rule") ?: vr_json_text(item, "category"), vr_json_text(item, "message"));
    return g_string_free(out, FALSE);
}

static const char *const warnings[][3] = {
    {"gcc",
     "a.c: In function 'f':\n/ws/a.c:3:9: warning: unused [-Wunused-variable]\n    3 | int x;\na.c:1:1: "
     "note: here\n",
     "N|a.c|3|unused-variable|unused [-Wunused-variable];"},
    {"gcc",
     "[one] \033[1ma.c:1:10: \033[31mfatal error: \033[mx.h: No such file\n/usr/bin/ld: a.c:(.text+0x5): "
     "undefined reference to `g'\n",
     "E|a.c|1||x.h: No such file;H|a.c|0||undefined reference to `g';"},
    {"clang", "C:\\w\\a.c:2:3: warning: unused [-Wunused]\n1 warning generated.\n",
     "N|C:\\w\\a.c|2|-Wunused|unused;"},
    {"clangTidy", "/ws/a.c:2:3: warning: dead [clang-analyzer-deadcode]\nb.c:1:1: warning: plain\n",
     "N|a.c|2|clang-analyzer-deadcode|dead;"},
    {"msBuild",
     "  2>src\\a.cpp(7,12): warning C4101: 'x': unused [C:\\w\\a.vcxproj]\nLINK : fatal error LNK1104: no "
     "file\n    0 Warning(s)\n",
     "N|src\\a.cpp|7|C4101|'x': unused;E|LINK|0|LNK1104|no file;"},
    {"java",
     "[WARNING] /ws/A.java:[4,9] [deprecation] old\n[INFO] /ws/A.java:[1,1] x\n    [javac] B.java:2: error: "
     "no\n",
     "N|A.java|4|deprecation|old;E|B.java|2||no;"},
    {"errorProne", "[ERROR] /ws/A.java:[4,9] [DeadException] made\nA.java:2: warning: [unchecked] x\n",
     "E|A.java|4|DeadException|made;"},
    {"javaDoc", "[WARNING] /ws/A.java:4: warning: no @param\n", "N|A.java|4||no @param;"},
    {"kotlin", "w: file:///ws/A.kt:3:9 Unused\ne: /ws/B.kt: (1, 2): Wrong\n",
     "N|A.kt|3||Unused;E|B.kt|1||Wrong;"},
    {"cmake",
     "[b] CMake Warning (dev) at CMakeLists.txt:3 (message):\n[b] [10:02]   first\n[b]   second\n[b] \nCMake "
     "Error: no source\n",
     "N|CMakeLists.txt|3|(message)|first second;E||0||no source;"},
    {"eclipse",
     "----------\n1. WARNING in /ws/A.java (at line 3)\n\timport a.B;\n\t       ^^^\nThe import is never "
     "used\n----------\n",
     "N|A.java|3||The import is never used;"},
    {"cppLint", "a.cc:0:  No copyright.  [legal/copyright] [5]\nDone processing a.cc\n",
     "H|a.cc|0|legal/copyright|No copyright.;"},
    {"flake8", "./a.py:1:1: F401 'os' unused\na.py:2:1: W391 blank\n",
     "H|a.py|1|F401|'os' unused;N|a.py|2|W391|blank;"},
    {"pyLint", "a.py:1: [C0114(missing-doc), ] Missing\na.py:2:0: E0602: Undefined (undefined-variable)\n",
     "L|a.py|1|missing-doc|Missing;H|a.py|2|undefined-variable|Undefined;"},
    {"myPy", "a.py:1: error: Bad  [assignment]\na.py:1: note: x\n", "E|a.py|1|assignment|Bad;"},
    {"sphinxBuild", "/ws/a.rst:4: WARNING: short\n/ws/b.rst: WARNING: alone\n",
     "N|a.rst|4||short;N|b.rst|0||alone;"},
    {"yamlLint", "a.yml:1:1: [warning] no start (document-start)\n", "N|a.yml|1|document-start|no start;"},
    {"goVet", "# pkg\n./a.go:5:2: unreachable code\n", "N|a.go|5||unreachable code;"},
    {"mavenConsole", "[WARNING] old plugin\n[WARNING] \n[INFO] x\n", "N||0||old plugin;"},
    {"doxygen", "/ws/a.h:3: warning: not documented\n", "N|a.h|3||not documented;"},
    {"gcc", "", ""},
    {"eclipse",
     "<compiler><sources><source path='/ws/A.java'><problems><problem id='Unused' line='3' "
     "severity='WARNING'>"
     "<message value='m'/></problem></problems><tasks><task><message "
     "value='t'/></task></tasks></source></sources></compiler>",
     "N|A.java|3|Unused|m;"},
    {"Cppcheck",
     "<results><errors><error id='leak' severity='error' msg='m'><location file='a.c' line='2'/>"
     "<location file='b.c' line='9'/></error></errors></results>",
     "H|a.c|2|leak|m;"},
    {"Issues",
     "<report><issue><fileName>a</fileName><lineStart>2</lineStart><severity>LOW</severity><message>m</"
     "message>"
     "</issue></report>",
     "L|a|2||m;"},
};

Test(report_formats, each_tools_findings_are_the_same_in_a_file_as_saved_and_in_a_logs_excerpt)
{
    for (size_t i = 0; i < G_N_ELEMENTS(warnings); i++) {
        g_autoptr(GString) saved = g_string_new(warnings[i][1]), excerpt = g_string_new(NULL);
        g_string_replace(saved, "\n", "\r\n", 0);
        g_string_prepend(saved, "\xEF\xBB\xBF");
        vr_report_excerpt(warnings[i][0], saved->str, saved->len, excerpt);
        const char *texts[] = {warnings[i][1], saved->str,
                               *warnings[i][1] == '<' ? warnings[i][1] : excerpt->str};
        for (size_t j = 0; j < G_N_ELEMENTS(texts); j++) {
            g_autofree char *found = findings_in(warnings[i][0], texts[j], NULL);
            cr_expect_str_eq(found, warnings[i][2], "%s, form %zu: %s", warnings[i][0], j, found);
        }
    }
}

Test(report_formats, a_finding_must_match_no_exclusion_and_some_inclusion)
{
    g_autofree char *found =
        findings_in("clang",
                    "src/a.c:1: warning: one [-Wa]\nsrc/b.c:1: warning: two [-Wb]\nlib/c.c:1: warning: three "
                    "[-Wa]\nd.c:1: warning: four\n",
                    "[{\"property\": \"File\", \"pattern\": \"/src/\", \"includes\": true},"
                    " {\"property\": \"Message\", \"pattern\": \"^four\", \"includes\": true},"
                    " {\"property\": \"Category\", \"pattern\": \"Wb\"}]");
    cr_expect_str_eq(found, "N|src/a.c|1|-Wa|one;N|d.c|1||four;");
}

Test(report_formats, other_frameworks_tests_have_their_names_and_verdicts)
{
    static const char *const cases[][3] = {
        {"CTest",
         "<Site><Testing><TestList><Test>./a</Test></TestList><Test Status='passed'><Name>a</Name></Test>"
         "<Test Status='failed'><Name>b</Name><Results><NamedMeasurement><Value>1</Value></NamedMeasurement>"
         "<Measurement><Value>why</Value></Measurement></Results></Test><Test "
         "Status='notrun'><Name>c</Name></Test></Testing></Site>",
         "F b why;S c ;P a ;"},
        {"NUnit",
         "<test-results><test-suite result='Failure'><test-case name='a' executed='True' "
         "success='False'><failure>"
         "<message>why</message></failure></test-case><test-case name='b' "
         "executed='False'/></test-suite></test-results>",
         "F a why;S b ;"},
        {"NUnit",
         "<test-run><test-suite result='Failed'><test-case name='a' fullname='T.a' "
         "result='Passed'/></test-suite></test-run>",
         "F r the run of the tests failed, though none of them did;P T.a ;"},
        {"xUnit.net",
         "<assemblies><assembly><collection><test name='a' result='Pass'/><test name='b' result='Skip'>"
         "<reason>why</reason></test></collection></assembly></assemblies>",
         "S b why;P a ;"},
        {"MSTest",
         "<TestRun><Results><UnitTestResult testName='a' "
         "outcome='Timeout'><Output><ErrorInfo><Message>why</Message>"
         "</ErrorInfo></Output></UnitTestResult></Results><ResultSummary outcome='Failed'/></TestRun>",
         "F a why;"},
        {"Boost.Test",
         "<TestLog><TestSuite name='s'><TestCase name='a'><Error>why</Error></TestCase>"
         "<TestCase name='b' skipped='yes'/><TestCase "
         "name='c'><Info>x</Info></TestCase></TestSuite></TestLog>",
         "F s.a why;S s.b ;P s.c ;"},
        {"CppUnit",
         "<TestRun><FailedTests><FailedTest "
         "id='1'><Name>a</Name><Message>why</Message></FailedTest></FailedTests>"
         "<SuccessfulTests><Test "
         "id='2'><Name>b</Name></Test></SuccessfulTests><Statistics><Tests>2</Tests></Statistics></TestRun>",
         "F a why;P b ;"},
        {"QtTest",
         "<TestCase name='s'><TestFunction name='a'><Incident "
         "type='fail'><Description>why</Description></Incident>"
         "<Incident type='pass'/></TestFunction><TestFunction name='b'><Incident "
         "type='skip'/></TestFunction></TestCase>",
         "F s.a why;S s.b ;"},
        {"UnitTest++",
         "<unittest-results><test name='a'><failure message='why'/></test><test "
         "name='b'/></unittest-results>",
         "F a why;P b ;"},
        {"Check",
         "<testsuites><suite><test "
         "result='error'><id>a</id><message>why</message></test></suite></testsuites>",
         "F a why;"},
        {"CUnit",
         "<CUNIT_TEST_RUN_REPORT><CUNIT_RUN_TEST_FAILURE><TEST_NAME> a </TEST_NAME><CONDITION>why</CONDITION>"
         "</CUNIT_RUN_TEST_FAILURE></CUNIT_TEST_RUN_REPORT>",
         "F a why;"},
        {"Valgrind",
         "<valgrindoutput><error><kind>Leak</kind><xwhat><text>why</text></xwhat></error></valgrindoutput>",
         "F Leak why;"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(VrReport) report = read_as(cases[i][0], cases[i][1], NULL);
        json_auto_t *document = vr_report_document(report);
        g_autoptr(GString) found = g_string_new(NULL);
        const json_t *item;
        size_t j;
        json_array_foreach (vr_json_at(document, "tests.items"), j, item)
            g_string_append_printf(found, "%c %s %s;", *vr_json_text(item, "status"),
                                   vr_json_text(item, "name"), vr_json_text(item, "message"));
        cr_expect_str_eq(found->str, cases[i][2], "%s: %s", cases[i][0], found->str);
    }
}

Test(report_formats, a_line_counts_once_and_is_covered_if_any_whole_report_says_so)
{
    g_autoptr(VrReport) report = read_as("LCOV",
                                         "TN:\nSF:/ws/"
                                         "a.c\nFN:1,3,f\nFN:5,g\nFNDA:2,f\nDA:1,2\nDA:2,0\nDA:3,0\nBRDA:1,0,"
                                         "0,1\nBRDA:1,0,1,-\nend_of_record\n",
                                         NULL);
    const char *other = "SF:a.c\r\nDA:1,0\r\nDA:2,7\r\nend_of_record\r\n", *cut = "SF:a.c\nDA:3,1\n";
    cr_expect(vr_report_add(report, "other", other, strlen(other), NULL));
    cr_expect_not(vr_report_add(report, "cut", cut, strlen(cut), NULL));
    json_auto_t *measures = vr_report_measures(report);
    g_autofree char *text = vr_json_dump(measures, JSON_COMPACT);
    cr_expect_str_eq(text,
                     "{\"coverage\":{\"LINE\":[2,3],\"BRANCH\":[1,2],\"METHOD\":[1,2],\"FILE\":[1,1]}}");
}
