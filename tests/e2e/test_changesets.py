"""What a build is compared with, and that no change is lost to `when { changeset }` or `changelog`."""
import random

import pytest

from harness import pipelines
from harness.forges import GitHub
from harness.git import GitServer
from harness.interpreter import Cell, declarative, stage
from harness.pipelines import said
from harness.server import manifest

CONDITIONS = {
    "db": "changeset 'db/**'",
    "web": "changeset 'web/**'",
    "not-docs": "not { changeset 'docs/**' }",
    "marked": "changelog '.*MARK.*'",
}
EVERY = list(CONDITIONS)


def gated(conditions, first="", top="agent none"):
    """Each stage prints its name. The build ends with the result in the variable END."""
    stages = [stage(name, f"echo '> {name}'", f"when {{ {condition} }}") for name, condition in conditions.items()]
    ending = stage("end", "script { if (env.END) currentBuild.result = env.END }")
    return declarative(first + "".join(stages) + ending, top)


def ran(server, run):
    server.finish(run)
    return said(server.ctl("logs", run).stdout)


def build(server, end=None, name="app", **fields):
    request = {"tenant": "payments", "pipeline": name, "env": {"END": end} if end else {}, **fields}
    return server.api("POST", "/api/v1/runs", request, status=201)["id"]


def retry(server, run):
    return server.ctl("retry", run).stdout.strip()


@pytest.fixture
def forge(lab, server):
    forge = GitHub(lab, server, {"Jenkinsfile": gated(CONDITIONS), "db/schema": "a table\n" * 9})
    forge.create_pipeline()
    return forge


def test_a_branch_is_compared_with_its_last_success(server, forge):
    app = forge.repository
    first = build(server)
    assert ran(server, first) == EVERY
    assert "cannot skip this stage: there is no earlier successful build" in server.ctl("logs", first).stdout
    passed = app.head
    app.commit({"db/new": "1"}, "MARK")
    failed = build(server, "FAILURE")
    assert ran(server, failed) == ["db", "not-docs", "marked"]
    for end in ("UNSTABLE", "ABORTED", "NOT_BUILT", None):
        app.commit({"README": str(end)})
        last = build(server, end)
        assert ran(server, last) == ["db", "not-docs", "marked"], end
    assert server.run_state(last)["repositories"][0]["comparedWith"] == passed
    app.commit({"docs/a": "1"})
    assert ran(server, build(server)) == []

    again = retry(server, failed)
    assert ran(server, again) == ["db", "not-docs", "marked"]
    assert ran(server, retry(server, again)) == ["db", "not-docs", "marked"]
    assert ran(server, retry(server, first)) == EVERY


def test_pull_requests_and_new_branches_are_compared_with_the_merge_base(server, forge):
    app = forge.repository
    app.git("checkout", "-b", "topic")
    app.commit({"db/new": "1"})
    app.git("checkout", "main")
    app.commit({"web/page": "1"}, "MARK")
    assert ran(server, forge.start(*forge.push("refs/heads/topic"))) == ["db", "not-docs"]
    app.git("checkout", "topic")
    for action in ("open", "update"):
        app.git("update-ref", "refs/pull/1/head", app.commit({"README": action}))
        change = forge.start(*forge.change(1, app.head, action))
        assert ran(server, change) == ["db", "not-docs"]

    app.git("checkout", "main")
    app.git("merge", "topic", "-m", "Merge")
    assert ran(server, retry(server, change)) == ["db", "not-docs"]
    # These have the commit of main, which has never passed.
    app.git("branch", "copy")
    app.git("tag", "v1")
    for ref in ("refs/heads/copy", "refs/tags/v1"):
        assert ran(server, forge.start(*forge.push(ref))) == EVERY


def test_changes_that_no_new_commit_lists(server, forge):
    app = forge.repository
    server.finish(build(server))
    app.git("mv", "db/schema", "schema")
    app.commit({"docs/a": "1"})
    assert ran(server, build(server)) == ["db"]

    app.git("checkout", "-b", "side")
    side = app.commit({"docs/b": "1"})
    app.git("checkout", "main")
    app.git("merge", "--no-ff", "--no-commit", "side")
    app.commit({"web/slipped-in": "1"}, "Merge MARK")
    merged = build(server)
    assert ran(server, merged) == ["web"]
    assert [change["commit"] for change in server.run_state(merged)["changes"]] == [side]

    app.git("reset", "--hard", "HEAD^")
    app.git("branch", "-f", "side", "ORIG_HEAD")
    assert ran(server, build(server)) == ["web"]
    app.git("branch", "-D", "side")
    app.git("commit", "--amend", "-m", "Amended")
    amended = build(server)
    assert ran(server, amended) == EVERY and "no longer has" in server.ctl("logs", amended).stdout


