"""Pipelines on a team's runners: their nodes, workspaces, waits and ends."""
import email
import email.policy
import signal
import sys
from hashlib import sha256

import pytest

from harness import pipelines
from harness.git import GitServer, Link, Repository
from harness.lab import free_port, is_alive, wait_for
from harness.peers import Cable, start_listener
from harness.pipelines import said, stages, submit
from harness.server import build_secret, pids_in


@pytest.fixture
def runner(server):
    server.add_inbound_runner("box", "--labels", "linux", "--executors", "2")


def wait_for_why(server, run, code):
    wait_for(lambda: server.why(run)["code"] == code, lambda: f"{code}, not {server.why(run)}")
    return server.why(run)


def test_stages_run_on_their_own_runners_and_share_a_stash(server, sshd):
    server.add_inbound_runner("first", "--labels", "build")
    server.add_ssh_runner("second", sshd, "--labels", "test")
    done = pipelines.run(
        server,
        """
        pipeline {
          agent none
          parameters { choice(name: 'TARGET', choices: ['dev', 'prod']) }
          stages {
            stage('Build') { agent { label 'build' }
              steps { sh 'cp source made; echo "> $NODE_NAME $BUILD_NUMBER $JOB_NAME $EXTRA"'; stash 'made' } }
            stage('Checks') { parallel {
              stage('Unit') { agent { label 'test' }; options { skipDefaultCheckout() }
                steps { unstash 'made'; sh 'echo "> $NODE_NAME $(cat made)"' } }
              stage('Only in dev') { when { expression { params.TARGET == 'dev' } }; steps { echo '> no' } }
            } }
          }
        }
        """,
        *("--param", "TARGET=prod", "--env", "EXTRA=more"),
        files={"source": "content"},
    )
    assert said(done.stdout) == ["payments-first 1 payments/app more", "payments-second content"]
    assert "[Unit] > payments-second content" in done.lines
    assert stages(done.run) == {"Build": "SUCCESS", "Checks": "SUCCESS", "Unit": "SUCCESS", "Only in dev": "NOT_BUILT"}
    assert (done.run["node"], done.run["nodes"]) == ("payments-first", ["payments-first", "payments-second"])
    assert server.api("GET", "/api/v1/statistics")["builds"] == 1
    assert server.api("GET", "/apis/varroa.dev/v1alpha1/runners/second/statistics")["builds"] == 1


def test_a_job_keeps_what_it_built_and_loses_what_its_source_dropped(server, runner):
    text = """node { checkout scm; sh 'echo "> $(find . -mindepth 1 | sort | xargs)"; touch built' }"""
    pipelines.run(server, text, files={"old/file": "", "kind": "", "other/kind": ""})
    second = pipelines.run(server, text, files={"kind/now": "", "other": ""})
    assert said(second.stdout) == ["./Jenkinsfile ./built ./kind ./kind/now ./other"]
    assert said(pipelines.run(server, text, job="another").stdout) == ["./Jenkinsfile"]


def test_builds_at_the_same_time_get_workspaces_of_their_own(server, runner):
    both = """
        def seen = []
        def branch = { node { seen << "${pwd().split('/').last()} ${env.EXECUTOR_NUMBER}"
                              waitUntil(initialRecurrencePeriod: 20) { seen.size() == 2 } } }
        parallel a: branch, b: branch
        echo "> ${seen.sort()}"
        node { echo "> ${pwd().split('/').last()}" }
    """
    assert said(pipelines.run(server, both).stdout) == ["[app 0, app@2 1]", "app"]


