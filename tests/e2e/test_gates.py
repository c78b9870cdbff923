"""A gate that cannot be judged never passes: real reports, read by a real cell."""
import json

import pytest

from harness import pipelines
from harness.interpreter import Cell
from harness.pipelines import submit

ERROR = '<error line="%d" severity="error" message="m" source="c.Rule"/>'
PASSED = '<testsuite><testcase name="ok"/></testsuite>'
FILES = {
    "clean.xml": "<checkstyle/>",
    "two.xml": f'<checkstyle><file name="A">{ERROR % 1}{ERROR % 2}</file></checkstyle>',
    "repeats.xml": f'<checkstyle><file name="A">{ERROR % 1}{ERROR % 1}</file></checkstyle>',
    "cut.xml": f'<checkstyle><file name="A">{ERROR % 1}',
    "pmd.xml": "<pmd/>",
    "unparsed.xml": '<pmd><error filename="A" msg="ParseException"/></pmd>',
    "eslint.json": '[{"filePath": "a.js", "errorCount": 3}]',
    "died.sarif": '{"version": "2.1.0", "runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}',
    "ok.xml": PASSED,
    "counted.xml": '<testsuite name="S" failures="1"><testcase name="ok"/></testsuite>',
    "wrapped.xml": '<report><testsuite><testcase name="t"><failure/></testcase></testsuite></report>',
    "nunit.xml": '<test-run result="Failed" failed="1"/>',
    "testng.xml": '<testng-results failed="0" passed="1"/>',
    "crashed": "",
    "m/target/invoker-reports/TEST-it.xml": "<testsuite><testcase><failure/></testcase></testsuite>",
}
GATE = "qualityGates: [[threshold: 2, type: 'TOTAL', criticality: 'FAILURE']]"


def checkstyle(pattern, more=GATE):
    return f"recordIssues tool: checkStyle(pattern: '{pattern}'), {more}"


def results_of(server, steps):
    """Runs each step in a build of its own."""
    server.add_inbound_runner("box")
    writes = "\n".join(f"writeFile file: '{name}', text: '{text}'" for name, text in FILES.items())
    assert server.finish(submit(server, f"node {{\n{writes}\n}}"))["result"] == "SUCCESS"
    return {step: server.finish(submit(server, f"node {{ {step} }}"))["result"] for step in steps}


def test_a_quality_gate_passes_only_if_all_its_reports_were_read(server):
    both = "recordIssues tools: [checkStyle(pattern: 'clean.xml'), cpd()], aggregatingResults: true"
    wanted = {
        checkstyle("clean.xml"): "SUCCESS",
        checkstyle("repeats.xml"): "SUCCESS",
        checkstyle("two.xml"): "FAILURE",
        checkstyle("cut.xml"): "FAILURE",
        checkstyle("none.xml"): "FAILURE",
        checkstyle("pmd.xml"): "FAILURE",
        checkstyle("clean.xml,eslint.json"): "FAILURE",
        checkstyle("cut.xml", "failOnError: true"): "FAILURE",
        checkstyle("cut.xml", "enabledForFailure: true"): "UNSTABLE",
        checkstyle("ok.xml", "enabledForFailure: true"): "UNSTABLE",
        checkstyle("none.xml", "enabledForFailure: true"): "SUCCESS",
        f"recordIssues tool: esLint(), {GATE}": "NOT_BUILT",
        f"recordIssues tool: esLint(pattern: ''), {GATE}": "FAILURE",
        f"recordIssues tool: sarif(), {GATE}": "FAILURE",
        "recordIssues tool: pmdParser(pattern: 'unparsed.xml'), qualityGates: [[threshold: 1]]": "UNSTABLE",
        f"{both}, {GATE}": "FAILURE",
    }
    assert results_of(server, wanted) == wanted


def test_junit_misses_no_failure(server):
    wanted = {
        "junit 'ok.xml,testng.xml,two.xml'": "SUCCESS",
        "junit 'ok.xml,counted.xml'": "UNSTABLE",
        "junit 'ok.xml,wrapped.xml'": "UNSTABLE",
        "junit 'ok.xml,crashed'": "UNSTABLE",
        "junit testResults: 'nunit.xml', allowEmptyResults: true": "UNSTABLE",
        "withMaven { }": "UNSTABLE",
    }
    assert results_of(server, wanted) == wanted


