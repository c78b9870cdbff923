"""What a run has been told is secret shows nowhere: in no step, no common escaping, and no run that it starts."""
import base64
import random
import re
import shlex
from pathlib import Path

import pytest

from harness.lab import wait_for
from harness.pipelines import run, said, submit
from harness.server import build_secret, manifest

SECRET = "Zq9/hun+ter2\"pa$s 'w<é>&\\`~*=😀;x"
ENCODERS = r"""
import base64, csv, html, json, os, shlex, subprocess, sys, urllib.parse, xml.sax.saxutils as xml
value = os.environ["T"]
def shell(*words):
    return subprocess.run(words, env={"T": value, "LC_ALL": locale}, capture_output=True, text=True)
forms = [
    urllib.parse.quote(value), urllib.parse.quote(value, safe=""), urllib.parse.quote_plus(value),
    json.dumps(value), json.dumps(value, ensure_ascii=False), json.dumps(json.dumps(value)), repr(value),
    html.escape(value), xml.escape(value), xml.quoteattr(value), shlex.quote(value), value.encode().hex(),
    base64.urlsafe_b64encode(value.encode()).decode().rstrip("="),
]
for locale in "C", "C.UTF-8":
    for script in "export -p", "set", 'printf "T=%q" "$T"':
        lines = shell("/bin/bash", "-c", script).stdout.splitlines()
        forms += [line for line in lines if line.startswith(("T=", "declare -x T="))]
    forms += [line for line in shell("/bin/sh", "-c", "export -p").stdout.splitlines() if " T=" in line]
for form in forms:
    print(">", form)
csv.writer(sys.stdout, lineterminator="\n").writerow(["> ", value])
"""


@pytest.fixture
def server(server):
    server.add_inbound_runner("box", "--executors", "4")
    server.apply(build_secret("tok", secret=SECRET))
    return server


def stored(name, script):
    return manifest("Pipeline", name, "team-payments", spec={"script": script})


def with_token(body):
    return f"withCredentials([string(credentialsId: 'tok', variable: 'T')]) {{ {body} }}"


def test_escaped_forms_are_hidden_from_commands_and_pipelines(server):
    by_command = said(server.build(f"python3 -c {shlex.quote(ENCODERS)}", credentials={"T": "tok"}))
    body = """sh 'python3 encoders.py'
              echo '> ' + URLEncoder.encode(env.T, 'UTF-8'); echo '> ' + groovy.json.JsonOutput.toJson([a: env.T])
              echo '> ' + writeJSON(json: [a: env.T], returnText: true)"""
    text = f"node {{ checkout scm; {with_token(body)} }}"
    by_pipeline = said(run(server, text, files={"encoders.py": ENCODERS}).stdout)
    assert (len(by_command), len(by_pipeline)) == (22, 25)
    assert [line for line in by_command + by_pipeline if "****" not in line or "ter2" in line] == []


@pytest.mark.parametrize("restarts", [False, True])
def test_a_step_that_began_before_a_secret_was_bound_hides_it(server, gate, restarts):
    follow = "sh ': >began; until [ -e app.log ]; do sleep 0.05; done; cat app.log'"
    write = f"""echo 'bound'; sh '''{gate.wait}; printf "> %s\\\\n" "$T" >new; mv new app.log'''"""
    deploy = f"waitUntil {{ fileExists 'began' }}; {with_token(write)}"
    begun = submit(server, f"node {{ parallel logs: {{ {follow} }}, deploy: {{ {deploy} }} }}")
    server.wait_for_output(begun, b"+ i=0")
    if restarts:
        server.restart()
    gate.open()
    assert server.finish(begun)["result"] == "SUCCESS"
    assert said(server.log(begun)) == ["****"]


def test_masks_travel_with_a_value_to_other_runs_and_their_retries(server):
    declare = "properties([parameters([string(name: 'A'), string(name: 'B'), string(name: 'C')])])"
    show = "echo \"> ${params.A} ${params.B} ${params.C} ${URLDecoder.decode(params.B, 'UTF-8')}\""
    onward = "build job: 'last', parameters: params.collect { string(name: it.key, value: it.value) }"
    server.apply(stored("last", f"{declare}\n{show}"), stored("middle", f"{declare}\n{show}\n{onward}"))
    start = """build job: 'middle', parameters: [password(name: 'A', value: 'typed-' + 'in'),
                   string(name: 'B', value: 'u:' + URLEncoder.encode(env.T, 'UTF-8')), string(name: 'C', value: 'open')]
               echo '> typed-' + 'in'"""
    assert said(run(server, with_token(start)).stdout) == ["****"]
    runs = {each["job"]: each["id"] for each in server.api("GET", "/api/v1/runs?tenant=payments")["items"]}
    retried = server.api("POST", f"/api/v1/runs/{runs['last']}/retry", {}, status=201)["id"]
    for each in runs["middle"], runs["last"], retried:
        assert server.finish(each)["parameters"] == {"A": "****", "B": "u:****", "C": "open"}
        assert said(server.log(each)) == ["**** u:**** open u:****"]


