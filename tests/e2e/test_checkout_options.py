"""How much of a repository a checkout takes, from each place where a user can say so."""
import hashlib
import json

from harness import pipelines
from harness.forges import GitHub
from harness.git import GitServer
from harness.interpreter import Cell
from harness.jobs import output, start, store
from harness.lab import wait_for

URL = "https://example.com/a.git"
ALL = "+refs/heads/*:refs/remotes/origin/*"
PULLS = "+refs/pull/*/head:refs/remotes/origin/pr/*"
EVERY_OPTION = {
    "depth": 2,
    "sparse": ["/src/", "!*.md"],
    "refspecs": [PULLS, "^refs/pull/8/head"],
    "noTags": True,
    "lfs": False,
    "submodules": "top",
    "submoduleDepth": 3,
    "submoduleTracking": True,
    "timeoutMinutes": 90,
}

# What a build can tell of its checkout.
PROBE = """
find . -name .git -prune -o -type f -print | sort
git rev-list HEAD
git for-each-ref --format='%(refname) %(objectname)' refs/remotes refs/tags | grep -v /HEAD
git status --porcelain
git submodule foreach --quiet --recursive 'echo $displaypath; git rev-list HEAD'
"""


def checkout(extensions="", branches=("main",), refspec="", url=URL):
    named = ", ".join(f"[name: '{each}']" for each in branches)
    remote = f"[url: '{url}', refspec: '{refspec}']"
    return f"checkout scmGit(branches: [{named}], userRemoteConfigs: [{remote}], extensions: [{extensions}])"


def own(extensions):
    return (
        f"checkout scmGit(branches: scm.branches, userRemoteConfigs: scm.userRemoteConfigs, extensions: {extensions})"
    )


def test_extensions_become_options_and_defaults_stay_out_of_the_request(tmp_path):
    cases = [
        (checkout("cloneOption(depth: 5, shallow: false, noTags: false), submodule(), lfs()", refspec=ALL), {}),
        (checkout("cloneOption(shallow: true, depth: 0)"), {"depth": 1, "refspecs": [ALL]}),
        (checkout("[$class: 'CloneOption', noTags: true, timeout: 999]"), {"noTags": True, "timeoutMinutes": 240}),
        (checkout(refspec=PULLS), {"refspecs": [ALL, PULLS]}),
        (checkout("cloneOption(honorRefspec: true)", refspec=PULLS), {"refspecs": [PULLS]}),
        (checkout("sparseCheckout([[path: 'a'], [path: '']])"), {"sparse": ["a"]}),
        (
            checkout(
                "[$class: 'SparseCheckoutPaths', sparseCheckoutPaths: [[$class: 'SparseCheckoutPath', path: 'b']]]"
            ),
            {"sparse": ["b"]},
        ),
        (checkout("submodule(disableSubmodules: true, recursiveSubmodules: true)"), {"submodules": "none"}),
        (
            checkout("submodule(recursiveSubmodules: false, shallow: true, depth: 4, trackingSubmodules: true)"),
            {"submodules": "top", "submoduleDepth": 4, "submoduleTracking": True},
        ),
        (checkout("submodule(timeout: 5)"), {"timeoutMinutes": 65}),
        (checkout(branches=["*/main"]), {}),
        (checkout(branches=["origin/release-*"]), {"ref": "origin/release-*"}),
        (checkout(branches=["*/main", "", ":a|b"]), {"ref": "*/main ** :a|b"}),
        (f"git url: '{URL}', branch: 'release/*'", {"ref": "*/release/*"}),
    ]
    cell = Cell(tmp_path).run("node {\n%s\n}" % "\n".join(step for step, _ in cases))
    sent = [request["repository"] for request in cell.sent("checkout")]
    assert sent == [{"url": URL, "ref": "main", **options} for _, options in cases], cell.log


def test_scm_has_the_pipelines_options_and_a_script_may_change_them(tmp_path):
    steps = [
        "checkout scm",
        own("scm.extensions"),
        own("scm.extensions + [cloneOption(shallow: true), lfs()]"),
        own("[]"),
        'echo "> ${scm.extensions[0].depth} ${scm.extensions[1].sparseCheckoutPaths*.path}"',
        'echo "> ${scm.userRemoteConfigs[0].refspec}"',
    ]
    text = "node {\n%s\n}" % "\n".join(steps)
    cell = Cell(tmp_path, source={}).run(text, source={"url": URL, "branch": "main"}, sourceOptions=EVERY_OPTION)
    added = {key: value for key, value in EVERY_OPTION.items() if key not in ("noTags", "lfs", "timeoutMinutes")}
    emptied = {"refspecs": EVERY_OPTION["refspecs"], "lfs": False}
    assert [each.get("options") for each in cell.sent("checkout")] == [None, None, {**added, "depth": 1}, emptied]
    assert cell.said == ["2 [/src/, !*.md]", f"{PULLS} ^refs/pull/8/head"]

    cell = Cell(tmp_path, source={}).run("node { %s }" % own("[cloneOption(shallow: true)]"))
    assert "options" not in cell.sent("checkout")[0] and "ignored, because the source is a working tree" in cell.log