def test_a_report_is_read_in_the_encoding_that_its_tool_names(server):
    server.add_inbound_runner("box")
    text = r"""node { sh '''printf '<checkstyle><file><error message="\\351"/></file></checkstyle>' >r.xml'''
                      recordIssues tool: checkStyle(pattern: 'r.xml', reportEncoding: 'ISO-8859-1') }"""
    shown = server.ctl("results", pipelines.run(server, text).id, "-o", "json").stdout
    assert json.loads(shown)["findings"]["items"][0]["message"] == "é"


def run(directory, step, **handlers):
    return Cell(directory, FILES, **handlers).run(f"node {{ checkout scm\n{step}\necho '> on' }}")


@pytest.mark.parametrize(
    "more, result, went_on",
    [
        ("qualityGates: [[threshold: 0.5]]", "UNSTABLE", True),
        ("qualityGates: [[threshold: 2.5]]", "SUCCESS", True),
        ("qualityGates: [[threshold: 0, integerThreshold: 2]]", "UNSTABLE", True),
        ("qualityGates: [[threshold: 9.0, integerThreshold: 2, unstable: false]]", "FAILURE", True),
        ("qualityGates: [[threshold: '2', criticality: 'ERROR']]", "SUCCESS", True),
        (f"{GATE}, stopBuild: true", "FAILURE", False),
        ("qualityGates: [[threshold: 'many']]", "NOT_BUILT", False),
        ("qualityGates: [[threshold: 1, type: 'NEW_MODIFIED']]", "NOT_BUILT", False),
    ],
)
def test_thresholds_are_read_as_jenkins_reads_them(tmp_path, more, result, went_on):
    cell = run(tmp_path, checkstyle("two.xml", more))
    assert (cell.result, bool(cell.said)) == (result, went_on)


@pytest.mark.parametrize(
    "step, name",
    [
        ("withMaven(options: [spotbugsPublisher(failedTotalAll: '0')]) { }", "failedTotalAll"),
        ("withMaven(options: [findbugsPublisher(unstableTotalHigh: '0')]) { }", "unstableTotalHigh"),
        ("withMaven(options: [jacocoPublisher(minimumLineCoverage: '80')]) { }", "minimumLineCoverage"),
        ("withMaven(options: [openTasksPublisher(failedTotalAll: '0')]) { }", "failedTotalAll"),
        ("cobertura coberturaReportFile: 'ok.xml', lineCoverageTargets: '80, 60, low'", "lineCoverageTargets"),
        ("cobertura coberturaReportFile: 'ok.xml', lineCoverageTargets: '80, 0, 50,'", "lineCoverageTargets"),
    ],
)
def test_a_threshold_that_cannot_be_judged_is_refused_by_name(tmp_path, step, name):
    cell = run(tmp_path, step)
    assert cell.result == "NOT_BUILT" and name in cell.log


def test_publishers_obey_the_arguments_that_choose_their_files(tmp_path):
    steps = """archiveArtifacts artifacts: 'ok.xml', followSymlinks: false
               recordIssues tool: checkStyle(pattern: 'two.xml', skipSymbolicLinks: true)
               withMaven(publisherStrategy: 'EXPLICIT', options: [spotbugsPublisher()]) { }
               currentBuild.result = 'FAILURE'
               jacoco execPattern: 'cut.xml'; jacoco execPattern: 'pmd.xml', runAlways: true
               recordCoverage tools: [[pattern: 'cut.xml']]
               recordCoverage tools: [[pattern: 'two.xml']], enabledForFailure: true"""
    cell = run(tmp_path, steps)
    assert list(cell.artifacts) == ["ok.xml", "coverage/pmd.xml", "coverage/two.xml"]
    assert cell.sent("archive")[0]["followLinks"] is cell.sent("report")[0]["followLinks"] is False
    assert cell.sent("report")[1]["includes"] == ["**/target/spotbugsXml.xml"]