def test_the_jenkinsfile_is_read_from_a_repository_whose_commit_stays_fixed(lab, server, runner, gate):
    text = f"""node {{ sh '''{gate.wait}'''; def got = checkout scm
                       echo "> ${{got.GIT_COMMIT}} ${{readFile 'version'}}"
                       dir('lib') {{ git url: params.LIB, branch: 'main'; sh 'echo "> $(cat name)"' }} }}"""
    forge = GitServer(lab)
    library = forge.add("lib", {"name": "the library"})
    app = forge.add("app", {"ci/Build": "properties([parameters([string(name: 'LIB')])])\n" + text, "version": "1"})
    commit = app.head
    flags = ("--tenant", "payments", "--repo", app.url, "--file", "ci/Build", "--param", f"LIB={library.url}")
    run = server.ctl("run", *flags).stdout.strip()
    server.wait_for_output(run, b"+ i=0")
    app.commit({"version": "2"})
    gate.open()
    finished = server.finish(run)
    assert said(server.log(run)) == [f"{commit} 1", "the library"], server.log(run)
    assert (finished["job"], finished["repositories"][0]["commit"]) == ("app-Build", commit)

    missing = server.follow("--repo", app.url, "--file", "Absent", code=1).run
    assert (missing["result"], missing["reason"]) == ("NOT_BUILT", "the source has no regular file Absent")


def test_files_and_variables_are_as_jenkins_leaves_them(server, runner):
    text = """properties([parameters([string(name: 'P', defaultValue: 'p')])])
              node { checkout scm
                     writeFile file: 'link', text: readFile('run').replace('old', 'new')
                     sh './run'
                     try { readFile 'absent' } catch (java.nio.file.NoSuchFileException e) { echo "> absent $env.P" }
                     ws('own') { node { echo "> ${WORKSPACE == pwd()}" } } }"""
    files = {"run": "#!/bin/sh\necho '> old'", "link": Link("run")}
    for job in ("app", "app", "other"):
        assert said(pipelines.run(server, text, files=files, job=job).stdout) == ["new", "absent p", "true"]


def test_a_working_tree_tells_its_commit_but_no_login_and_is_no_branchs_build(lab, server, runner):
    text = """pipeline { agent any; stages {
        stage('Tell') { steps { echo "> $GIT_COMMIT $GIT_BRANCH $GIT_URL ${scm.getUserRemoteConfigs()[0].getUrl()}" } }
        stage('Deploy') { when { branch 'main' }; steps { echo '> deployed' } } } }"""
    app = Repository(lab, lab.new_directory("app"), files={"Jenkinsfile": text})
    app.git("remote", "add", "origin", "https://t0ken@git.example/app.git")
    log = server.follow("--dir", app.path, "--file", "Jenkinsfile").stdout
    assert said(log) == [f"{app.head} origin/main" + " https://git.example/app.git" * 2]
    assert "--env BRANCH_NAME" in log


def test_a_pipeline_can_walk_back_through_recent_builds_and_knows_the_last_success(lab, server, runner):
    text = """currentBuild.description = 'd'
              if (env.FAIL) error 'no'
              def b = currentBuild.previousBuild
              if (b) {
                  node { echo "> ${checkout(scm).GIT_PREVIOUS_SUCCESSFUL_COMMIT}" }
                  echo "> $currentBuild.previousSuccessfulBuild.number $currentBuild.previousFailedBuild.number"
                  echo "> $b.previousBuild.displayName $b.description"
                  try { while (b.result != 'SUCCESS') b = b.previousBuild } catch (e) { }
              }"""
    app = GitServer(lab).add("app", {"a": "1"})
    first = app.head
    server.finish(submit(server, text, repositories=[{"url": app.url}]))
    for failing in [submit(server, text, env={"FAIL": "1"}) for _ in range(26)]:
        server.finish(failing)
    app.commit({"a": "2"})
    run = submit(server, text, repositories=[{"url": app.url}])
    assert "the build before #3, which is too far back" in server.finish(run)["reason"]
    assert said(server.log(run)) == [first, "1 27", "#26 d"]