def test_flags_and_fields_are_kept_shown_and_checked(server):
    flags = f"--depth 2 --sparse /src/ --sparse !*.md --refspec {PULLS} --refspec ^refs/pull/8/head --no-tags --no-lfs"
    flags = f"{flags} --submodules top --submodule-depth 3 --submodule-tracking --clone-timeout 90m".split()
    url = "http://127.0.0.1:1/a.git"
    server.ctl("pipeline", "create", "payments/app", "--repo", url, *flags)
    shown = json.loads(server.ctl("get", "pipeline", "app", "--tenant", "payments", "-o", "json").stdout)
    assert shown["spec"]["source"] == {"url": url, "path": "Jenkinsfile", **EVERY_OPTION}

    for words in (("--tenant", "payments", "--repo", url, *flags, "--", "true"), ("payments/app",)):
        run = server.ctl("run", *words).stdout.strip()
        assert server.run_state(run)["repositories"] == [{"url": url, **EVERY_OPTION}]
    assert "Repository sparse:" in server.ctl("describe", "run", run).stdout

    for words, fault in [
        (("payments/app", "--depth", "1"), "goes with --repo"),
        (("--repo", url, "--refspec", "a*", "--", "true"), '--refspec: the refspec "a*"'),
        (("--repo", url, "--clone-timeout", "90s", "--", "true"), "whole minutes"),
    ]:
        assert fault in server.ctl("run", *words, code=2).stderr
    request = {"tenant": "payments", "command": ["true"], "repositories": [{"url": url, "sparse": ["./src"]}]}
    assert "repositories[0].sparse[0]" in str(server.api("POST", "/api/v1/runs", request, status=422))


SHOW_BIG = "echo '> ' + readFile('big.bin').readLines()[0]"
OWN = f"""
def probe() {{ sh(script: '''{PROBE}''', returnStdout: true).eachLine {{ echo "> $it" }}; echo '> -' }}
node {{
    checkout scm; probe()
    {own("[]")}; probe()
    {checkout("cloneOption(noTags: true), sparseCheckout([[path: 'docs']])", ["*/side"], url="${APP}")}; probe()
    checkout scm; probe()
}}
"""


def history(host):
    """Its main has three commits, tags, and a submodule that has moved on and has one of its own."""
    leaf = host.add("leaf", {"leaf": "1"})
    library = host.add("library", {"library": "1"})
    recorded = library.add_submodule("leaf", leaf.url, leaf.head)
    library.commit({"later": "1"})
    app = host.add("app", {"README.md": "1", "src/a.c": "1", "src/a.md": "1", "docs/src/b": "1", "Jenkinsfile": OWN})
    app.git("tag", "old")
    app.git("branch", "side")
    app.add_submodule("library", library.url, recorded)
    app.git("update-ref", "refs/pull/7/head", app.head)
    app.git("update-ref", "refs/pull/8/head", app.head)
    app.commit({"src/a.c": "2"})
    app.git("tag", "-a", "-m", "New", "new")
    return app


def by_git(lab, url, script):
    """The probe of what @script makes with the real git."""
    directory = lab.new_directory("clone")
    return lab.run("sh", "-c", f"cd {directory} && URL={url} && ({script}) >&2 && {PROBE.strip()}").stdout.splitlines()


def probed(log):
    return [line for line in log.splitlines() if not line.startswith("[varroa]")]


def test_each_flag_gives_what_git_gives(server, lab):
    server.add_inbound_runner("box")
    app = history(GitServer(lab))
    fetch = "git init -q && git fetch -q $URL {} && git fetch -q --no-tags {} $URL main && git checkout -q FETCH_HEAD"
    for flags, script in [
        ("--depth 1 --submodules none", "git clone --depth 1 $URL ."),
        ("--no-tags --submodules top", "git clone --no-tags $URL . && git submodule update --init"),
        ("--submodule-depth 1", "git clone --recurse-submodules --shallow-submodules $URL ."),
        ("--submodule-tracking", "git clone --recurse-submodules --remote-submodules $URL ."),
        ("--sparse /src/ --sparse !*.md", "git clone $URL . && git sparse-checkout set --no-cone /src/ '!*.md'"),
        (
            f"--refspec {PULLS} --refspec ^refs/pull/8/head --submodules none",
            fetch.format(f"--tags '{PULLS}' ^refs/pull/8/head", ""),
        ),
        (
            f"--refspec {ALL} --depth 2 --no-tags --submodules none",
            "git clone --depth 2 --no-single-branch --no-tags $URL .",
        ),
    ]:
        built = server.follow("--repo", app.url, *flags.split(), "--", "sh", "-c", PROBE)
        assert probed(built.stdout) == by_git(lab, app.url, script), flags


