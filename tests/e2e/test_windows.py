"""The Windows half of the PowerShell dialect, under Wine. That is slow to set up, so one machine serves throughout."""
import json
import random

from harness import pipelines
from harness.git import GitServer, Link, write_files
from harness.lab import wait_for
from harness.peers import Cable, Sshd
from harness.server import build_secret
from harness.wine import Wine


def batch(*lines):
    return "\r\n".join(["@echo off", *lines, ""])


def files_go_there_and_back(lab, server, root):
    content = random.Random(5).randbytes(300_000)
    script = batch("cd", "echo [%1] [%2] [%3] [%4]", "echo two 1>&2", "attrib +r big.bin", "exit /b 3010")
    tree = write_files(lab.new_directory("tree"), {"big.bin": content, "a b/é.txt": "text", "a b/my build.cmd": script})
    words = ["a b/my build", "plain", "x y", 'a"&echo b', ""]
    done = server.follow("--dir", tree, "--artifacts", "**/*.txt", "--artifacts", "big.bin", "--", *words, code=1)
    assert done.run["exitCode"] == 3010, done.stdout
    assert [line.strip() for line in done.stdout.splitlines()[:3]] == [
        f"W:\\my builds\\workspace\\{done.id}",
        '[plain] ["x y"] ["a""&echo b"] [""]',
        "two",
    ]
    output = lab.new_path("output")
    server.ctl("artifacts", done.id, "--output", output)
    assert ((output / "big.bin").read_bytes(), (output / "a b/é.txt").read_text()) == (content, "text")
    wait_for(lambda: not list(root.glob("workspace/*")), "the workspace's removal")


def a_link_is_checked_out_as_a_file_that_holds_its_target(lab, server, root):
    app = GitServer(lab).add("app", {"d/file": "text", "link": Link("d/file")})
    for target in ("d/file", "d"):
        app.commit({"link": Link(target)})
        run = pipelines.submit(server, "node { checkout scm }", job="links", repositories=[{"url": app.url}])
        assert server.finish(run)["result"] == "SUCCESS", server.log(run)
        link = root / "jobs/payments-box/links/link"
        assert not link.is_symlink() and link.read_text() == target
        assert app.git("-C", link.parent, "status", "--porcelain") == ""


def cmd_is_given_only_what_it_can_take(lab, server):
    tree = write_files(lab.new_directory("tree"), {"run.bat": batch("echo ran")})
    for word, cause in [("a\nb", "line break"), ("x" * 8200, "too long")]:
        done = server.follow("--dir", tree, "--", "./run.bat", word, code=1)
        assert done.run["exitCode"] == 126 and cause in done.stdout


def a_script_gets_its_words_and_credentials(lab, server):
    server.apply(build_secret("key", file="secret-content"))
    script = """[Console]::Write(($args + [IO.File]::ReadAllText($env:KEY).Length) -join '|'); exit -1073741819"""
    tree = write_files(lab.new_directory("tree"), {"show.ps1": script})
    words = ['say "hi"', "back\\", "a b\\", "%OS%", "x&y"]
    done = server.follow("--dir", tree, "--credential", "KEY=key", "--", ".\\show.ps1", *words, code=1)
    assert done.stdout.startswith("|".join([*words, "14"]))
    assert done.run["exitCode"] == 255 and "0xC0000005" in done.stdout


def a_build_outlives_its_link_and_a_cancel_ends_its_orphans(lab, server, root, cable):
    wait = "ping -n 200 127.0.0.1 >nul"
    files = {"run.cmd": batch("cmd /c start /b ping -n 199 127.0.0.1 >nul", "echo ready", wait)}
    tree = write_files(lab.new_directory("tree"), files)
    run = server.ctl("run", "--tenant", "payments", "--dir", tree, "--", "./run").stdout.split()[0].removeprefix("run/")
    server.wait_for_output(run, b"ready")

    def pings():
        return lab.run("sh", "-c", f"ls -l /proc/[0-9]*/cwd | grep -c workspace/{run}; true").stdout.strip()

    wait_for(lambda: pings() == "3", lambda: f"cmd and two pings, not {pings()}")
    logged = server.process.log.count("is online")
    cable.cut()
    wait_for(lambda: server.process.log.count("is online") > logged, "the runner's return")
    assert pings() == "3"
    server.ctl("cancel", run)
    assert server.finish(run)["result"] == "ABORTED"
    assert (pings(), server.log(run).count(b"ready")) == ("0", 1)
    wait_for(lambda: not list(root.glob(".varroa/*/*")), "the state's removal")


def a_pipeline_gets_batch_files_for_maven_and_git(server, drive):
    write_files(drive / "m 3", {"bin/mvn.cmd": batch("echo mvn %*")})
    server.ctl("patch", "runner", "box", "-p", json.dumps({"spec": {"tools": {"M3": "W:\\m 3"}}}))
    server.apply(build_secret("forge", username="builder", password="pa55 &word"))
    text = """node {
        withMaven(maven: 'M3', publisherStrategy: 'EXPLICIT') { withCredentials([gitUsernamePassword('forge')]) {
            bat '@call mvn verify\\n@call "%GIT_ASKPASS%" "Username for x"\\n@call "%GIT_ASKPASS%" "Password for x"'
        } }
    }"""
    lines = [line.strip() for line in pipelines.run(server, text).lines]
    assert {"mvn --batch-mode --show-version verify", "builder", "****"} <= set(lines), lines


def only_a_daemon_that_asks_to_stay_outlives_its_build(lab, server, root):
    start = "start /b ping -n {} 127.0.0.1 >nul"
    lines = "\\n".join([start.format(197), "set JENKINS_NODE_COOKIE=dontKillMe", start.format(198)])
    pipelines.run(server, f"node {{ bat '{lines}' }}")
    wait_for(lambda: not list(root.glob(".varroa/*/*")), "the state's removal")
    commands = lab.run("ps", "-A", "-o", "args").stdout
    assert "-n 198" in commands and "-n 197" not in commands


def test_a_host_whose_login_shell_is_cmd(lab, server):
    wine = Wine(lab)
    sshd = Sshd(lab, wine.login)
    cable = Cable(lab, sshd.port)
    server.add_ssh_runner("box", sshd, port=cable.port, root="W:\\my builds\\")
    status = server.runner("box")["status"]
    assert (status["shell"], status["platform"]) == ("powershell", "Windows x86_64")

    root = wine.drive / "my builds"
    files_go_there_and_back(lab, server, root)
    a_link_is_checked_out_as_a_file_that_holds_its_target(lab, server, root)
    cmd_is_given_only_what_it_can_take(lab, server)
    a_script_gets_its_words_and_credentials(lab, server)
    a_pipeline_gets_batch_files_for_maven_and_git(server, wine.drive)
    a_build_outlives_its_link_and_a_cancel_ends_its_orphans(lab, server, root, cable)
    only_a_daemon_that_asks_to_stay_outlives_its_build(lab, server, root)