def import_commits(repository, commits):
    """Adds each (message, paths) to main, much faster than git commit."""
    script = ""
    for index, (message, paths) in enumerate(commits):
        script += f"commit refs/heads/main\ncommitter T <t@example.invalid> 1 +0000\ndata {len(message)}\n{message}\n"
        script += "" if index else f"from {repository.head}\n"
        script += "".join(f"M 644 inline {path}\ndata 1\nx\n" for path in paths)
    repository.git("fast-import", "--quiet", stdin=script)


def test_changes_past_the_limits_are_not_lost(server, forge):
    server.finish(build(server))
    for commits, expected in [
        ([("MARK", ["db/old"])] + [("Later", [f"docs/{n}"]) for n in range(100)], ["db", "marked"]),
        ([("Long " * 900 + "MARK", ["docs/long"])], ["marked"]),
        ([("Deep", ["docs/deep", "web/" + "d" * 200 + ("/" + "d" * 200) * 5])], ["db", "web"]),
        ([("Many", [f"docs/many/{n}" for n in range(10_001)] + ["web/last"])], ["db", "web"]),
    ]:
        import_commits(forge.repository, commits)
        assert ran(server, build(server)) == expected


def test_runs_that_no_pipeline_started(server, lab):
    app = GitServer(lab).add("app", {"Jenkinsfile": gated(CONDITIONS)})
    words = ("run", "--tenant", "payments", "--repo", app.url, "--file", "Jenkinsfile", "--follow")
    assert said(server.ctl(*words).stdout) == EVERY
    app.commit({"db/é b": "1", "docs/a": "1"})
    assert said(server.ctl(*words, "--env", "END=FAILURE", code=1).stdout) == ["db"]
    assert said(server.ctl(*words).stdout) == ["db"]
    assert said(server.ctl(*words).stdout) == ["not-docs"]
    for _ in range(2):
        assert said(pipelines.run(server, gated(CONDITIONS)).stdout) == EVERY


def test_checkout_steps_and_libraries_have_changes(server, lab):
    server.add_inbound_runner("box")
    host = GitServer(lab)
    app, tools, library = (host.add(name, {"vars/a.groovy": ""}) for name in ("app", "tools", "library"))
    server.ctl("library", "create", "payments/common", "--repo", library.url)
    steps = f"git url: '{app.url}', branch: 'main'\n"
    steps += f"dir('tools') {{ git url: '{tools.url}', branch: 'main', changelog: false }}"
    first = stage("early", "echo '> early'", "when { changeset 'db/**' }") + stage("fetch", steps)
    script = "@Library('common') _\n" + gated(CONDITIONS, first, "agent any")
    server.apply(manifest("Pipeline", "app", "team-payments", spec={"script": script}))
    assert ran(server, build(server)) == ["early", *EVERY]
    app.commit({"db/a": "1", "docs/a": "1"})
    tools.commit({"web/a": "1"})
    failed = build(server, "FAILURE")
    assert ran(server, failed) == ["early", "db"]
    library.commit({}, "MARK")
    assert ran(server, build(server)) == ["early", "db", "marked"]
    assert ran(server, build(server)) == ["early", "not-docs"]
    assert ran(server, retry(server, failed)) == ["early", "db", "marked"]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_stage_runs_whenever_its_files_differ_from_those_that_last_passed(server, lab, seed):
    chance, folders = random.Random(seed), "abcde"
    app = GitServer(lab).add("app", {"Jenkinsfile": gated({name: f"changeset '{name}/**'" for name in folders})})
    server.ctl("pipeline", "create", "payments/app", "--repo", app.url)
    root = passed = app.head
    server.finish(build(server))

    def edit():
        path = f"{chance.choice(folders)}/{chance.randrange(2)}"
        app.commit({path: None if (app.path / path).exists() and chance.random() < 0.5 else str(chance.random())})

    def rewind():
        app.git("branch", "-f", "old", chance.choice([root, app.head]))
        app.git("reset", "--hard", chance.choice(app.git("rev-list", "-3", "HEAD").split()))

    def merge():
        app.git("checkout", "-B", "side", chance.choice(app.git("rev-list", "-3", "HEAD").split()))
        edit()
        app.git("checkout", "main")
        app.git("merge", "--no-ff", "--no-commit", "-s", "ours", "side")
        edit()

    skipped = 0
    for _ in range(10):
        for _ in range(chance.randint(1, 2)):
            chance.choice([edit, edit, rewind, merge])()
        end = chance.choice([None, None, "FAILURE", "UNSTABLE", "ABORTED"])
        differing = {path[0] for path in app.git("diff", "--name-only", "--no-renames", passed, "HEAD").split()}
        stages = set(ran(server, build(server, end)))
        assert differing <= stages
        skipped += len(folders) - len(stages)
        passed = passed if end else app.head
    assert skipped > 10


def holds(tmp_path, conditions, **start):
    return Cell(tmp_path).run(gated(conditions), **start).said


