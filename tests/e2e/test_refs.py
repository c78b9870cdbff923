"""Which commit a name means: tags that are named like branches, and refspecs."""
import pytest

from harness import pipelines
from harness.forges import GitHub
from harness.git import GitServer
from harness.interpreter import Cell, declarative, stage
from harness.pipelines import said

URL = "https://example.com/a.git"
ALL = "+refs/heads/*:refs/remotes/origin/*"
KINDS = declarative(
    stage("main", "echo '> main'", "when { branch 'main' }")
    + stage("branch", "echo '> branch'", "when { branch '*' }")
    + stage("tag", "echo '> tag'", "when { tag 'main' }")
    + stage("change", "echo '> change'", "when { changeRequest() }")
    + stage("name", 'echo "> $BRANCH_NAME"'),
    "agent none",
)


def checkout(specifier, refspec="", url=URL):
    remote = f"[url: '{url}', refspec: '{refspec}']"
    return f"checkout scmGit(branches: [[name: '{specifier}']], userRemoteConfigs: [{remote}])"


def output(server, run):
    server.finish(run)
    return said(server.ctl("logs", run).stdout)


def test_a_tag_is_never_a_branch(server, lab):
    forge = GitHub(lab, server, {"Jenkinsfile": KINDS})
    forge.create_pipeline()
    app = forge.repository
    for name, expected in [("main", ["tag", "refs/tags/main"]), ("v1", ["v1"])]:
        app.git("tag", name)
        assert output(server, forge.start(*forge.push(f"refs/tags/{name}"))) == expected
    assert output(server, forge.start(*forge.push("refs/heads/main"))) == ["main", "branch", "main"]

    def by_hand(ref):
        return said(server.ctl("run", "payments/app", "--ref", ref, "--follow").stdout)

    assert by_hand("v1") == ["v1"]
    failed = pipelines.run(server, "build 'app/v1'", code=1)
    assert "FAILURE" in failed.run["reason"]
    app.git("branch", "v1", "refs/heads/main")
    assert by_hand("v1") == ["branch", "v1"]

    app.git("branch", "PR-1", "refs/heads/main")
    assert by_hand("PR-1") == ["branch", "PR-1"]
    assert "change" in output(server, forge.start(*forge.change(1, app.head, "open")))
    assert "change" in by_hand("PR-1") and "change" not in by_hand("refs/heads/PR-1")


def test_a_jenkinsfiles_own_tag_name_hides_no_branch(tmp_path):
    text = declarative(
        stage("s", "echo '> ran'", "when { branch 'v1' }"), "agent none\nenvironment { TAG_NAME = 'v1' }"
    )
    assert Cell(tmp_path).run(text, environment={"BRANCH_NAME": "v1"}).said == ["ran"]
    assert Cell(tmp_path).run(text, source={"url": URL, "branch": "v1"}).said == ["ran"]


def test_checkouts_get_the_commit_that_they_name(server, lab):
    server.add_inbound_runner("box")
    app = GitServer(lab).add("app", {"which": "main"})
    for ref in ("changes/01/1/1", "pull/7/head", "tags/release", "tags/main"):
        app.git("checkout", "--detach", "refs/heads/main")
        app.git("update-ref", f"refs/{ref}", app.commit({"which": ref}))
    app.git("checkout", "main")
    steps = [
        checkout("main", "+refs/changes/01/1/1:refs/remotes/origin/main", app.url),
        checkout("origin/pr/7", f"{ALL} +refs/pull/*/head:refs/remotes/origin/pr/*", app.url),
        f"git url: '{app.url}', branch: 'main'",
        checkout("release", url=app.url),
        f"git url: '{app.url}', branch: 'release'",
    ]
    text = "".join(f"{step}\necho \"> ${{readFile 'which'}}\"\n" for step in steps)
    done = pipelines.run(server, f"node {{ {text} }}", code=1)
    assert said(done.stdout) == ["changes/01/1/1", "pull/7/head", "main", "tags/release"]
    assert 'no branch "release", only a tag' in done.run["reason"] and "A tag is named main too" in done.stdout


