"""The steps, against a stand-in for the cell."""
import base64
import json
import subprocess

import pytest

from harness.git import write_files
from harness.interpreter import HANG, Cell

LOGIN = {"username": "bo", "password": "pa'55 w"}


@pytest.fixture
def cell(tmp_path):
    return Cell(tmp_path, {}, credentials={"login": LOGIN, "text": {"secret": "t0ken"}, "file": {"file": "Zm9v"}})


def on_node(cell, body, files=None, **start):
    cell.source = files or {}
    return cell.run(f"node {{ checkout scm\n{body}\n}}", **start)


def test_sh_returns_its_output_or_its_status(cell):
    on_node(
        cell,
        """echo "> ${sh(script: 'echo a', returnStdout: true).size()} ${sh(script: 'exit 4', returnStatus: true)}"
                     sh script: 'echo b; exit 5', returnStdout: true""",
    )
    assert (cell.said, cell.reason) == (["2 4"], "script returned exit code 5")


def test_a_windows_node_gets_its_own_paths_and_separator(cell):
    facts = {"unix": False, "workspace": "C:\\w", "temporary": "C:\\t", "environment": {"Path": "C:\\bin"}}
    cell.on_node, cell.on_release = lambda _: {"node": "n", "name": "win", **facts}, lambda _: None
    cell.on_exec = lambda _: {"status": 0}
    cell.run("node { withEnv(['PATH+X=D:\\\\x']) { dir('a/../b/c') { bat 'x'; dir('E:/e') { powershell 'y' } } } }")
    assert [(each["shell"], each["directory"], each["environment"]["Path"]) for each in cell.sent("exec")] == [
        ("bat", "C:\\w\\b\\c", "D:\\x;C:\\bin"),
        ("powershell", "E:\\e", "D:\\x;C:\\bin"),
    ]


def test_files_are_relative_to_the_directory_and_have_encodings(cell):
    body = """
        dir('a/b') { writeFile file: '../é', text: 'é', encoding: 'ISO-8859-1'
                     writeFile file: 'x', text: '/w==', encoding: 'Base64' }
        echo "> ${readFile(file: 'a/é', encoding: 'Base64')} ${readFile(file: 'a/b/x', encoding: 'ISO-8859-1')}"
        echo "> ${findFiles(glob: 'a/').collect { it.name + ':' + it.path }}"
        dir('a/b') { deleteDir() }
        echo "> ${fileExists('a/b/x')} ${fileExists('a/é')}"
        ws('other') { writeFile file: 'kept', text: '' }
        ws('other') { echo "> ${fileExists('kept')} ${WORKSPACE == pwd()}" }
    """
    assert on_node(cell, body).said == ["6Q== ÿ", "[x:a/b/x, é:a/é]", "false true", "true true"]


@pytest.mark.parametrize(
    "arguments, left",
    [
        ("", "[]"),
        ("cleanWhenSuccess: false", "[a.o, keep/b.o, out/c]"),
        (
            "patterns: [[pattern: '**/*.o', type: 'INCLUDE'], [pattern: 'keep/**', type: 'EXCLUDE']]",
            "[keep/b.o, out/c]",
        ),
        ("patterns: [[pattern: 'out', type: 'INCLUDE']], deleteDirs: true", "[a.o, keep/b.o]"),
    ],
)
def test_clean_ws(cell, arguments, left):
    files = dict.fromkeys(["a.o", "keep/b.o", "out/c"], "")
    assert on_node(cell, f"cleanWs({arguments})\necho \"> ${{findFiles(glob: '**') as List}}\"", files).said == [left]


FILES = {
    "a b.txt": "",
    "lib/.gitignore": "",
    "lib/x": "",
    "good.xml": "<testcase/>",
    "bad.xml": "<testcase/><testcase><failure/></testcase>",
    "checkstyle-result.xml": "<error /><error />",
}
HTML = "reportName: 'My Report', reportFiles: 'x', keepAll: true"


