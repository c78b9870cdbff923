"""The steps that stand for plugins, against a stand-in for the cell, with real curl, zip and unzip."""
import base64
import hashlib
import io
import json
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from harness.git import write_files
from harness.interpreter import Cell


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        self.server.seen.append(SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body))
        status, content = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    """Gives its answers in turn."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def run(directory, body, files=None, **credentials):
    return Cell(directory, files or {}, credentials=credentials).run(f"node {{ checkout scm\n{body}\n}}")


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def test_http_request_sends_its_text_as_it_is_and_keeps_secrets_out_of_commands(tmp_path, site):
    site.answers = [(201, "made é")]
    body = f"""def r = httpRequest url: '{site.url}/a[1]', httpMode: 'POST', requestBody: '@x "y"\\n\\\\',
                   contentType: 'APPLICATION_JSON', authentication: 'login', customHeaders: [[name: 'K', value: 'a"b']]
               echo "> $r.status ${{r.getContent()}} $r.headers.Location" """
    cell = run(tmp_path, body, login={"username": "bo", "password": 'pa"ss\\'})
    [seen] = site.seen
    assert cell.said == ["201 made é [/moved]"]
    assert (seen.method, seen.path, seen.body, seen.headers["K"]) == ("POST", "/a[1]", '@x "y"\n\\', 'a"b')
    assert (seen.headers["Content-Type"], seen.headers["Authorization"]) == ("application/json", basic('bo:pa"ss\\'))
    assert not any('pa"ss' in command["script"] for command in cell.sent("exec"))
    assert not list(tmp_path.rglob("request"))


def test_http_request_follows_redirections_saves_files_and_judges_the_status(tmp_path, site):
    site.answers = [(302, ""), (200, "saved"), (404, ""), (500, "")]
    body = f"""httpRequest url: '{site.url}', outputFile: 'new/out'
               echo '> ' + readFile('new/out')
               echo '> ' + httpRequest(url: '{site.url}', validResponseCodes: '200, 400:404').status
               httpRequest '{site.url}'"""
    cell = run(tmp_path, body)
    assert cell.said == ["saved", "404"] and site.seen[1].path == "/moved"
    assert "Status code 500 is not in the accepted range: 100:399" in cell.reason


def test_http_request_takes_a_node_if_it_has_none_and_no_connection_is_408(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cell = Cell(tmp_path).run(f"httpRequest 'http://127.0.0.1:{unused.getsockname()[1]}'")
    assert "Status code 408" in cell.reason and len(cell.sent("node")) == 1


def test_slack_send_posts_to_each_channel_and_fails_a_build_only_if_asked(tmp_path, site):
    site.answers = [(200, "ok"), (200, "ok"), (403, "no"), (403, "no")]
    body = """slackSend channel: '#a, #b', color: 'good', message: 'say "hi"'
              slackSend 'plain'
              slackSend message: 'x', tokenCredentialId: 'absent'
              echo '> on'
              slackSend message: 'x', failOnError: true"""
    cell = run(tmp_path, body, slack={"secret": site.url + "/hook"})
    sent = [json.loads(request.body) for request in site.seen]
    assert [message.get("channel") for message in sent] == ["#a", "#b", None, None]
    assert sent[0]["attachments"] == [{"color": "good", "text": 'say "hi"', "fallback": 'say "hi"'}]
    assert (sent[2], site.seen[2].path) == ({"text": "plain"}, "/hook")
    assert (cell.said, cell.reason) == (["on"], "Slack notification failed: status 403: no")


def test_sonar_gives_the_scanner_its_server_and_the_gate_is_awaited(tmp_path, site):
    done = {"task": {"status": "SUCCESS", "analysisId": "A1"}}
    gate = {"projectStatus": {"status": "ERROR"}}
    site.answers = [(200, answer) for answer in [{"task": {"status": "PENDING"}}, done, gate, done, gate]]
    body = """withSonarQubeEnv('My Sonar') {
                  sh 'mkdir .s; echo ceTaskId=T1 >.s/report-task.txt; echo "$SONARQUBE_SCANNER_PARAMS" >given'
              }
              echo '> ' + readJSON(file: 'given')['sonar.host.url']
              echo '> ' + waitForQualityGate().status
              waitForQualityGate abortPipeline: true"""
    cell = run(tmp_path, body, **{"my-sonar": {"username": site.url + "/", "password": "squ_1"}})
    assert (cell.said, cell.reason) == ([site.url, "ERROR"], "Pipeline aborted due to quality gate failure: ERROR")
    assert [request.path for request in site.seen[1:3]] == [
        "/api/ce/task?id=T1",
        "/api/qualitygates/project_status?analysisId=A1",
    ]
    assert site.seen[0].headers["Authorization"] == basic("squ_1:")


class Sonar(Handler):
    """A task passes its gate if its id says so."""

    def do_GET(self):
        name = self.path.partition("=")[2]
        status = "OK" if name.startswith("good") else "ERROR"
        answer = {"task": {"status": "SUCCESS", "analysisId": name}, "projectStatus": {"status": status}}
        self.server.answers.append((200, answer))
        self.answer()


@pytest.mark.parametrize(
    "body, said",
    [
        ("scan('good'); gate(); scan('good2'); gate()", ["OK", "OK"]),
        ("scan('good'); withSonarQubeEnv { }; gate()", ["OK"]),
        ("leave('good'); withSonarQubeEnv { }; gate()", ["none"]),
        ("scan('good'); gate(); withSonarQubeEnv { }; gate()", ["OK", "none"]),
        ("scan('good'); gate(); try { withSonarQubeEnv { error 'x' } } catch (e) { }; gate()", ["OK", "none"]),
        ("dir('a') { leave('good') }; withSonarQubeEnv { dir('b') { leave('bad') } }; gate()", ["ERROR"]),
        ("withSonarQubeEnv { dir('a') { leave('good') }; dir('b') { leave('bad') } }; gate()", ["ERROR"]),
        ("scan('bad'); scan('good'); gate()", ["ERROR"]),
        (
            """parallel a: { dir('a') { scan('bad'); sleep 2; gate() } },
                        b: { dir('b') { sleep 1; scan('good'); sleep 2; gate() } }""",
            ["ERROR", "OK"],
        ),
    ],
)
def test_sonar_judges_every_analysis_of_this_build_and_no_other(tmp_path, site, body, said):
    site.RequestHandlerClass = Sonar
    helpers = """leave = { id -> writeFile file: 'report-task.txt', text: "ceTaskId=$id" }
                 scan = { id -> withSonarQubeEnv { leave(id) } }
                 gate = { try { echo '> ' + waitForQualityGate().status } catch (e) { echo '> none' } }
              """
    assert run(tmp_path, helpers + body, sonarqube={"username": site.url, "password": "squ_1"}).said == said


def test_configuration_files_and_aws_come_from_credentials(tmp_path):
    body = """configFileProvider([configFile(fileId: 'Conf', variable: 'F'),
                                  configFile(fileId: 'Conf', targetLocation: 'kept', replaceTokens: true)]) {
                  echo '> ' + readFile(env.F)
                  path = env.F
              }
              echo "> ${fileExists path} ${readFile 'kept'}"
              withMaven(mavenSettingsConfig: 'conf') { echo '> ' + readFile(env.MAVEN_CONFIG.split()[-1]) }
              withAWS(credentials: 'key', region: 'eu') {
                  echo "> $AWS_REGION $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY" }"""
    conf = {"file": base64.b64encode(b"n=$BUILD_NUMBER").decode()}
    cell = run(tmp_path, body, conf=conf, key={"username": "id", "password": "s3cret"})
    assert cell.said == ["n=$BUILD_NUMBER", "false n=1", "n=$BUILD_NUMBER", "eu id ****"]


def test_a_configuration_file_goes_into_a_directory_under_its_id(tmp_path):
    body = "configFileProvider([configFile(fileId: 'conf', targetLocation: 'd/')]) { echo '> ' + readFile('d/conf') }"
    assert run(tmp_path, body, conf={"file": base64.b64encode(b"text").decode()}).said == ["text"]


def test_a_pom_is_read_as_it_is_written(tmp_path):
    pom = """<?xml version="1.0"?><project xmlns="http://maven.apache.org/POM/4.0.0">
             <parent><groupId>g</groupId><version>2</version></parent><artifactId> a&amp;b </artifactId>
             <version>${revision}</version><properties><java.version>17</java.version></properties>
             <modules><module>m</module></modules></project>"""
    body = """def pom = readMavenPom()
              echo "> $pom ${pom.getVersion()} $pom.groupId $pom.parent.groupId $pom.properties $pom.modules"
              readMavenPom file: 'bad.xml'"""
    cell = run(tmp_path, body, {"pom.xml": pom, "bad.xml": "<project>\n<a></project>"})
    assert cell.said == ["[inherited]:a&b:jar:${revision} ${revision} null g [java.version:17] [m]"]
    assert cell.reason == "bad.xml:2: this is not a POM: mismatched tag"


def test_zip_unzip_and_checksums(tmp_path):
    body = """zip zipFile: 'out/all', dir: 'src', glob: '**/*.txt', archive: true
              unzip zipFile: 'out/all', dir: 'back'
              echo '> ' + sha256('back/d/it\\'s [1].txt')
              zip zipFile: 'out/all'"""
    cell = run(tmp_path, body, {"src/-a.txt": "a", "src/d/it's [1].txt": "b", "src/c.bin": "c"})
    assert zipfile.ZipFile(io.BytesIO(cell.artifacts["out/all"])).namelist() == ["-a.txt", "d/it's [1].txt"]
    assert cell.said == [hashlib.sha256(b"b").hexdigest()] and "exists; give overwrite" in cell.reason


def test_tar_and_untar(tmp_path):
    body = """tar file: 'out/all', dir: 'src', glob: '**/*.txt', archive: true
              tar file: 'plain', dir: 'src', exclude: '**/*.txt', compress: false, archive: true
              untar file: 'out/all', dir: 'back'
              echo '> ' + readFile('back/d/a b.txt')"""
    cell = run(tmp_path, body, {"src/-a.txt": "a", "src/d/a b.txt": "b", "src/c.bin": "c"})
    for name, mode, files in ("out/all", "r:gz", ["-a.txt", "d/a b.txt"]), ("plain", "r:", ["c.bin"]):
        assert tarfile.open(fileobj=io.BytesIO(cell.artifacts[name]), mode=mode).getnames() == files
    assert cell.said == ["b"]


def test_coverage_files_are_kept_and_a_missing_report_fails_cobertura(tmp_path):
    body = """jacoco()
              recordCoverage tools: [[parser: 'COBERTURA', pattern: 'c.xml']]
              step([$class: 'CoberturaPublisher', coberturaReportFile: 'none.xml', lineCoverageTargets: '80, 0, 0'])
              echo '> on'"""
    cell = run(tmp_path, body, {"t/j.exec": "", "c.xml": ""})
    assert (sorted(cell.artifacts), cell.said) == (["coverage/c.xml", "coverage/t/j.exec"], [])
    assert cell.result == "FAILURE"


@pytest.mark.parametrize(
    "step",
    [
        "jacoco changeBuildStatus: true, exclusionPattern: '**/A.class'",
        "cobertura coberturaReportFile: 'c', lineCoverageTargets: 'high'",
        "recordCoverage tools: [[parser: 'JACOCO']], qualityGates: [[threshold: 5]]",
        "httpRequest url: 'u', uploadFile: 'f'",
        "httpRequest url: 'u', validResponseCodes: '200,,x'",
        "withAWS(samlAssertion: 's') { }",
    ],
)
def test_what_would_change_the_outcome_is_refused(tmp_path, step):
    assert run(tmp_path, step).result == "NOT_BUILT"


def test_a_stage_with_no_block_and_naming_the_build(tmp_path):
    cell = run(tmp_path, "stage 'Old'\nbuildName '#${BUILD_NUMBER}-x'\necho '> ' + currentBuild.displayName")
    assert "Entering stage Old" in cell.log and cell.said == ["#1-x"] and cell.result == "SUCCESS"


@pytest.mark.parametrize(
    "code, limit, stop, result, went_on",
    [
        (15, "--failOnCVSS 7", False, "FAILURE", True),
        (15, "--failOnCVSS 7", True, "FAILURE", False),
        (14, "--failOnCVSS 7", True, "FAILURE", False),
        (14, "--out .", True, "UNSTABLE", True),
        (0, "--out .", False, "UNSTABLE", True),
        (13, "--out .", False, "FAILURE", True),
    ],
)
def test_dependency_check_gets_jenkins_arguments_and_results(tmp_path, code, limit, stop, result, went_on):
    scanner = f"""#!/bin/sh
        echo "> $1|$2|$3|$4|$5|$6|$9 $(cat "${{10}}")"
        [ {code} = 0 ] || touch dependency-check-report.xml; exit {code}"""
    home = write_files(tmp_path / "odc", {"bin/dependency-check.sh": scanner})
    cell = Cell(tmp_path, tools={"DP Check": str(home)}, credentials={"nvd": {"secret": "k3y"}})
    cell.run(
        f"""node {{ dependencyCheck odcInstallation: 'DP Check', additionalArguments: '-s "a $JOB_NAME" {limit}',
                                   nvdCredentialsId: 'NVD', stopBuild: {str(stop).lower()}
                   dependencyCheckPublisher(); echo '> on' }}"""
    )
    assert cell.said == ["--project|app #1|--format|XML|-s|a app|--propertyfile nvd.api.key=****"] + ["on"] * went_on
    assert (cell.result, len(cell.artifacts)) == (result, int(went_on and code != 0))


def test_picked_parameters_are_text_and_the_builds_user_is_known(tmp_path):
    text = """properties([parameters([gitParameter(name: 'REF', type: 'PT_BRANCH', defaultValue: 'main'),
                                      extendedChoice(name: 'A', type: 'PT_CHECKBOX', value: 'x,y'),
                                      extendedChoice(name: 'B', value: 'x,y')])])
              wrap([$class: 'BuildUser']) {
                  echo "> $REF $A $params.B $env.B $BUILD_USER_ID $env.BUILD_USER_LAST_NAME" }"""
    assert Cell(tmp_path).run(text, params={"A": "x,y"}).said == ["main x,y null null ana null"]
    assert Cell(tmp_path).run(text, params={"A": ""}, cause="TimerTriggerCause").said[0].endswith("timer Trigger")