def test_refspecs_are_followed_back_to_the_servers_ref(tmp_path):
    cases = [
        ("FETCH_HEAD", "refs/changes/34/1234/2", "refs/changes/34/1234/2"),
        ("FETCH_HEAD", "+refs/pull/7/merge:pr refs/heads/main", "refs/pull/7/merge"),
        ("change", "refs/changes/34/1234/2:change", "refs/changes/34/1234/2"),
        ("refs/changes/34/1234/2", "refs/changes/*:refs/changes/*", "refs/changes/34/1234/2"),
        ("origin/pr/7/merge", f"+refs/pull/*:refs/remotes/origin/pr/*  {ALL}", "refs/pull/7/merge"),
        ("refs/heads/main", f"{ALL} refs/heads/dev:refs/remotes/origin/main", "refs/heads/dev"),
        ("*/tags/v1", "+refs/tags/*:refs/remotes/origin/tags/*", "refs/tags/v1"),
        ("mr/3", "+refs/merge-requests/*/head:refs/remotes/mr/*", "refs/merge-requests/3/head"),
        ("origin/x", "+refs/pull/${BUILD_NUMBER}/head:refs/remotes/origin/x", "refs/pull/1/head"),
        ("*/main", f"{ALL} +refs/pull/*:refs/remotes/origin/pr/*", "main"),
        ("main", "+refs/tags/*:refs/tags/*", "main"),
        ("main", "+refs/*:refs/*", "main"),
        ("main", f"{ALL} +refs/pull/*/head:refs/heads/*", "main"),
        ("main", f"{ALL} +refs/merge-requests/*/head:refs/remotes/origin/*", "main"),
        ("12" * 20, "+refs/pull/*/head:refs/remotes/origin/*", "12" * 20),
    ]
    cell = Cell(tmp_path).run("node {\n%s\n}" % "\n".join(checkout(*case[:2]) for case in cases))
    assert [request["repository"]["ref"] for request in cell.sent("checkout")] == [case[2] for case in cases]


@pytest.mark.parametrize(
    "specifier, refspec, words",
    [
        ("7", f"{ALL} +refs/pull/*/head:refs/remotes/origin/*", "fetches both refs/heads/7 and refs/pull/7/head"),
        ("FETCH_HEAD", ALL, "FETCH_HEAD needs"),
        ("main", "refs/heads/*:refs/remotes/origin/main", "is not of the form"),
        ("main", f"{ALL} ^refs/heads/main", "negative"),
    ],
)
def test_a_refspec_that_leaves_the_commit_in_doubt_is_refused(tmp_path, specifier, refspec, words):
    cell = Cell(tmp_path).run(f"node {{ {checkout(specifier, refspec)} }}")
    assert (cell.result, words in cell.reason, cell.sent("checkout")) == ("FAILURE", True, [])


@pytest.mark.parametrize("url, repository", [(URL, None), (URL + "2", {"url": URL + "2", "ref": "PR-7"})])
def test_the_runs_own_branch_is_never_taken_for_the_default_one(tmp_path, url, repository):
    text = f"node {{ checkout scmGit(branches: scm.branches, userRemoteConfigs: [[url: '{url}']]) }}"
    start = {"jobKey": "app/PR-7", "environment": {"BRANCH_NAME": "PR-7"}, "source": {"url": URL}}
    assert (
        Cell(tmp_path, source={}, on_properties=lambda _: None).run(text, **start).sent("checkout")[0].get("repository")
        == repository
    )


@pytest.mark.parametrize(
    "trait, result",
    [
        ("gitBranchDiscovery(), [$class: 'jenkins.plugins.git.traits.TagDiscoveryTrait']", "SUCCESS"),
        ("[$class: 'RefSpecsSCMSourceTrait', templates: [[value: '+refs/a:refs/remotes/origin/main']]]", "NOT_BUILT"),
    ],
)
def test_a_librarys_traits_may_not_change_its_commit(tmp_path, trait, result):
    source = f"[$class: 'GitSCMSource', remote: '{URL}', traits: [{trait}]]"
    cell = Cell(tmp_path, on_library=lambda _: {"vars": {}})
    assert cell.run(f"library identifier: 'a@main', retriever: modernSCM({source})").result == result, cell.log