@pytest.mark.parametrize(
    "step, result, artifacts",
    [
        ("archiveArtifacts 'a b.txt , lib/'", "SUCCESS", ["a b.txt", "lib/x"]),
        ("archiveArtifacts artifacts: 'lib/', defaultExcludes: false, excludes: '*/x'", "SUCCESS", ["lib/.gitignore"]),
        ("archiveArtifacts 'LIB/*'", "FAILURE", []),
        ("archiveArtifacts artifacts: 'none', allowEmptyArchive: true", "SUCCESS", []),
        (
            "currentBuild.result = 'NOT_BUILT'; archiveArtifacts 'none'; archiveArtifacts 'lib/x'",
            "NOT_BUILT",
            ["lib/x"],
        ),
        ("stash name: 's', includes: 'none'", "FAILURE", []),
        ("dir('lib') { stash 's' }; dir('to') { unstash 's' }; archiveArtifacts 'to/**'", "SUCCESS", ["to/x"]),
        ("assert junit('good.xml').passCount == 1", "SUCCESS", []),
        ("assert junit('bad.xml').getFailCount() == 1", "UNSTABLE", []),
        ("junit testResults: 'bad.xml', skipMarkingBuildUnstable: true", "SUCCESS", []),
        ("step([$class: 'JUnitResultArchiver', testResults: 'none'])", "FAILURE", []),
        (f"publishHTML([reportDir: 'lib', {HTML}])", "SUCCESS", ["My_Report/x"]),
        (f"publishHTML(target: [reportDir: 'none', {HTML}]); archiveArtifacts 'lib/x'", "FAILURE", ["lib/x"]),
        ("recordIssues tools: [checkStyle(), java()]", "SUCCESS", []),
        (
            "recordIssues tool: checkStyle(), qualityGates: [[threshold: 2, type: 'TOTAL', unstable: true]]",
            "UNSTABLE",
            [],
        ),
        ("recordIssues tool: checkStyle(), qualityGates: [[threshold: 3, criticality: 'FAILURE']]", "SUCCESS", []),
    ],
)
def test_artifacts_stashes_and_reports(cell, step, result, artifacts):
    on_node(cell, step, FILES)
    assert (cell.result, list(cell.artifacts)) == (result, artifacts)


def test_a_deleted_directory_is_gone_and_found_files_can_be_measured(cell):
    body = """dir('out') { sh 'touch x'; deleteDir() }
              sh 'mkdir out; touch -d @86400 "a b"'
              def found = findFiles(glob: 'a*')
              echo "> $found.length ${found[0]} ${found[0].length} ${found[0].getLastModified()}" """
    assert on_node(cell, body, {"a b": "12345"}).said == ["1 a b 5 86400000"]


def test_a_broken_report_is_a_failed_test(cell):
    cell.on_report = lambda _: {"files": 2, "passed": 3, "broken": 1}
    assert on_node(cell, "junit '*.xml'").result == "UNSTABLE"


def test_data_files_are_read_as_people_save_them(cell):
    files = {
        "a.json": '\ufeff{"v": [1, "x"]}\r\n',
        "a.yaml": "a: {b: 1}\r\n---\r\nc: d",
        "a.properties": "\ufeff# no\r\na = 1\r\nb:two \\\r\n   lines\r\nc\\ d \\u00e9\\t${a}\r\ne=${e}",
    }
    body = """
        def json = readJSON file: 'a.json'
        json.v << 2.5
        echo "> ${writeJSON(json: json, returnText: true)} ${readYaml(file: 'a.yaml')}"
        writeYaml file: 'b.yaml', data: [k: ['no']]
        def properties = readProperties file: 'a.properties', defaults: [z: 9], interpolate: true
        echo "> ${readYaml(file: 'b.yaml')} $properties"
        readJSON text: '{'
    """
    on_node(cell, body, files)
    assert cell.said[0] == '{"v":[1,"x",2.5]} [[a:[b:1]], [c:d]]'
    assert cell.said[1] == "[k:[no]] [a:1, b:two lines, e:${e}, c d:é\t1, z:9]"
    assert "text:1:1" in cell.reason


def test_bindings_last_for_their_block_and_no_secret_is_in_a_script(cell):
    body = """
        withCredentials([usernamePassword(credentialsId: 'login', usernameVariable: 'U', passwordVariable: 'P'),
                         [$class: 'StringBinding', credentialsId: 'text', variable: 'T'], aws(credentialsId: 'login'),
                         file(credentialsId: 'file', variable: 'F'), gitUsernamePassword(credentialsId: 'login')]) {
            sh 'echo $U $P $T $AWS_ACCESS_KEY_ID $(cat $F) $(stat -c %a $F) >out'
            sh 'echo url=https://example.com | git credential fill | tail -2 >>out'
            echo "> $T"
        }
        archiveArtifacts 'out'
        echo "> ${env.T}"
        withCredentials([file(credentialsId: 'text', variable: 'F')]) { }
    """
    on_node(cell, body)
    assert cell.artifacts["out"] == b"bo pa'55 w t0ken bo foo 600\nusername=bo\npassword=pa'55 w\n"
    assert cell.said == ["****", "null"] and cell.log.count('Warning: A secret was passed to "echo"') == 1
    assert cell.reason == 'the credential "text" is not a file: its Secret needs the key "file"'
    assert not any("55 w" in each["script"] for each in cell.sent("exec"))
    assert not list(cell.directory.rglob("withCredentials-*"))