def test_a_pipeline_says_why_it_waits_and_never_gets_another_teams_runner(server):
    server.add_inbound_runner("theirs", "--labels", "linux", team="search")
    run = submit(server, "node('linux || search-linux || search-theirs') { echo \"> ${env.NODE_NAME}\" }")
    assert "team payments has no runners" in wait_for_why(server, run, "NoRunners")["message"]
    assert f"{run} is waiting: team payments has no runners" in server.ctl("why", run).stdout
    assert b"[varroa] Waiting: team payments has no runners" in server.wait_for_output(run, b"Waiting")
    assert "a node of app: team payments has no runners" in server.ctl("queue", "payments").stdout
    server.add_inbound_runner("ours", "--labels", "linux")
    assert server.finish(run)["result"] == "SUCCESS" and said(server.log(run)) == ["payments-ours"]


def test_the_teams_cap_counts_a_pipeline_once(server, runner):
    server.ctl("patch", "team", "payments", "-p", '{"spec": {"pipelines": {"maxConcurrentBuilds": 1}}}')
    first = submit(server, "node { node { input 'Go on?' } }")
    wait_for_why(server, first, "Input")
    second, command = submit(server, "echo 'hi'"), server.submit("true")
    assert [server.why(run)["code"] for run in (second, command)] == ["TeamCap", "TeamCap"]
    server.ctl("input", first, "--approve")
    assert [server.finish(run)["result"] for run in (first, second, command)] == ["SUCCESS"] * 3


def test_input_takes_checked_answers_from_those_who_may_give_them(server):
    run = submit(
        server,
        """
        def got = input message: 'Ship?', submitter: 'release', submitterParameter: 'BY', parameters: [
          choice(name: 'TO', choices: ['staging', 'prod']), booleanParam(name: 'FAST'), password(name: 'PIN')]
        echo "> ${got.TO} ${got.FAST} ${got.BY} ${got.PIN}"
        input 'Again?'
        """,
    )
    wait_for_why(server, run, "Input")
    assert "--param TO=" in server.ctl("input", run).stdout
    tokens = {name: server.token("developer", tenant="payments", name=name) for name in ("release", "other")}
    for token, words, refusal in [
        (tokens["other"], (), "one of these names, may answer: release"),
        (server.token("viewer", tenant="payments", name="release"), (), "a viewer token may not"),
        (server.token("admin", tenant="search"), (), "not found"),
        (tokens["release"], ("--param", "TO=moon"), "must be one of: staging, prod"),
        (tokens["release"], ("--param", "FAST=yes"), "must be true or false"),
        (tokens["release"], ("--param", "TOO=prod"), 'no parameter "TOO"; it has TO, FAST, PIN'),
    ]:
        assert refusal in server.ctl("input", run, "--approve", *words, token=token, code=1).stderr
    server.ctl("input", run, "--approve", "--param", "TO=prod", "--param", "PIN=pin-2468", token=tokens["release"])
    wait_for(lambda: "Again?" in server.run_state(run)["reason"], "the second input")
    server.ctl("input", run, "--reject")
    assert server.finish(run)["result"] == "ABORTED" and said(server.log(run)) == ["prod false release ****"]
    assert "is not waiting for input" in server.ctl("input", run, "--approve", code=1).stderr


def test_a_lock_is_the_teams_and_goes_with_its_run(server):
    text = "lock('db') { input 'Done?' }"
    holder = submit(server, text)
    wait_for_why(server, holder, "Input")
    waiter, stranger = submit(server, text, job="other"), submit(server, text, team="search")
    assert wait_for_why(server, waiter, "Locked")["message"] == 'the lock "db" is held by app #1'
    wait_for_why(server, stranger, "Input")
    skipper = submit(server, "lock(resource: 'db', skipIfLocked: true) { error 'entered' }")
    assert server.finish(skipper)["result"] == "SUCCESS"
    server.ctl("cancel", holder)
    wait_for_why(server, waiter, "Input")