def test_a_condition_that_cannot_be_judged_skips_nothing_by_itself(tmp_path):
    conditions = {
        "twice": "not { not { changelog 'x' } }",
        "any": "not { anyOf { changeset 'x'; expression { false } } }",
        "all": "not { allOf { changeset 'x'; expression { true } } }",
        "never": "changeset 'x'\nexpression { false }",
        "nor": "not { anyOf { changeset 'x'; expression { true } } }",
    }
    assert holds(tmp_path, conditions) == ["twice", "any", "all"]


@pytest.mark.parametrize("commit, expected", [("old", ["with", "without"]), ("new", ["with"])])
def test_a_failed_builds_marker_does_not_skip_a_stage_of_the_next(tmp_path, commit, expected):
    changes = [{"commit": each, "message": "SKIP" * (each == commit), "paths": []} for each in ("new", "old")]
    history = [{"number": 2, "result": "FAILURE", "commit": "old"}]
    conditions = {"with": "changelog 'SKIP'", "without": "not { changelog 'SKIP' }"}
    assert holds(tmp_path, conditions, changes=changes, history=history, source={"commit": "new"}) == expected


def test_causes_are_patterns(tmp_path):
    causes = ("UpstreamCause", "BuildUpstreamCause", "Timer.*|Up.*", "Timer")
    assert holds(tmp_path, {c: f"triggeredBy '{c}'" for c in causes}, cause="UpstreamCause") == list(causes[:3])


def test_a_retry_runs_the_stages_of_the_first_runs_cause(server, lab):
    conditions = {"pushed": "triggeredBy 'BranchEventCause'", "unasked": "not { triggeredBy 'UserIdCause' }"}
    forge = GitHub(lab, server, {"Jenkinsfile": gated({**conditions, "timed": "triggeredBy 'TimerTrigger'"})})
    forge.create_pipeline()
    run = forge.start(*forge.push("refs/heads/main"))
    for _ in range(2):
        assert ran(server, run) == list(conditions)
        run = retry(server, run)
    assert ran(server, run) == list(conditions)


def test_an_authors_unknown_address_fails_the_build(tmp_path):
    text = gated({"ours": "changeRequest authorEmail: '*@example.com', comparator: 'GLOB'"})
    cell = Cell(tmp_path).run(text, environment={"CHANGE_ID": "1"})
    assert (cell.result, "authorEmail" in cell.reason) == ("FAILURE", True)


READS_PATHS = """
    def files = currentBuild.changeSets.collectMany { set -> set.items.toList().collectMany { it.affectedFiles } }
    def isCommit = { it instanceof hudson.plugins.git.GitChangeSet }
    assert currentBuild.changeSets.every { it.items.every(isCommit) } && !files.take(3).any(isCommit)
    echo "> ${files.size()} ${files.take(3).collect { it.path }.sort()}"
"""


def test_a_script_sees_every_path_that_may_have_changed(server, lab):
    server.add_inbound_runner("box")
    app = GitServer(lab).add("app", {"Jenkinsfile": READS_PATHS, "db/a": "1"})
    server.ctl("pipeline", "create", "payments/app", "--repo", app.url)
    every = ["2 [Jenkinsfile, db/a]"]
    assert ran(server, build(server)) == every
    assert said(pipelines.run(server, READS_PATHS, files={"db/a": "1"}).stdout) == every
    script = f"node {{ git url: '{app.url}', branch: 'main' }}\n{READS_PATHS}"
    assert ran(server, pipelines.submit(server, script, job="stored")) == every
    assert ran(server, build(server)) == ["0 []"]

    app.commit({"web/a": "1"})
    server.finish(build(server))
    app.git("branch", "old")
    app.git("reset", "--hard", "HEAD^")
    assert ran(server, build(server)) == ["1 [web/a]"]

    import_commits(app, [("Many", [f"docs/{n}" for n in range(10_001)])])
    cut = server.finish(build(server))
    assert cut["result"] == "UNSTABLE" and "limit of 5000 paths" in cut["reason"]
    assert server.finish(build(server))["result"] == "SUCCESS"


@pytest.mark.parametrize("files, result", [([f"src/{n}.c" for n in range(20_000)], "SUCCESS"), (None, "UNSTABLE")])
def test_a_first_build_lists_its_files_up_to_a_limit(tmp_path, files, result):
    cell = Cell(tmp_path, source={}, on_files=lambda _: files)
    assert cell.run(READS_PATHS).result == result, cell.log
    assert Cell(tmp_path, source={}).run('echo "> ${currentBuild.changeSets.size()}"').said == ["0"]


@pytest.mark.parametrize(
    "loading, counts",
    [
        ("@Library('a') _", True),
        ("@Library(value = 'a', changelog = false) _", False),
        ("library identifier: 'a', changelog: false", False),
    ],
)
def test_a_librarys_changes_can_be_left_out(tmp_path, loading, counts):
    library = {"url": "https://example.com/a", "comparedWith": "ab" * 20, "changes": [{"message": "MARK"}], "vars": {}}
    cell = Cell(tmp_path, on_library=lambda _: library)
    assert cell.run(f"{loading}\n{gated({'marked': CONDITIONS['marked']})}", changes=[]).said == ["marked"] * counts
