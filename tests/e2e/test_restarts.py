"""What a restart must not change, where the sweep of every step does not look."""
import signal

import pytest
from harness.lab import is_alive, wait_for
from harness.pipelines import said, submit
from harness.server import pids_in

DECLARATIVE = """
    pipeline {
      agent any
      options { disableResume() }
      stages { stage('Deploy') { steps { sh 'echo pid $$; exec sleep 600' } } }
      post { always { echo '> post' } }
    }
"""


def await_inputs(server, run, count=1):
    wait_for(lambda: len(server.run_state(run).get("inputs", [])) == count, lambda: server.log(run))


def approve(server, run, **fields):
    server.api("POST", f"/api/v1/runs/{run}/input", {"approve": True, **fields})


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_pipeline_that_disables_resuming_ends_with_its_steps(server, how):
    server.add_inbound_runner("box")
    declared = submit(server, DECLARATIVE)
    scripted = submit(server, "properties([disableResume()]); input 'Go on?'; echo '> resumed'")
    not_yet = submit(server, "input 'Go on?'; properties([disableResume()]); sleep 0; echo '> resumed'")
    pids = pids_in(server.wait_for_output(declared, b"+ exec"))
    await_inputs(server, scripted)
    await_inputs(server, not_yet)
    server.restart(how)
    for run in declared, scripted:
        finished = wait_for(lambda: (state := server.run_state(run))["result"] and state, "its end", timeout=20)
        assert (finished["result"], said(server.log(run))) == ("INTERRUPTED", [])
        assert "disableResume()" in finished["reason"]
    wait_for(lambda: not any(map(is_alive, pids)), "the end of its step")
    approve(server, not_yet)
    assert server.finish(not_yet)["result"] == "SUCCESS"


def test_a_lock_that_passed_between_branches_is_released(server):
    run = submit(
        server,
        """
        parallel first: { lock('db') { input 'First?' } }, second: { lock('db') { input 'Second?' } }
        lock(resource: 'db', skipIfLocked: true) { echo '> free' }
        """,
    )
    server.wait_for_output(run, b"is held by")
    await_inputs(server, run)
    approve(server, run)
    server.wait_for_output(run, b"Second?")
    await_inputs(server, run)
    server.restart()
    approve(server, run)
    assert (server.finish(run)["result"], said(server.log(run))) == ("SUCCESS", ["free"])


def test_a_question_with_a_secret_in_it_is_replayed(server):
    server.ctl("secret", "set", "token", "--tenant", "payments", "--for", "build", "--from-literal", "secret=hunter22")
    binding = "string(credentialsId: 'token', variable: 'T')"
    run = submit(server, f"""withCredentials([{binding}]) {{ input "Is it ${{env.T}}?" }}; input 'Last?'""")
    await_inputs(server, run)
    approve(server, run)
    server.wait_for_output(run, b'asks "Last?"')
    server.restart()
    server.http("POST", f"/api/v1/runs/{run}/input", {"approve": True}, server.admin_token)
    assert server.finish(run)["result"] == "SUCCESS"


def test_a_wait_for_a_node_is_counted_from_before_the_restart(server):
    run = submit(server, "node { }")
    server.wait_for_output(run, b"Waiting")

    def waited():
        return [item["submittedAt"] for item in server.api("GET", "/api/v1/queue")["items"] if item["position"]]

    since = waited()
    server.restart()
    assert since and waited() == since
    server.add_inbound_runner("box")
    finished = server.finish(run)
    assert finished["result"] == "SUCCESS" and "connectMs" in finished["startDelay"]
    assert server.log(run).count(b"Waiting") == 1
