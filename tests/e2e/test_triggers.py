"""What a Jenkinsfile declares about when its job starts, and deliveries that come out of order."""
import signal

import pytest

from harness import pipelines
from harness.forges import ZERO, GitHub, GitLab, runs_of
from harness.git import GitServer
from harness.jobs import create, output, restart_days_later, start, status, store
from harness.lab import wait_for
from harness.pipelines import said


def declarative(sections, steps="echo 'a'", agent="none"):
    return f"pipeline {{ agent {agent}\n{sections}\nstages {{ stage('A') {{ steps {{ {steps} }} }} }} }}"


def push(forge, branch="main", files=None, message="Change"):
    """Commits to a branch, and returns the delivery."""
    before = forge.repository.git("rev-parse", branch)
    forge.repository.git("checkout", "-q", branch)
    after = forge.repository.commit(files or {"changed": before}, message)
    forge.repository.git("checkout", "-q", "main")  # which is what makes it the default branch
    event, payload = forge.push(f"refs/heads/{branch}")
    return event, payload | {"before": before, "commits": [{"id": after, "message": message}]}


def outcomes(forge, delivery):
    """Waits for the runs that it starts."""
    found = forge.deliver(*delivery)["outcomes"]
    for outcome in found:
        if "run" in outcome:
            forge.server.finish(outcome["run"])
    return [outcome["message"] for outcome in found]


def test_each_line_of_a_parameterized_cron_starts_a_run(server):
    sections = """
        parameters { string(name: 'MODE', defaultValue: 'plain'); booleanParam(name: 'FULL') }
        triggers { parameterizedCron('''TZ=Europe/London
            # 100% a comment
            0 0 29 2 * %MODE=nightly; FULL=true
            0 0 29 2 * % MODE=a=b%c;
            0 0 29 2 *
            0 0 31 2 * %MODE=never''') }
    """
    steps = 'echo "> $params.MODE $params.FULL ${currentBuild.getBuildCauses()[0].shortDescription}"'
    store(server, "app", declarative(sections, steps))
    output(server)
    assert "-02-29T" in status(server).get("nextCronAt", "")
    restart_days_later(server, 3000)
    wait_for(lambda: len(runs_of(server)) == 4, lambda: runs_of(server))
    assert [said(server.log(server.finish(run["id"])["id"])) for run in runs_of(server)[1:]] == [
        [f"{values} Started by timer with parameters"] for values in ("nightly true", "a=b%c false", "plain false")
    ]


def test_the_repositories_that_a_build_checks_out_are_watched(lab, server):
    server.add_inbound_runner("box")
    github = GitHub(lab, server, {"a": "1"})
    unwatched = github.host.add("pay/tools.git", {"a": "1"})
    steps = f"""
        git url: '{github.repository.url}', branch: 'main'
        dir('tools') {{ git url: '{unwatched.url}', branch: 'main', poll: false }}
    """
    for name, trigger in [
        ("hooked", "githubPush()"),
        ("polled", "pollSCM(scmpoll_spec: '@yearly', ignorePostCommitHooks: true)"),
        ("manual", "cron('')"),
    ]:
        store(server, name, declarative(f"triggers {{ {trigger} }}", steps, "any"))
    create(server, github.host, declarative("triggers { pollSCM('@yearly') }", steps, "any"), name="sourced")
    for name in ("hooked", "polled", "manual", "sourced"):
        output(server, name)

    def poll():
        return [server.finish(run)["cause"] for run in server.ctl("pipeline", "poll", "payments/polled").stdout.split()]

    older, newer = push(github), push(github)
    assert sorted(outcomes(github, newer)) == [
        "its pollSCM has ignorePostCommitHooks, so it waits for the next poll",
        "started hooked #2",
        "started sourced #2",
    ]
    assert (poll(), poll()) == (["Poll"], [])
    github.repository.git("branch", "side")
    unwatched.commit({"a": "2"})
    for delivery in (older, newer, push(github, "side")):
        assert "started" not in str(outcomes(github, delivery))
    assert poll() == [] and "warnings" not in status(server, "polled")

    push(github)
    restart_days_later(server, 400)
    expected = [("polled", 2), ("polled", 3), ("sourced", 3)]
    wait_for(
        lambda: sorted((run["job"], run["number"]) for run in runs_of(server) if run["cause"] == "Poll") == expected,
        lambda: runs_of(server),
    )