@pytest.mark.parametrize("made, given, works", [("", "", True), ("phra5e", "phra5e", True), ("phra5e", "wrong", False)])
def test_sshagent_holds_the_key_only_for_its_block(cell, tmp_path, made, given, works):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", made, "-C", "mine", "-f", tmp_path / "key"], check=True)
    key = (tmp_path / "key").read_text()
    cell.credentials["key"] = {"username": "git", "privateKey": key, "passphrase": given}
    on_node(cell, "sshagent(credentials: ['gone', 'key'], ignoreMissing: true) { sh 'echo \"> $(ssh-add -l)\"' }")
    assert ("mine" in "".join(cell.said), cell.result == "SUCCESS") == (works, works)
    assert cell.sent("exec")[-1]["script"] == "ssh-agent -k" and not list(cell.directory.rglob("secret-*"))


def test_a_kubeconfig_is_a_file_or_is_made_for_a_token(cell):
    body = """
        withKubeConfig(credentialsId: 'file') { sh 'cp $KUBECONFIG a' }
        withKubeConfig([credentialsId: 'text', serverUrl: 'https://k.test', namespace: 'n', caCertificate: 'CA']) {
            sh 'cp $KUBECONFIG b'
        }
        archiveArtifacts 'a, b'
    """
    made = json.loads(on_node(cell, body).artifacts["b"])
    assert cell.artifacts["a"] == b"foo" and made["users"][0]["user"] == {"token": "t0ken"}
    assert base64.b64decode(made["clusters"][0]["cluster"]["certificate-authority-data"]) == b"CA"
    assert made["contexts"][0]["context"]["namespace"] == "n"


URL = "https://example.com/a.git"
REMOTE = f"userRemoteConfigs: [[url: '{URL}', credentialsId: 'c']]"


@pytest.mark.parametrize(
    "step, repository",
    [
        (f"git '{URL}'", {"url": URL, "ref": "master"}),
        ("git url: 'https://bo@example.com/a.git', branch: '${JOB_NAME}'", {"url": URL, "ref": "app"}),
        (
            f"checkout([$class: 'GitSCM', branches: [[name: '*/dev']], {REMOTE}])",
            {"url": URL, "ref": "dev", "credential": "c"},
        ),
        (
            f"checkout scm: scmGit(branches: [[name: 'refs/tags/1']], {REMOTE}), poll: false",
            {"url": URL, "ref": "refs/tags/1", "credential": "c"},
        ),
        (
            "checkout scmGit(branches: scm.branches, userRemoteConfigs: scm.userRemoteConfigs,"
            " extensions: [cloneOption(depth: 1)])",
            None,
        ),
        (
            "checkout scmGit(branches: [[name: 'origin/dev']], userRemoteConfigs: scm.userRemoteConfigs)",
            {"url": URL, "ref": "dev"},
        ),
    ],
)
def test_checkouts_name_a_repository_and_only_return_their_variables(cell, step, repository):
    cell.run(
        f'node {{ def got = {step}\necho "> ${{got.GIT_COMMIT[0..5]}} ${{env.GIT_COMMIT}}" }}', source={"url": URL}
    )
    assert (cell.sent("checkout")[0].get("repository"), cell.said) == (repository, ["c0ffee null"])


def test_input_gives_nothing_one_value_or_a_map(cell):
    body = """
        echo "> ${input 'Go?'} ${input(message: 'Which?', parameters: [string(name: 'A', defaultValue: 'a')])}"
        echo "> ${input(message: 'Who?', submitterParameter: 'BY', parameters: [booleanParam(name: 'B')])}"
    """
    assert cell.run(body).said == ["null a", "[B:false, BY:bo]"]


@pytest.mark.parametrize("answer, user", [({"user": "bo", "approved": False}, "bo"), (HANG, "SYSTEM")])
def test_a_script_can_tell_a_rejection_from_a_timeout(cell, answer, user):
    cell.on_input = lambda _: answer
    cell.run(
        """import org.jenkinsci.plugins.workflow.steps.FlowInterruptedException
        try { timeout(1) { input 'Go?' } }
        catch (FlowInterruptedException e) { echo "> ${e.getCauses()[0].getUser()}"; throw e }"""
    )
    assert (cell.said, cell.result) == ([user], "ABORTED")


