"""Warnings, other frameworks' tests and coverage, judged by a real server, with the real gcc."""
import re

import pytest

from harness.pipelines import run, said


@pytest.fixture
def runner(server):
    server.add_inbound_runner("box")
    return server


WARNINGS = """node {
  checkout scm
  parallel one: { sh 'gcc -Wall -c main.c vendor/lib.c' }, two: { sh 'gcc -Wall -c main.c -o again.o' }
  def (found) = recordIssues tool: gcc(), filters: [excludeFile('.*/vendor/.*')],
                             qualityGates: [[threshold: 1, type: 'NEW'], [threshold: 1, type: 'TOTAL_ERROR']]
  echo "> ${found.totalSize} ${found.newSize} ${found.fixedSize}"
}"""


def test_only_a_warning_that_the_last_good_build_lacked_is_new(runner):
    def build(*unused, blank=0, code=0):
        source = "\n" * blank + "".join(f"void f_{name}(void) {{ int {name}; }}\n" for name in unused)
        done = run(runner, WARNINGS, files={"main.c": source, "vendor/lib.c": "void g(void) { int x; }"}, code=code)
        return done, (done.run["result"], *said(done.stdout))

    first, outcome = build("a", "b")
    assert outcome == ("SUCCESS", "2 0 0")
    findings = runner.api("GET", f"/api/v1/runs/{first.id}/report")["findings"]["items"]
    assert [(each["file"], each["startLine"], each["category"]) for each in findings] == [
        ("main.c", 1, "unused-variable"),
        ("main.c", 2, "unused-variable"),
    ]
    assert build("a", "c", blank=5, code=1)[1] == ("UNSTABLE", "2 1 1")
    assert build("c", "a", code=1)[1] == ("UNSTABLE", "2 1 1"), "a build that missed its gate is no reference"
    assert build("b")[1] == ("SUCCESS", "1 0 1")


def cobertura(covered):
    lines = "".join(f'<line number="{n}" hits="{int(n < covered)}"/>' for n in range(10))
    return f'<coverage><package name="p"><class name="C" filename="c">{lines}</class></package></coverage>'


JACOCO = """<report name="r"><package name="p"><class name="p/C"><method name="m" desc="()V">
  <counter type="BRANCH" missed="3" covered="1"/></method></class>
  <sourcefile name="C.java"><line nr="1" mi="0" ci="2"/><line nr="2" mi="1" ci="0"/></sourcefile></package></report>"""
NUNIT = """<test-run><test-suite><test-case fullname="T.a" result="Passed"/><test-case fullname="T.b" result="Skipped"/>
  <test-case fullname="T.c" result="Failed"/></test-suite></test-run>"""