def test_the_gitlab_triggers_filters(lab, server):
    def jenkinsfile(arguments):
        return {"Jenkinsfile": declarative(f"triggers {{ gitlab({arguments}) }}")}

    gitlab = GitLab(lab, server, jenkinsfile("includeBranchesSpec: 'main, release/*', secretToken: 'unused'"))
    app = gitlab.repository
    gitlab.create_pipeline()
    output(server)
    for branch in ("topic", "release/1"):
        app.git("branch", branch)
    assert "includeBranchesSpec" in outcomes(gitlab, push(gitlab, "topic"))[0]
    assert "ciSkip" in outcomes(gitlab, push(gitlab, "release/1", message="Docs [ci-skip]"))[0]
    assert outcomes(gitlab, push(gitlab, "release/1")) == ["started app/release/1 #1"]
    arguments = "triggerOnPush: false, triggerOnAcceptedMergeRequest: true, skipWorkInProgressMergeRequest: true"
    assert outcomes(gitlab, push(gitlab, files=jenkinsfile(arguments))) == ["started app #2"]
    assert "triggerOnPush" in outcomes(gitlab, push(gitlab))[0]

    def merge_request(action, **attributes):
        event, payload = gitlab.change(1, app.head, "open")
        payload["object_attributes"] |= {"action": action, "state": "opened", **attributes}
        return outcomes(gitlab, (event, payload))

    app.git("update-ref", "refs/merge-requests/1/head", app.head)
    assert "skipWorkInProgressMergeRequest" in merge_request("open", draft=True)[0]
    assert merge_request("update", draft=False) == ["started app/PR-1 #1"]
    assert "already has that commit" in merge_request("update", title="Renamed")[0]
    assert merge_request("merge", state="merged") == ["retired the job app/PR-1", "started app #3"]


def test_a_rate_limit_spaces_builds_and_keeps_the_newest_commit(lab, server):
    def limit(throttle):
        return f"properties([rateLimitBuilds(throttle: [{throttle}])])"

    store(server, "hourly", limit("count: 1, durationName: 'hour'"))
    store(server, "brisk", limit("count: 1, durationName: 'second'"))
    for name in ("hourly", "brisk"):
        output(server, name)
    second, third = start(server, "hourly"), start(server, "hourly")
    brisk = [start(server, "brisk") for _ in range(2)]
    assert [server.finish(run)["result"] for run in brisk] == ["SUCCESS"] * 2
    server.restart(signal.SIGKILL)
    server.wait_until_ready()
    assert [server.why(run)["code"] for run in (second, third)] == ["RateLimit"] * 2
    assert "allows 1 each hour, and the next may start at" in server.ctl("why", second).stdout
    assert "#2 goes first" in server.why(third)["message"]

    github = GitHub(lab, server, {"Jenkinsfile": limit("count: 1, durationName: 'day', userBoost: true")})
    github.create_pipeline()
    output(server)
    older, newer = github.start(*push(github)), github.start(*push(github))
    assert server.finish(older)["reason"] == "superseded by #3"
    output(server)
    assert server.why(newer)["code"] == "RateLimit"


def test_a_quiet_period_gathers_pushes(lab, server):
    github = GitHub(lab, server, {"Jenkinsfile": declarative("options { quietPeriod(3600) }")})
    github.create_pipeline()
    output(server)
    older, newer = github.start(*push(github)), github.start(*push(github))
    assert server.finish(older)["reason"] == "superseded by #3"
    server.restart(signal.SIGKILL)
    assert server.why(newer)["code"] == "QuietPeriod"
    output(server)

    store(server, "parent", "build job: 'app', quietPeriod: 1; build job: 'app', wait: false")
    output(server, "parent")
    assert runs_of(server)[-2]["startDelay"]["queueMs"] >= 900
    assert server.why(runs_of(server)[-1]["id"])["code"] == "QuietPeriod"


def test_a_job_may_decline_scans_and_retries(lab, server):
    text = "properties([overrideIndexTriggers(false), [$class: 'RebuildSettings', rebuildDisabled: true]])"
    github = GitHub(lab, server, {"Jenkinsfile": text})
    github.create_pipeline()
    output(server)
    delivery = push(github)
    assert server.ctl("pipeline", "poll", "payments/app").stdout == ""
    assert outcomes(github, delivery) == ["started app #2"]
    assert "rebuildDisabled" in server.ctl("retry", runs_of(server)[0]["id"], code=1).stderr


