"""How much of a repository a checkout takes, from each place where a user can say so."""
import json

from harness.interpreter import Cell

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
