"""A checkout into a workspace that builds have used leaves no file of another commit."""
import hashlib
import os

import pytest

from harness import pipelines
from harness.git import GitServer, write_files

LIST = "find . -name .git -prune -o -print"


def check_out(server, repository, then="true"):
    """Returns what the workspace holds after the checkout."""
    script = f"node {{ git url: '{repository.url}', branch: 'main'; sh '{LIST}'; sh '{then}' }}"
    run = pipelines.submit(server, script)
    assert server.finish(run)["result"] == "SUCCESS", server.log(run)
    return {os.fsdecode(line[2:]) for line in server.log(run).splitlines() if line.startswith(b"./")}


def test_a_name_that_is_not_utf_8_goes_when_the_source_drops_it(lab, server):
    server.add_inbound_runner("box")
    odd = [os.fsdecode(name) for name in (b"caf\xe9", b"d\xe9/file")]
    app = GitServer(lab).add("app", dict.fromkeys(["kept", *odd], "1"))
    assert check_out(server, app, "rm -r .git") > set(odd)
    app.commit(dict.fromkeys(odd))
    assert check_out(server, app) == {"kept"}


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_files_that_a_builds_own_git_brought_in_go(lab, server, object_format):
    server.add_inbound_runner("box")
    host = GitServer(lab)
    module = host.add("module", {"own": "1"}, object_format=object_format)
    app = host.add("app", {"kept": "1"}, object_format=object_format)
    app.add_submodule("module", module.url, module.head)
    app.git("checkout", "-b", "other")
    app.commit(dict.fromkeys(["new/deep/a", "new/deep/b", "mixed/" + "long" * 50, "mixed/z"], "1"))
    app.git("checkout", "main")
    expected = check_out(server, app, "mkdir mixed; touch mixed/made module/made") | {"mixed"}
    expected |= {"mixed/made", "module/made"}
    for more in ("true", "touch added; git add -N added", "git update-index --index-version 4"):
        assert check_out(server, app, f"git merge --ff-only origin/other; {more}") == expected
    assert check_out(server, app) == expected


def test_a_list_of_the_last_checkout_that_was_cut_short_leaves_no_stale_file(lab, server):
    root = lab.new_path("root")
    server.add_inbound_runner("box", root=root)
    app = GitServer(lab).add("app", {"kept": "1", "dropped": "1"})
    check_out(server, app)
    [listed] = root.glob("jobs/*/*@records/*/*.index")
    listed.write_bytes(listed.read_bytes()[:5])
    app.commit({"dropped": None})
    assert check_out(server, app) == {"kept"}


def test_the_list_that_the_last_release_kept_still_counts(lab, server):
    root = lab.new_path("root")
    server.add_inbound_runner("box", root=root)
    workspace = write_files(root / "jobs/payments-box/app", {"old/file": "", "built": ""})
    listed = root / "jobs/.checkouts" / hashlib.sha256(bytes(workspace)).hexdigest()[:24]
    write_files(listed.parent, {listed.name: '["old/", "old/file"]'})
    pipelines.run(server, "node { checkout scm }")
    assert sorted(os.listdir(workspace)) == ["Jenkinsfile", "built"] and not listed.exists()

    # Git's own index lacks the files of a submodule, or of an upload.
    write_files(workspace, {"old/file": ""})
    write_files(listed.parent, {listed.name: '["old/", "old/file"]'})
    repository = GitServer(lab).add("app", {"Jenkinsfile": "node { checkout scm }"})
    server.follow("--repo", repository.url, "--file", "Jenkinsfile", "--job", "app")
    assert sorted(os.listdir(workspace)) == [".git", "Jenkinsfile", "built"]