@pytest.mark.parametrize("kind", [GitHub, GitLab])
def test_a_late_delivery_starts_nothing_and_a_forced_push_back_builds(lab, server, kind):
    forge = kind(lab, server, {"Jenkinsfile": "echo 'a'"})
    app = forge.repository
    forge.create_pipeline()
    output(server)

    def is_late(delivery):
        return "came late" in outcomes(forge, delivery)[0]

    first, second, third = push(forge), push(forge), push(forge)
    assert outcomes(forge, third) == ["started app #2"]
    assert is_late(first) and is_late(second)
    app.git("reset", "-q", "--hard", "HEAD~")
    event, payload = forge.push("refs/heads/main")
    assert outcomes(forge, (event, payload | {"before": third[1]["after"]})) == ["started app #3"]
    app.git("reset", "-q", "--hard", third[1]["after"])
    assert outcomes(forge, third) == ["started app #4"]

    older, newer = push(forge), push(forge)
    assert outcomes(forge, newer) == ["started app #5"]
    forge.host.logins = ["some:one"]  # so the repository cannot be asked
    assert is_late(older)
    forge.host.logins = []

    app.git("branch", "topic")
    update = push(forge, "topic")
    event, deletion = forge.deletion("refs/heads/topic")
    assert outcomes(forge, (event, forge.push("refs/heads/topic")[1] | {"before": ZERO})) == ["started app/topic #1"]
    assert is_late((event, deletion | {"before": update[1]["before"]}))
    app.git("branch", "-D", "topic")
    assert outcomes(forge, (event, deletion | {"before": update[1]["after"]})) == ["retired the job app/topic"]
    assert is_late(update)

    def pull_request(action, commit, second):
        event, payload = forge.change(1, commit, action)
        about = payload.get("pull_request") or payload["object_attributes"]
        about["updated_at"] = f"2026-01-01 00:00:0{second} UTC" if kind is GitLab else f"2026-01-01T00:00:0{second}Z"
        return event, payload

    app.git("update-ref", f"{forge.PULLS}/1/head", app.head)
    assert outcomes(forge, pull_request("update", app.head, 3)) == ["started app/PR-1 #1"]
    assert is_late(pull_request("open", first[1]["after"], 2)) and is_late(pull_request("close", app.head, 1))
    assert outcomes(forge, pull_request("close", app.head, 5)) == ["retired the job app/PR-1"]
    assert is_late(pull_request("update", first[1]["after"], 4))


def test_a_trigger_that_cannot_fire_is_said(lab, server):
    text = """properties([parameters([string(name: 'MODE')]), pipelineTriggers([
        cron('0 0 31 2 *'), githubPush(), upstream('absent'), parameterizedCron('@yearly %MOOD=a')])])"""

    def warnings():
        return "\n".join(status(server).get("warnings", []))

    store(server, "app", text)
    assert "take effect once it has run" in warnings()
    log = server.ctl("run", "payments/app", "--follow").stdout
    for words in ("cron never fires", 'upstream names "absent"', 'no parameter "MOOD"'):
        assert words in log and words in warnings()
    assert "githubPush has no repository to watch" in warnings() and "once it has run" not in warnings()
    store(server, "absent", "echo 'a'")
    assert "upstream" not in warnings()

    said_so = "no Pipeline started this run, so these have no effect: cron, parameterizedCron, upstream, githubPush."
    assert said_so in pipelines.run(server, text).stdout
    create(server, GitServer(lab), text, name="tagged").git("tag", "v1")
    assert "cron does not start this job" in server.ctl("run", "payments/tagged", "--ref", "v1", "--follow").stdout


def test_a_second_properties_step_replaces_the_first(server):
    timed = "properties([pipelineTriggers([cron('@yearly')])])\n"
    store(server, "twice", timed + "properties([disableConcurrentBuilds()])")
    assert "the job no longer has cron" in server.ctl("run", "payments/twice", "--follow").stdout
    store(server, "mixed", timed + declarative("options { disableConcurrentBuilds() }"))
    output(server, "mixed")
    assert ["nextCronAt" in status(server, name) for name in ("twice", "mixed")] == [False, True]


def test_lint_refuses_a_trigger_that_is_wrong(lab, server):
    for declared, message in [
        ("pipelineTriggers([parameterizedCron('@daily %MODE')])", "write NAME=VALUE"),
        ("pipelineTriggers([parameterizedCron('61 * * * * %A=1')])", "within 0-59"),
        ("pipelineTriggers([upstream(upstreamProjects: 'a', threshold: 'GOOD')])", "must be a result"),
        ("pipelineTriggers([upstream('a'), upstream(upstreamProjects: 'b', threshold: 'FAILURE')])", "two thresholds"),
        ("pipelineTriggers([gitlab(targetBranchRegex: '(')])", "no regular expression"),
        ("pipelineTriggers([gitlab(triggerOnClosedMergeRequest: true)])", "triggerOnClosedMergeRequest: true"),
        ("rateLimitBuilds([count: 1, durationName: 'fortnight'])", "fortnight"),
    ]:
        file = lab.new_file("Jenkinsfile", f"properties([{declared}])")
        done = server.ctl("lint", "jenkinsfile", "--file", file, code=1)
        assert message in done.stdout + done.stderr