def test_a_newer_build_supersedes_an_older_one_at_a_milestone(server):
    text = "milestone 1; input 'Deploy?'; milestone 2"
    older = submit(server, text)
    wait_for_why(server, older, "Input")
    newer = submit(server, text)
    wait_for_why(server, newer, "Input")
    server.ctl("input", newer, "--approve")
    assert [server.finish(older)[key] for key in ("result", "reason")] == ["NOT_BUILT", "superseded by #2"]
    assert server.finish(newer)["result"] == "SUCCESS"


def test_post_conditions_know_the_jobs_last_result(server):
    text = """pipeline { agent none; parameters { booleanParam(name: 'FAIL') }
                stages { stage('One') { steps { script { if (params.FAIL) error 'no' } } } }
                post { fixed { echo '> fixed' }; regression { echo '> regression' } } }"""
    logs = []
    for job, fails in [("app", "false"), ("app", "true"), ("other", "false"), ("app", "false")]:
        run = submit(server, text, job=job, params={"FAIL": fails})
        server.finish(run)
        logs.append(said(server.log(run)))
    assert logs == [[], ["regression"], [], ["fixed"]]


def test_a_cancel_stops_the_step_and_runs_post(server, runner):
    run = submit(
        server,
        """pipeline { agent any; stages { stage('Slow') { steps { sh 'echo "pid $$"; exec sleep 300' } } }
                      post { aborted { sh 'echo "> cleaned up"' } } }""",
    )
    pids = pids_in(server.wait_for_output(run, b"+ exec"))
    server.ctl("cancel", "--tenant", "payments", "--runner", "box")
    finished = server.finish(run)
    assert (finished["result"], stages(finished)) == ("ABORTED", {"Slow": "ABORTED"})
    assert said(server.log(run)) == ["cleaned up"] and pids and not any(map(is_alive, pids))


def test_a_pipeline_that_ignores_its_timeout_is_stopped(serve):
    server = serve("--heartbeat", "200ms")
    run = submit(server, "while (true) { try { sleep 100 } catch (e) { echo '> caught' } }", timeout="1s")
    assert [server.finish(run)[key] for key in ("result", "reason")] == ["ABORTED", "timed out after 1s"]
    assert b"went on for too long after its abort" in server.log(run)


def test_a_step_outlives_its_link_but_not_its_runner(lab, server, gate):
    cable = Cable(lab, server.port)
    server.add_inbound_runner("box", url=cable.url)
    run = submit(server, f"node {{ sh '''set +x; echo '> one'; {gate.wait}; echo '> two' '''; sh 'sleep 300' }}")
    server.wait_for_output(run, b"> one")
    cable.cut()
    gate.open()
    server.wait_for_output(run, b"+ sleep 300")
    assert said(server.log(run)) == ["one", "two"]
    server.ctl("runner", "delete", "box")
    assert server.finish(run)["result"] == "INTERRUPTED"


def test_a_runner_that_cannot_take_a_pipeline_is_passed_over(lab, server):
    root = lab.new_path("root")
    server.add_inbound_runner("broken", "--executors", "3", root=root)
    (root / "workspace").rmdir()
    (root / "workspace").touch()
    server.add_inbound_runner("sound")
    assert said(pipelines.run(server, 'node { echo "> ${env.NODE_NAME}" }').stdout) == ["payments-sound"]
    assert server.runner("broken")["status"]["paused"] == "AfterFaults"


