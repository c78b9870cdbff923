"""What a step's shell is given, and what comes back from it."""
import os
import signal

import pytest

from harness import machines, pipelines
from harness.interpreter import Cell
from harness.lab import SYSTEM_PATH, is_alive, wait_for
from harness.pipelines import said
from harness.server import RUNNERS, build_secret, pids_in
from harness.transports import on


@on("ssh", "pwsh-ssh", "like-macos")
def test_each_variable_is_exported_as_it_is_written(server, node):
    done = pipelines.run(
        server,
        r"""
        properties([parameters([string(name: 'my-param', defaultValue: 'p')])])
        node {
          env.Mixed = 'one'; env.MIXED = 'two'
          withEnv(['http_proxy=a', 'HTTP_PROXY=b', 'path=src/app', 'app.mode=x y', "LINES=1\n2", 'GROUPS=g']) {
            sh '''set +x; for name in http_proxy HTTP_PROXY path app.mode my-param Mixed MIXED; do
                    echo "> $(env | grep "^$name=")"; done; echo "> $(echo "$LINES" | grep -c .)"'''
            echo "> ${env.PATH == 'src/app'} $env.path $env.mixed"
          }
        }
        """,
    )
    names = ["http_proxy=a", "HTTP_PROXY=b", "path=src/app", "app.mode=x y", "my-param=p", "Mixed=one", "MIXED=two"]
    assert said(done.stdout) == [*names, "2", "false src/app two"], done.stdout
    odd = ["a.b-c=it's", "2nd=x", "OPTIND=text", "GROUPS=g"]
    shown = server.follow(*(word for each in odd for word in ("--env", each)), "--", "env").stdout.splitlines()
    assert set(odd) <= set(shown)


@on("docker")
def test_a_container_gets_variables_as_they_are_written_or_fails_if_its_shell_drops_one(server, node):
    text = """node { withEnv(['http_proxy=a', 'HTTP_PROXY=b']) { sh 'echo "> $http_proxy $HTTP_PROXY"' }
                     withEnv(['app.mode=x']) { sh 'echo "> ran"' } }"""
    done = pipelines.run(server, text, code=1)
    assert said(done.stdout) == ["a b"] and "The sh on this node drops app.mode" in done.stdout
    assert "a.b-c=it's" in server.follow("--env", "a.b-c=it's", "--", "env").stdout.splitlines()


def test_a_variable_that_no_shell_can_set_keeps_its_secret_and_its_failure(lab, server):
    tools, seen = lab.new_directory("bin"), lab.new_file("arguments", "")
    machines.add_script(tools, "env", f'echo "$@" >> {seen}; exec /usr/bin/env "$@"')
    server.add_inbound_runner("box", env={"PATH": f"{tools}:{SYSTEM_PATH}"})
    server.apply(build_secret("token", secret="s3cret ${x} 'value"))
    text = """node { withCredentials([string(credentialsId: 'token', variable: "my's.token")]) {
        sh '''echo "> $(printenv "my's.token") $(/usr/bin/env | grep -c s3cre.)"''' } }"""
    assert said(pipelines.run(server, text).stdout) == ["**** 1"]
    assert "token" in seen.read_text() and "s3cret" not in seen.read_text()
    assert server.follow("--env", "UID=1", "--", "./a=b", code=1).run["exitCode"] == 127


def test_a_step_fails_on_a_node_whose_shells_drop_its_variable(lab, server):
    server.add_inbound_runner("box", env={"PATH": str(machines.busybox_tools(lab, sh="dash"))})
    steps = r"""sh '#!/bin/sh\necho "> named"'; sh 'echo "> plain"'"""
    done = pipelines.run(server, f"node {{ withEnv(['a.b=1']) {{ {steps} }} }}", code=1)
    assert "The sh on this node drops a.b. Install bash" in done.stdout and said(done.stdout) == ["named"]


def test_names_ignore_case_on_windows(tmp_path):
    def on_node(request):
        return {**Cell.on_node(cell, request), "unix": False, "environment": {"Path": "C:\\bin"}}

    cell = Cell(tmp_path, on_node=on_node, on_exec=lambda request: {"status": 0})
    cell.run("node { env.a = 1; env.A = 2; env.a = 3; withEnv(['PATH+X=D:', 'x=1', 'X=2']) { bat 'set' } }")
    given = cell.sent("exec")[0]["environment"]
    assert sorted((name.lower(), value) for name, value in given.items() if len(name) < 5 and name != "CI") == [
        ("a", "3"),
        ("path", "D:;C:\\bin"),
        ("x", "2"),
    ]


@on("ssh", "docker", "pwsh-ssh", "busybox")
def test_captured_output_is_whole(server, node):
    done = pipelines.run(
        server,
        r"""
        def show(script) { echo '> ' + sh(returnStdout: true, script: script).replace('\n', '|').replace('\0', '0') }
        node {
          show 'echo one; echo two >/dev/stdout; echo log >&2; echo ged >/dev/stderr; echo three | tee /dev/stdout'
          show 'printf "a\\000b\\000"'
          show 'printf held; sleep 100 &'
          show 'true'
          echo '> ' + sh(returnStdout: true, script: 'seq 100000').length()
        }
        """,
    )
    assert said(done.stdout) == ["one|two|three|three|", "a0b0", "held", "", "588895"], done.stdout
    assert {"log", "ged"} <= set(done.lines)