def test_every_password_parameter_is_hidden(server):
    script = """echo "> ${params.GIVEN}"
                properties([parameters([password(name: 'GIVEN'), password(name: 'KEPT', defaultValue: 'by-default')])])
                echo "> ${params.KEPT}"
                echo '> ' + input(message: 'Go?', parameters: [password(name: 'P', defaultValue: 'of-input')])"""
    server.apply(stored("app", script))
    for params, first in ({}, ""), ({"GIVEN": "typed-in"}, "****"):
        request = {"tenant": "payments", "pipeline": "app", "params": params}
        begun = server.api("POST", "/api/v1/runs", request, status=201)["id"]
        server.wait_for_output(begun, b"Waiting: it asks")
        server.ctl("input", begun, "--approve")
        server.finish(begun)
        assert said(server.log(begun)) == [first, "****", "****"]


def test_a_question_shows_no_secret(server):
    server.apply(build_secret("tok", secret="s3cr3t-value"))
    bound = "withCredentials([string(credentialsId: 'tok', variable: 'T')]) { %s }"
    begun = submit(server, bound % "input message: 'Go?', ok: T, parameters: [string(name: 'A', description: T)]")
    [asked] = wait_for(lambda: server.run_state(begun).get("inputs"), "the question")
    assert (asked["ok"], asked["parameters"][0]["description"]) == ("****", "****")
    for step in (
        "input message: 'Go?', parameters: [string(name: 'A', defaultValue: T)]",
        "input message: 'Go?', parameters: [choice(name: 'A', choices: ['no', T])]",
        "properties([parameters([text(name: 'A', defaultValue: T)])])",
    ):
        server.apply(stored("app", bound % step))
        ended = server.finish(
            server.api("POST", "/api/v1/runs", {"tenant": "payments", "pipeline": "app"}, status=201)["id"]
        )
        assert ended["result"] == "FAILURE" and "declare it with password()" in ended["reason"], step


def test_branches_share_the_cost_of_a_large_secret(server, gate):
    def peak_mib():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) >> 10

    server.apply(build_secret("large", file=base64.encodebytes(random.Random(1).randbytes(140 << 10)).decode()))
    branch = f"{{ sh '''head -1 $F; {gate.wait}''' }}"
    text = """node { withCredentials([file(credentialsId: 'large', variable: 'F')]) {
                  parallel((1..30).collectEntries { ["b$it", %s] }) } }"""
    before, begun = peak_mib(), submit(server, text % branch)
    wait_for(lambda: server.log(begun).count(b"] ****\n") == 30, "every branch")
    gate.open()
    assert server.finish(begun)["result"] == "SUCCESS"
    assert peak_mib() - before < 200


def test_an_artifacts_name_shows_no_secret(server):
    def listed(run):
        assert server.finish(run)["result"] == "SUCCESS", server.log(run)
        assert b"hunter" not in server.log(run)
        return {file["path"]: file["size"] for file in server.api("GET", f"/api/v1/runs/{run}/artifacts")["items"]}

    server.apply(build_secret("a", secret="hunter-one"), build_secret("b", secret="hunter-two"))
    report = """echo '<testsuite><testcase name="t"/></testsuite>' >$A.xml"""
    script = f"{report}; printf 1 >$A.txt; printf 22 >$B.txt; printf 333 >'****.txt'"
    command = server.submit(script, credentials={"A": "a", "B": "b"}, artifacts=["*.txt"], results=["*.xml"])
    assert listed(command) == {"****.xml": 44, "****.txt": 3, "2-****.txt": 1, "3-****.txt": 2}
    assert "hunter" not in str(server.api("GET", f"/api/v1/runs/{command}/report"))

    bind = "withCredentials([string(credentialsId: 'a', variable: 'A'), string(credentialsId: 'b', variable: 'B')])"
    steps = """sh 'mkdir $A $B; printf 1 >$A/f; printf 22 >$B/f'
               archiveArtifacts '*one/f'; archiveArtifacts '*two/f'"""
    assert listed(submit(server, f"node {{ {bind} {{ {steps} }} }}")) == {"****/f": 1, "****/2-f": 2}