def test_a_crash_keeps_locks_questions_timeouts_and_queued_nodes(server, runner):
    asking = submit(
        server, "lock('db') { node { echo \"> ${input message: 'Go?', parameters: [string(name: 'A')]}\" } }"
    )
    wait_for_why(server, asking, "Input")
    locked = submit(server, "lock('db') { echo '> in' }")
    queued = submit(server, "node('later') { echo '> there' }")
    timed = submit(server, "timeout(time: 3, unit: 'SECONDS') { echo '> began'; sleep 1000 }")
    wait_for_why(server, locked, "Locked")
    for run, text in [(locked, b"Waiting"), (queued, b"Waiting"), (timed, b"> began")]:
        server.wait_for_output(run, text)

    server.restart(signal.SIGKILL)
    assert server.finish(timed)["result"] == "ABORTED"
    assert [server.why(run)["code"] for run in (asking, locked, queued)] == ["Input", "Locked", "NoMatch"]
    server.ctl("input", asking, "--approve", "--param", "A=yes")
    server.restart(signal.SIGKILL)
    server.add_inbound_runner("other", "--labels", "later")
    for run, lines in [(asking, ["yes"]), (locked, ["in"]), (queued, ["there"])]:
        assert (server.finish(run)["result"], said(server.log(run))) == ("SUCCESS", lines)
        assert server.log(run).count(b"[varroa] Waiting") == 1, server.log(run)


def test_an_unfinished_runs_secrets_are_sealed_on_disk(server):
    server.apply(build_secret("token", secret="s3cret-value"))
    run = submit(server, "node { withCredentials([string(credentialsId: 'token', variable: 'T')]) { input 'Go?' } }")
    server.add_inbound_runner("box")
    wait_for_why(server, run, "Input")
    assert not [path for path in server.data.rglob("*") if path.is_file() and b"s3cret-value" in path.read_bytes()]


def test_a_pipeline_binds_only_its_teams_build_secrets_and_shows_none(server, sshd):
    server.add_ssh_runner("box", sshd)
    server.apply(build_secret("a-pair", username="deploy", password="pass-w0rd"))
    for id, name in [
        ("A_Pair", "a-pair"),
        ("_A.b c", "a-b-c"),
        ("生产 key", "key-" + sha256("生产 key".encode()).hexdigest()[:8]),
    ]:
        assert f"call it {name}," in server.ctl("secret", "set", id, "--for", "build", code=1).stderr
    done = pipelines.run(
        server,
        """
        node {
          withCredentials([usernamePassword(credentialsId: 'A_Pair', usernameVariable: 'U', passwordVariable: 'P')]) {
            currentBuild.description = "with ${P}"
            stage("as ${P}") { sh 'set +x; printf pass-; sleep 0.1; printf w0rd; printf %s "$U:$P" | base64' }
            try { withCredentials([file(credentialsId: 'login', variable: 'KEY')]) { echo '> bound' } }
            catch (refusal) { echo "> ${refusal.message}" }
            error "failed with ${P}"
          }
        }
        """,
        code=1,
    )
    assert "builds may bind no other" in said(done.stdout)[0]
    assert "w0rd" not in done.stdout + done.stderr + str(done.run) and "ZGVwbG95" not in done.stdout
    assert (done.run["reason"], done.run["description"]) == ("failed with ****", "with ****")


def test_tools_are_found_where_the_runner_says(lab, server, runner):
    home = pipelines.write_files(lab.new_directory("maven"), {"bin/mvn": '#!/bin/sh\necho "> mvn $1"\n'})
    text = "pipeline { agent any; tools { maven 'M3' }; stages { stage('One') { steps { sh 'mvn verify' } } } }"
    assert "spec.tools" in pipelines.run(server, text, code=1).run["reason"]
    server.ctl("patch", "runner", "box", "-p", f'{{"spec": {{"tools": {{"M3": "{home}"}}}}}}')
    assert said(pipelines.run(server, text).stdout) == ["mvn verify"]