VERDICTS = {
    "recordCoverage tools: [[parser: 'COBERTURA']], qualityGates: [[metric: 'LINE', threshold: 80]]": "SUCCESS",
    "recordCoverage tools: [[parser: 'COBERTURA']], qualityGates: [[metric: 'LINE', threshold: 80.1]]": "UNSTABLE",
    "recordCoverage tools: [[parser: 'LCOV']], qualityGates: [[metric: 'LINE', threshold: 1]]": "UNSTABLE",
    "recordCoverage qualityGates: [[metric: 'BRANCH', threshold: 26, criticality: 'ERROR']]": "FAILURE",
    "cobertura coberturaReportFile: 'cobertura.xml', lineCoverageTargets: '99, 80, 80'": "SUCCESS",
    "cobertura coberturaReportFile: 'cobertura.xml', lineCoverageTargets: '99, 0, 81', failUnstable: false": "UNSTABLE",
    "cobertura coberturaReportFile: 'cobertura.xml', lineCoverageTargets: '99, 81, 0'": "FAILURE",
    "jacoco changeBuildStatus: true, minimumLineCoverage: '50', maximumLineCoverage: '51'": "UNSTABLE",
    "jacoco changeBuildStatus: true, minimumLineCoverage: '51', maximumLineCoverage: '51'": "FAILURE",
    "jacoco minimumLineCoverage: '51', maximumLineCoverage: '51'": "SUCCESS",
    "publishCoverage adapters: [jacocoAdapter('jacoco.xml'), coberturaAdapter('cobertura.xml')],"
    " globalThresholds: [[thresholdTarget: 'Line', unstableThreshold: 76.0]]": "UNSTABLE",
    "xunit([NUnit3(pattern: 'n.xml')])": "SUCCESS",
    "xunit tools: [NUnit3(pattern: 'n.xml')], thresholds: [failed(unstableThreshold: '0')]": "UNSTABLE",
    "xunit tools: [NUnit3(pattern: 'n.xml')], thresholds: [failed(failureThreshold: '1')]": "SUCCESS",
    "xunit tools: [NUnit3(pattern: 'n.xml')], thresholds: [failed(failureNewThreshold: '0')]": "FAILURE",
    "xunit tools: [NUnit3('n.xml')], thresholdMode: 2, thresholds: [passed(unstableThreshold: '34')]": "UNSTABLE",
    "xunit([CTest(pattern: 'n.xml')])": "FAILURE",
    "xunit([CTest(pattern: 'none.xml')])": "FAILURE",
    "xunit([CTest(pattern: 'none.xml', skipNoTestFiles: true)])": "SUCCESS",
    "nunit testResultsPattern: 'n.xml'": "UNSTABLE",
    "sh 'touch -t 200001010000 n.xml'; xunit([NUnit3(pattern: 'n.xml')])": "FAILURE",
    "xunit([NUnit3(pattern: 'n.xml', failIfNotNew: false)])": "SUCCESS",
}


def test_thresholds_decide_the_result(runner):
    # A worse result would make the later publishers skip themselves, so each case says that they may not.
    cases = "\n".join(
        f"stage('{n}') {{ catchError(buildResult: 'SUCCESS', stageResult: 'FAILURE') {{ {text} }} }}"
        for n, text in enumerate(VERDICTS)
    )
    cases = cases.replace("jacoco ", "jacoco runAlways: true, ").replace("cobertura ", "cobertura onlyStable: false, ")
    files = {"cobertura.xml": cobertura(8), "jacoco.xml": JACOCO, "n.xml": NUNIT}
    done = run(runner, f"node {{ checkout scm; sh 'touch n.xml'\n{cases} }}", files=files, code=1)
    assert {text: stage["result"] for text, stage in zip(VERDICTS, done.run["stages"])} == VERDICTS
    assert "[recordCoverage] LINE coverage: 80.00% (8 of 10)" in done.lines


def test_coverage_may_not_fall_and_versions_count_on(runner):
    text = """node { checkout scm
      echo '> ' + VersionNumber(versionNumberString: '${BUILDS_ALL_TIME, XXX}.${BUILDS_TODAY_Z}', versionPrefix: 'v')
      recordCoverage tools: [[parser: 'COBERTURA']],
                     qualityGates: [[metric: 'LINE', baseline: 'PROJECT_DELTA', threshold: -5]] }"""
    assert said(run(runner, text, files={"cobertura.xml": cobertura(8)}).stdout) == ["v001.0"]
    done = run(runner, text, files={"cobertura.xml": cobertura(7)}, code=1)
    assert said(done.stdout)[0].startswith("v002.") and "changed by -10.00%" in done.run["reason"]


def test_lines_get_times_and_are_still_read(runner):
    done = run(
        runner,
        """node { timestamps { sh 'printf "a.c:1:1: %s: odd" warning'; echo 'said' }
          echo 'bare'; echo "> ${recordIssues(tool: gcc())[0].totalSize}" }""",
    )
    timed = re.findall(r"^\[\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z\] ([^+].*)", done.stdout, re.M)
    assert timed == ["a.c:1:1: warning: odd", "said"] and "bare" in done.lines and said(done.stdout) == ["1"]
