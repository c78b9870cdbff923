"""The arguments of plugins' steps that change what a build does, against a stand-in for the cell."""
import http.server
import threading

import pytest

from harness.interpreter import Cell


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path)


@pytest.fixture
def url():
    class Echo(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(500 if self.path == "/broken" else 200)
            self.end_headers()
            self.wfile.write(f"{self.headers['Key']}|{self.headers['Empty']}|".encode() + body)

    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_request_is_sent_whole_and_its_masked_header_is_hidden(cell, url):
    headers = "[[name: 'Key', value: 'h1dden', maskValue: true], [name: 'Empty', value: '']]"
    cell.run(f"""echo '> ' + httpRequest(url: '{url}', requestBody: 'query', customHeaders: {headers}).content""")
    assert cell.said == ["****||query"]


def test_an_error_page_is_not_left_as_the_download(cell, url):
    cell.run(
        f"node {{ catchError {{ httpRequest url: '{url}/broken', outputFile: 'a' }}; echo '> ' + fileExists('a') }}"
    )
    assert (cell.said, cell.result) == (["false"], "FAILURE")


def test_a_response_that_is_not_wanted_is_not_read(cell, url):
    cell.run(f"echo '> ' + httpRequest(url: '{url}', responseHandle: 'NONE').status")
    assert cell.said == ["200"] and not [each for each in cell.sent("read") if each["path"].endswith("content")]


def test_slack_is_not_sent_a_message_without_its_malformed_blocks(cell, url):
    cell.run(f"slackSend token: '{url}', message: 'a', blocks: '[{{', failOnError: true")
    assert cell.reason == "Slack notification failed: its blocks are not valid JSON"


@pytest.mark.parametrize("limit, most", [("codePointLimit", 25), ("maxAliasesForCollections", 2)])
def test_yaml_is_held_to_the_limits_that_are_given(cell, limit, most):
    cell.run(
        f"for (n in [{most}, {most - 1}]) {{ readYaml text: '[&a [é], *a, *a, &b 1,*b]', {limit}: n; echo '> a' }}"
    )
    assert cell.said == ["a"] and limit in cell.reason


def test_a_mail_is_saved_in_the_workspace(cell):
    cell.run(
        """node { emailext to: 'a@example.com', subject: 's', body: 'of $BUILD_NUMBER', saveOutput: true
                  echo '> ' + readFile('Always-1.txt') }"""
    )
    assert cell.said == ["of 1"] and cell.sent("mail")


def test_a_pod_has_its_working_directory_and_a_workspace_in_memory(cell):
    cell.run(
        """podTemplate(workspaceVolume: emptyDirWorkspaceVolume(memory: true), nodeUsageMode: 'NORMAL',
                       containers: [containerTemplate(name: 'a', image: 'b', workingDir: '/home/ci')]) { node { } }"""
    )
    volumes, containers = cell.sent("node")[0]["pod"]["layers"]
    assert volumes["spec"]["volumes"] == [{"name": "workspace-volume", "emptyDir": {"medium": "Memory"}}]
    (container,) = containers["spec"]["containers"]
    assert container["workingDir"] == "/home/ci"
    assert container["volumeMounts"] == [{"name": "workspace-volume", "mountPath": "/home/ci"}]


def test_a_template_inherits_from_one_that_it_names_with_its_way_of_merging(cell):
    cell.run(
        """podTemplate(name: 'base', inheritFrom: 'cloud', yaml: 'spec: {a: 1}', yamlMergeStrategy: merge(),
                       inheritYamlMergeStrategy: true) {
            podTemplate(inheritFrom: '', yaml: 'spec: {b: 1}') {
                podTemplate(inheritFrom: 'base other', yaml: 'spec: {c: 1}') { node(POD_LABEL) { } }
            }
        }"""
    )
    pod = cell.sent("node")[0]["pod"]
    assert pod == {"inheritFrom": ["cloud", "other"], "layers": [{"spec": {"a": 1}}, {"spec": {"c": 1}}]}


def test_a_template_has_no_more_pods_than_its_cap(cell):
    cell.run(
        """def now = 0, most = 0, done = 0
        def work = { node(POD_LABEL) { most = Math.max(most, ++now); sleep 10; now--; done++ } }
        podTemplate(instanceCap: 2) {
            parallel a: work, b: work, late: { catchError(buildResult: 'SUCCESS') { timeout(time: 1, unit: 'SECONDS') {
                work() } } }, c: work, d: work, e: work
        }
        echo "> $most $done"
        """
    )
    assert cell.said == ["2 5"] and cell.now - cell.journal[0]["now"] == 30_000
