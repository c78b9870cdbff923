"""What a restart must not change, where the sweep of every step does not look."""
import re
import signal

import pytest
from harness.clock import restart_ahead
from harness.lab import is_alive, wait_for
from harness.mail import MailServer
from harness.pipelines import approve, await_input, said, stopped_interpreter, submit
from harness.server import pids_in

DECLARATIVE = """
    pipeline {
      agent any
      options { disableResume() }
      stages { stage('Deploy') { steps { sh 'echo pid $$; exec sleep 600' } } }
      post { always { echo '> post' } }
    }
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_pipeline_that_disables_resuming_ends_with_its_steps(server, how):
    server.add_inbound_runner("box")
    declared = submit(server, DECLARATIVE)
    scripted = submit(server, "properties([disableResume()]); input 'Go on?'; echo '> resumed'")
    not_yet = submit(server, "input 'Go on?'; properties([disableResume()]); sleep 0; echo '> resumed'")
    pids = pids_in(server.wait_for_output(declared, b"+ exec"))
    await_input(server, scripted)
    await_input(server, not_yet)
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
    await_input(server, run)
    approve(server, run)
    server.wait_for_output(run, b"Second?")
    await_input(server, run)
    server.restart()
    approve(server, run)
    assert (server.finish(run)["result"], said(server.log(run))) == ("SUCCESS", ["free"])


def test_a_question_with_a_secret_in_it_is_replayed(server):
    server.ctl("secret", "set", "token", "--tenant", "payments", "--for", "build", "--from-literal", "secret=hunter22")
    binding = "string(credentialsId: 'token', variable: 'T')"
    run = submit(server, f"""withCredentials([{binding}]) {{ input "Is it ${{env.T}}?" }}; input 'Last?'""")
    await_input(server, run)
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


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_mail_is_sent_once_wherever_the_restart_finds_it(lab, serve, how):
    post = MailServer(lab)
    server = serve(*post.flags)
    post.takes_recipients.clear()
    post.confirms.clear()
    run = submit(server, "mail to: 'a@example.invalid', subject: 's', body: 'b'")
    wait_for(lambda: post.offered, "the offer of a mail")
    server.restart(how)
    post.takes_recipients.set()
    wait_for(lambda: post.mails, "the mail")
    server.restart(how)
    post.confirms.set()
    assert (server.finish(run)["result"], len(post.mails)) == ("SUCCESS", 1)
    assert b"before the mail server confirmed" in server.log(run)


def test_a_log_that_was_cut_still_says_so(serve):
    server = serve("--max-log", "4Ki")
    server.add_inbound_runner("box")
    text = "1000.times { echo 'x' * 99 }; %s"
    whole, cut = (submit(server, text % "sleep 0; input 'Go on?'") for _ in range(2))
    for run in whole, cut:
        await_input(server, run)
    approve(server, whole)
    server.finish(whole)
    server.restart()
    approve(server, cut)

    def accounted(run):
        assert server.finish(run)["logTruncated"]
        log = server.log(run)
        note = re.search(rb"\[varroa\] (\d+) bytes were left out here.\n", log)
        return int(note[1]) + len(log) - len(note[0])

    assert abs(accounted(cut) - accounted(whole)) < 200  # a line about the wait may or may not have been stored


def test_a_slow_replay_keeps_only_its_own_runner_waiting(server):
    server.add_inbound_runner("box", "--executors", "2", "--labels", "box")
    server.add_inbound_runner("other", "--labels", "other")
    server.add_inbound_runner("theirs", team="search")
    slow = submit(server, "node('box') { long n = 0; while (n < 400000) { n++ }; input 'Go on?' }")
    await_input(server, slow)
    server.restart()
    with stopped_interpreter(server):
        same = submit(server, "node('box') { echo '> ' + pwd() }")
        for run in submit(server, "node { }", "search"), submit(server, "node('other') { }"):
            assert server.api("GET", f"/api/v1/runs/{run}?wait=20s")["result"] == "SUCCESS", server.why(run)
    assert server.finish(same)["result"] == "SUCCESS" and said(server.log(same))[0].endswith("/app@2")


def test_a_restart_is_no_silence(server, gate):
    server.add_inbound_runner("box")
    talk = f"while [ ! -e {gate.path} ]; do echo; sleep 0.1; done"
    run = submit(server, f"node {{ timeout(time: 1, unit: 'HOURS', activity: true) {{ sh '{talk}' }} }}")
    server.wait_for_output(run, b"+ sleep")
    restart_ahead(server, hours=2)
    server.wait_for_runner("box")
    gate.open()
    assert server.finish(run)["result"] == "SUCCESS"