def test_a_pipelines_options_and_a_jenkinsfiles_share_a_workspace(server, lab):
    """Each checkout finds what the one before it left."""
    server.add_inbound_runner("box")
    app = history(GitServer(lab))
    flags = ("--depth", "1", "--sparse", "/src/", "--submodules", "none")
    server.ctl("pipeline", "create", "payments/app", "--repo", f"{app.url}#main", *flags)
    narrow = by_git(lab, app.url, "git clone --depth 1 $URL . && git sparse-checkout set --no-cone /src/")
    whole = by_git(lab, app.url, "git clone --recurse-submodules $URL .")
    other = by_git(lab, app.url, "git clone -b side --no-tags $URL . && git sparse-checkout set --no-cone docs")
    assert output(server, "app", "--env", f"APP={app.url}") == [*narrow, "-", *whole, "-", *other, "-", *narrow, "-"]


def test_lfs_files_may_stay_pointers(server, lab):
    server.add_inbound_runner("box")
    host, content = GitServer(lab), b"the real content\n"
    oid = hashlib.sha256(content).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
    app = host.add("app.git", {"big.bin": pointer})
    app.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})

    def serve_lfs(request, _):
        found = {"objects": [{"oid": oid, "size": len(content), "actions": {"download": {"href": f"{host.url}/big"}}}]}
        if request.path.endswith("/objects/batch"):
            return 200, [("Content-Type", "application/vnd.git-lfs+json")], json.dumps(found).encode()
        return (200, (), content) if request.path == "/big" else None

    host.intercept = serve_lfs
    text = "node { checkout scm; %s; %s; %s }" % (SHOW_BIG, own("[lfs()]"), SHOW_BIG)
    run = pipelines.submit(server, text, repositories=[{"url": app.url, "lfs": False}])
    assert server.finish(run)["result"] == "SUCCESS", server.log(run)
    assert pipelines.said(server.log(run)) == [pointer.splitlines()[0], "the real content"]


def test_a_pattern_builds_its_newest_match_and_is_watched(server, lab):
    server.add_inbound_runner("box")
    forge = GitHub(lab, server, {"which": "main"})
    app = forge.repository

    def commit(branch, year):
        app.git("checkout", "-qB", branch, "main")
        (app.path / "which").write_text(branch)
        app.git("commit", "-qam", branch, env={"GIT_COMMITTER_DATE": f"{year}-01-01T00:00:00Z"})
        app.git("checkout", "-q", "main")

    def said_by(runs):
        return [pipelines.said(server.log(server.finish(run)["id"])) for run in runs]

    def poll():
        return said_by(server.ctl("pipeline", "poll", "payments/app").stdout.split())

    for branch, year in [("release-1", 2001), ("release-2", 2003), ("release-3", 2002), ("topic", 2020)]:
        commit(branch, year)
    built = server.follow("--repo", f"{app.url}#release-*", "--", "cat", "which")
    assert (probed(built.stdout), built.run["repositories"][0]["branch"]) == (["release-2"], "release-2")
    assert 'no branch or tag matches "v*"' in server.follow("--repo", f"{app.url}#v*", "--", "true", code=1).stderr

    step = checkout(branches=["origin/release-*", "*/hotfix"], url=app.url)
    script = f"node {{ def got = {step}; echo '> ' + got.GIT_BRANCH }}"
    store(server, "app", f"properties([pipelineTriggers([pollSCM('@yearly')])]); {script}")
    assert (output(server), poll()) == (["origin/release-2"], [])
    commit("topic", 2021)
    assert poll() == [] and forge.deliver(*forge.push("refs/heads/topic"))["outcomes"] == []
    commit("release-4", 2004)
    assert (poll(), poll()) == ([["origin/release-4"]], [])
    commit("hotfix", 2005)
    assert (said_by([forge.start(*forge.push("refs/heads/hotfix"))]), poll()) == ([["origin/hotfix"]], [])


def test_a_queued_runs_commits_are_fetched_while_it_waits(server, lab):
    forge = GitHub(lab, server, {"Jenkinsfile": "properties([disableConcurrentBuilds()]); input 'Go?'"})
    forge.create_pipeline()
    first = start(server)
    pipelines.await_input(server, first)

    for content in "abc":
        commit = forge.repository.commit({"file": content})
        last = forge.start(*forge.push("refs/heads/main"))
    wait_for(lambda: any(commit in path.read_text() for path in server.data.rglob("layers")), "the last push's commit")
    assert server.run_state(last)["state"] == "QUEUED"