def test_locks_and_milestones(cell):
    cell.on_milestone = lambda request: {"passedBy": 9} if request["ordinal"] == 6 else {}
    cell.run(
        """lock(resource: 'db', variable: 'R') { lock(resource: 'db', skipIfLocked: true) { echo '> no' }; echo "> $R" }
                milestone(); milestone 5; milestone()"""
    )
    assert [each["ordinal"] for each in cell.sent("milestone")] == [0, 5, 6]
    assert (cell.said, cell.result, cell.reason) == (["db"], "NOT_BUILT", "Superseded by #9")


def test_mail_has_its_addresses_and_tokens(cell):
    text = """
        mail to: 'a@x.test, Bo B <b@x.test> ', bcc: '', subject: '$JOB_NAME', body: 'b', mimeType: 'text/html'
        unstable 'x'
        withCredentials([string(credentialsId: 'text', variable: 'T')]) {
            emailext to: '$DEFAULT_RECIPIENTS cc:c@x.test', subject: '$DEFAULT_SUBJECT', body: '$T', attachLog: true,
                     recipientProviders: [developers(), [$class: 'RequesterRecipientProvider']]
        }
        emailext subject: 'to nobody', body: ''
    """
    plain, extended = cell.run(text, user="ana@x.test", changes=[{"email": "d@x.test"}]).sent("mail")
    assert (plain["to"], plain["subject"], plain["html"]) == (["a@x.test", "b@x.test"], "$JOB_NAME", True)
    assert (extended["to"], extended["cc"]) == (["d@x.test", "ana@x.test"], ["c@x.test"])
    assert (extended["subject"], extended["body"], cell.result) == ("app - Build # 1 - Unstable!", "$T", "UNSTABLE")


def test_with_maven_adds_options_and_publishes(cell, tmp_path):
    home = write_files(tmp_path / "m 3", {"bin/mvn": '#!/bin/sh\necho "> $MAVEN_OPTS $*"\n'})
    cell.tools = {"M3": str(home)}
    files = {"a/target/a.jar": "", "a/target/surefire-reports/t.xml": FILES["bad.xml"]}
    on_node(cell, "withMaven(maven: 'M3', mavenOpts: '-Xmx1g', mavenLocalRepo: '/r') { sh 'mvn verify' }", files)
    assert cell.said == ["-Xmx1g --batch-mode --show-version -Dmaven.repo.local=/r verify"]
    assert (cell.result, list(cell.artifacts)) == ("UNSTABLE", ["a/target/a.jar"])


def test_pod_templates_become_layers(cell):
    text = """
        podTemplate(yaml: 'metadata: {labels: {a: b}}', inheritFrom: 'base', nodeSelector: 'disk = ssd',
                    envVars: [envVar(key: 'A', value: 'pod')],
                    volumes: [persistentVolumeClaim(claimName: 'c', mountPath: '/c')]) {
            podTemplate(yaml: 'metadata: {labels: {c: d}}', %s containers: [
                containerTemplate(name: 'go', image: 'go:1', command: 'sh -c', args: '"sleep 9"', resourceLimitCpu: '1',
                                  privileged: false, envVars: [envVar(key: 'A', value: 'own')])]) {
                node(POD_LABEL) { container('go') { sh 'echo "> $POD_CONTAINER $INSIDE"' } }
            }
        }
    """
    pod = cell.run(text % "yamlMergeStrategy: merge(),").sent("node")[0]["pod"]
    mounts = {"volumeMounts": [{"name": "volume-0", "mountPath": "/c", "readOnly": False}]}
    go = {
        "name": "go",
        "image": "go:1",
        "command": ["sh", "-c"],
        "args": ["sleep 9"],
        "resources": {"limits": {"cpu": "1"}},
    }
    containers = [
        {"name": "jnlp", "env": [{"name": "A", "value": "pod"}], **mounts},
        {**go, "env": [{"name": "A", "value": "own"}], **mounts},
    ]
    assert cell.said == ["go go"] and pod["inheritFrom"] == ["base"]
    assert pod["layers"] == [
        {"metadata": {"labels": {"a": "b"}}},
        {"metadata": {"labels": {"c": "d"}}},
        {"spec": {"nodeSelector": {"disk": "ssd"}}},
        {
            "spec": {
                "volumes": [{"name": "volume-0", "persistentVolumeClaim": {"claimName": "c"}}],
                "containers": containers,
            }
        },
    ]
    assert Cell(cell.directory).run(text % "").sent("node")[0]["pod"]["layers"] == pod["layers"][1:]
    assert len(Cell(cell.directory).run(text % "inheritFrom: '',").sent("node")[0]["pod"]["layers"]) == 2