def test_mail_goes_through_the_configured_server(lab, serve):
    port, maildir = free_port(), lab.new_path("maildir")
    handler = ("-c", "aiosmtpd.handlers.Mailbox", maildir)
    start_listener(lab, port, sys.executable, "-m", "aiosmtpd", "-n", "-l", f"127.0.0.1:{port}", *handler)
    server = serve("--smtp", f"smtp://127.0.0.1:{port}", "--smtp-from", "Varroa <ci@example.invalid>")
    run = submit(
        server,
        r"""
        mail to: 'a@example.invalid, b@example.invalid', bcc: 'c@example.invalid',
             subject: "Bäd\r\nX-Added: 1", body: "one\n.\ntwo"
        mail to: 'nobody', subject: 'x', body: 'y'
        """,
    )
    assert '"nobody" is not a mail address' in server.finish(run)["reason"]
    [file] = (maildir / "new").iterdir()
    mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
    assert mail["X-RcptTo"] == "a@example.invalid, b@example.invalid, c@example.invalid"
    assert (mail["To"], mail["Bcc"], mail["X-Added"]) == ("a@example.invalid, b@example.invalid", None, None)
    assert mail["Subject"].startswith("Bäd") and mail.get_content() == "one\n.\ntwo"

    file.unlink()
    server.add_inbound_runner("box")
    text = (
        "node { checkout scm; emailext to: 'a@b', subject: 's', body: 'b', attachLog: true, attachmentsPattern: 'r/' }"
    )
    log = pipelines.run(server, text, files={'r/é "a".txt': "é", "r/raw": b"\xff\0", "r/big": "x" * 2_000_000}).stdout
    [file] = (maildir / "new").iterdir()
    mail = email.message_from_bytes(file.read_bytes(), policy=email.policy.default)
    attached = {part.get_filename(): part.get_content() for part in mail.iter_attachments()}
    assert "Running on" in attached.pop("build.log") and attached == {"raw": b"\xff\0", 'é "a".txt': "é"}
    assert "r/big is not attached" in log

    file.unlink()
    server.apply(build_secret("tok", secret="s3cr3t-value"))
    text = """node { withCredentials([string(credentialsId: 'tok', variable: 'T')]) { sh 'echo "token $T" >said' }
                     emailext to: 'a@b', subject: 's', body: 'b', attachmentsPattern: 'said' }"""
    pipelines.run(server, text)
    [file] = (maildir / "new").iterdir()
    [attachment] = email.message_from_bytes(file.read_bytes(), policy=email.policy.default).iter_attachments()
    assert attachment.get_payload(decode=True) == b"token ****\n"


def test_what_cannot_run_is_refused_before_anything_does(lab, server, runner):
    text = "node { sh 'echo ran' }\nircNotify channel: '#ci'\n"
    file = lab.new_file("Jenkinsfile", text)
    refused = server.ctl("run", "--tenant", "payments", "--file", file, code=1)
    assert f"{file}:2:1" in refused.stderr and "ircNotify" in refused.stderr
    assert server.get("runs")["items"] == []
    run = submit(server, text)
    assert server.finish(run)["result"] == "NOT_BUILT" and b"+ echo" not in server.log(run)

    sound = lab.new_file("Jenkinsfile", "echo 'hi'")
    for words, code, refusal in [
        (("--file", sound, "--", "true"), 2, "or else a Jenkinsfile"),
        (("--file", sound, "--image", "gcc"), 1, "is not for a pipeline"),
        (("--file", sound, "--job", "../up"), 1, "job: must be"),
        (("--file", lab.new_path("absent")), 1, "No such file"),
        (("--param", "A=1", "--", "true"), 1, "is for a pipeline"),
    ]:
        assert refusal in server.ctl("run", "--tenant", "payments", *words, code=code).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_jenkinsfile_works_as_windows_editors_save_it(lab, server, runner, encoding):
    file = lab.new_file("Jenkinsfile", "node {\r\n  sh '''\r\n  echo '> café'\r\n  '''\r\n}".encode(encoding))
    assert said(server.follow("--file", file).stdout) == ["café"]


def test_a_pipeline_that_never_yields_ends_without_holding_up_others(server):
    spinner = submit(server, "while (true) {}")
    assert server.finish(submit(server, "echo 'hi'"))["result"] == "SUCCESS"
    assert "endless loop" in server.finish(spinner)["reason"]