def test_captured_output_waits_for_a_slow_disk_and_outlasts_a_restart(lab, server):
    tools = lab.new_directory("bin")
    machines.add_script(tools, "cat", '[ $# -gt 0 ] || sleep 1.5; exec /bin/cat "$@"')
    server.add_inbound_runner("box", env={"PATH": f"{tools}:{SYSTEM_PATH}"})
    text = r"""def names = node { sh(returnStdout: true, script: 'printf "a\\000b"; sleep 100 &') }
               input 'Restarted?'; echo "> ${names.tokenize('\0').join(' ')}" """
    run = pipelines.submit(server, text)
    server.wait_for_output(run, b"Restarted?")
    server.restart()
    wait_for(lambda: server.why(run)["code"] == "Input", "the question")
    server.ctl("input", run, "--approve")
    assert (server.finish(run)["reason"], said(server.log(run))) == ("", ["a b"])


@on("ssh", "inbound", "pwsh-ssh", "busybox", "like-macos")
def test_a_daemon_that_asks_to_stay_outlives_its_build(lab, server, node):
    beats = lab.new_file("beats", "")
    daemon = lab.new_file("daemon", f"for i in $(seq 600); do echo noise; echo $$ >> {beats}; sleep 0.2; done")
    victim = 'sleep 200 & echo "pid $!"'
    start = f'/usr/bin/nohup sh {daemon} & echo "pid $!"'
    text = f"node {{ sh 'set +x; JENKINS_NODE_COOKIE=dontKillMe {start}; {victim}' }}"
    logs = [pipelines.run(server, text).stdout.encode(), server.build(f"BUILD_ID=dontKillMe {start}; {victim}")]
    daemons, victims = zip(*map(pids_in, logs))
    lab.cleanups += [lambda pid=pid: is_alive(pid) and os.kill(pid, signal.SIGKILL) for pid in daemons]
    node.wait_until_dead(None, victims)

    # A step that is stopped leaves nothing, and takes no earlier build's daemon with it.
    run = server.submit("echo pid $$; exec sleep 200", env={"JENKINS_NODE_COOKIE": "dontKillMe"})
    stopped = pids_in(server.wait_for_output(run, b"\n"))
    server.ctl("cancel", run)
    node.wait_until_dead(run, stopped)
    node.wait_until_clean(run)
    beats.write_text("")
    wait_for(lambda: all(beats.read_text().split().count(str(pid)) > 1 for pid in daemons), "both daemons to go on")
    assert "cannot clean up" not in server.process.log


def test_an_agent_that_was_itself_spared_spares_no_build(server):
    server.add_inbound_runner("box", env={"JENKINS_NODE_COOKIE": "dontKillMe"})
    (pid,) = pids_in(server.build("X='set JENKINS_NODE_COOKIE=1' sleep 200 & echo pid $!"))
    wait_for(lambda: not is_alive(pid), "the child's end")


def test_an_activity_timeout_sees_every_kind_of_output(server):
    server.add_inbound_runner("box")
    done = pipelines.run(
        server,
        """
        def watch(body) { timeout(time: 4, unit: 'SECONDS', activity: true, body) }
        def dots = 'set +x; for i in $(seq 12); do printf .; sleep 0.5; done'
        node {
          parallel(
            partial: { watch { sh dots } },
            captured: { watch { sh script: dots, returnStdout: true } },
            nested: { parallel a: { watch { parallel b: { sh dots } } } },
            echoes: { watch { for (i in 1..12) { echo 'alive'; sleep time: 500, unit: 'MILLISECONDS' } } },
            silent: { try { watch { sh script: 'sleep 200', returnStdout: true } } catch (e) { echo '> stopped' } },
            idle: { try { watch { input 'Well?' } } catch (e) { echo '> stopped' } })
        }
        """,
    )
    assert said(done.stdout) == ["stopped", "stopped"], done.stdout


@pytest.fixture
def with_pwsh(lab, server):
    server.add_inbound_runner("box", env={"PATH": f"{machines.powershell_only(lab)}:{SYSTEM_PATH}"})


def test_a_powershell_script_that_fails_says_so(server, with_pwsh):
    done = pipelines.run(
        server,
        r"""
        node {
          for (script in ['No-SuchCommand; "on"', 'sh -c "exit 3"; return', 'param($a = 7) exit $a'])
            echo '> ' + pwsh(script: script, returnStatus: true)
          echo '> ' + pwsh(script: 'Write-Host aside; [pscustomobject]@{A = "é"}', returnStdout: true).split().join(' ')
          pwsh '[pscustomobject]@{Shown = 1}'
        }
        """,
    )
    assert said(done.stdout) == ["1", "3", "7", "A - é"] and "aside" in done.lines, done.stdout
    assert "Shown" in done.stdout


def test_a_runners_statistics_count_its_pipelines_results(server):
    server.add_inbound_runner("box")
    pipelines.run(server, "node { sh 'true' }; node { sh 'true' }")
    run = pipelines.submit(server, "node { sh 'true' }; input 'Restarted?'; error 'late'")
    server.wait_for_output(run, b"Restarted?")
    server.restart()
    wait_for(lambda: server.why(run)["code"] == "Input", "the question")
    server.ctl("input", run, "--approve")
    server.finish(run)
    counted = server.api("GET", f"{RUNNERS}/box/statistics")
    assert (counted["builds"], counted["results"]) == (3, {"SUCCESS": 2, "FAILURE": 1})
    assert server.api("GET", "/api/v1/statistics")["results"] == {"SUCCESS": 1, "FAILURE": 1}
