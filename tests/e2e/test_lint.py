"""varroactl lint jenkinsfile, with no server."""
import re
import subprocess

import pytest

from harness.interpreter import VARROA


def lint(directory, content):
    (directory / "Jenkinsfile").write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [f"{VARROA}ctl", "lint", "jenkinsfile", "--file", "Jenkinsfile"]
    return subprocess.run(command, cwd=directory, env={}, capture_output=True, text=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_error_has_its_place_its_line_and_a_suggestion(tmp_path, encoding, newline):
    done = lint(tmp_path, newline.join(["node {", "\techo 'é'; ecko 'x'", "}"]).encode(encoding))
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        'Jenkinsfile:2:12: error: the function "ecko" is not supported',
        "    \techo 'é'; ecko 'x'",
        "    \t          ^",
        '    did you mean "echo"? If not, run this pipeline on a Jenkins cell',
    ]


PITFALLS = """pipeline {
  agent { kubernetes { yaml '''
spec:
  containers:
  - {name: jnlp, image: 'python:3.12'}
  - {name: go, image: 'golang:1.22'}
  - {name: tools, image: alpine, command: [cat]}
  volumes:
  - {name: docker, hostPath: {path: /var/run/docker.sock}}
''' } }
  environment { LOGIN = credentials('login') }
  stages { stage('a') {
    agent { docker { image 'node:latest'; args '-v /var/run/docker.sock:/s' } }
    steps {
      sh "login ${env.LOGIN_PSW}"
      withCredentials([string(credentialsId: 't', variable: 'T')]) { sh(script: 'use ' + T) }
      podTemplate(containers: [containerTemplate(name: 'jnlp', command: 'cat')]) { echo 'x' }
    } } }
}"""


def test_each_pitfall_is_a_warning_on_its_line(tmp_path):
    done = lint(tmp_path, PITFALLS)
    found = re.findall(r":(\d+):\d+: warning: .*?(overridden|no command|not pinned|socket|secret)", done.stdout)
    assert done.returncode == 0
    assert [f"{line} {what}" for line, what in found] == [
        *["5 overridden", "6 no command", "7 not pinned", "9 socket", "13 not pinned", "13 socket"],
        *["15 secret", "16 secret", "17 overridden"],
    ]


def test_a_careful_file_gets_no_warning(tmp_path):
    text = """podTemplate(yaml: '''
spec:
  containers:
  - {name: jnlp, image: 'jenkins/inbound-agent:4.3-4'}
  - {name: go, image: 'golang:1.22', command: [sleep], args: [infinity]}
''') { node(POD_LABEL) {
  withCredentials([file(credentialsId: 'f', variable: 'F'), string(credentialsId: 't', variable: 'T')]) {
    docker.image("app:${env.TAG}").inside { sh "use $F \\$T" }
  } } }"""
    assert lint(tmp_path, text).stdout == "Jenkinsfile is valid.\n"
