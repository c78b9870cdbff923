"""Caches: on each kind of node, for commands and for Jenkinsfiles, and in the team's storage."""
import json
import os
import random
import re
import shutil
import signal

import pytest

from harness import jobs, pipelines, transports
from harness.forges import GitHub
from harness.git import write_files
from harness.lab import wait_for
from harness.pipelines import said
from harness.server import TEAMS

# Its files are old, so that a clock that counts only seconds tells a later write from them.
FILL = """
    mkdir -p deps/empty "deps/it's é|x" deps/locked; cd deps
    echo one > a; echo '#!/bin/sh' > tool; chmod 750 tool; ln -s a link; ln a twin; seq 99999 > "it's é|x/-n"
    echo fixed > locked/b; touch -t 202001010000 a tool */*; chmod 555 locked
"""
SHOW = """echo "> $(cd deps && find . | sort | xargs -0 echo | tr '\\n' ' ')$(cat deps/link deps/*/* | md5sum)" """
STAT = """echo "> $(stat -c '%a %Y' deps/tool) $(stat -c %a deps/locked)" """


def outcomes(log):
    """What became of each cache, without the figures."""
    text = log.decode() if isinstance(log, bytes) else log
    return re.findall(r"^\[varroa\] Cache .*?: (restored[^,]*|saved|a miss|not saved[^:\n]*)", text, re.M)


UNCHANGED, KEY_HOLDS = "not saved, since it has not changed", "not saved, since there is one with this key"
FROM_NODE, FROM_SERVER, IN_PLACE = "restored from the node", "restored from the server", "restored in place"


def command(server, script, cache="deps", *flags, code=0):
    done = server.follow("--cache", cache, *flags, "--", "sh", "-ec", script, code=code)
    return outcomes(done.stdout), said(done.stdout)


def listed(server, *flags):
    return json.loads(server.ctl("cache", "list", "-o", "json", *flags).stdout)["items"]


def forget_on(root):
    for store in root.glob("jobs/*/_store.cache.*"):
        (store / "known").unlink()


def saved_files(server):
    return list(server.data.glob("caches/*/*"))


def spoil_checksum(path):
    path.write_bytes(path.read_bytes()[:-4] + b"oops")


@transports.on("ssh", "busybox", "pwsh-ssh", "docker", "kubernetes")
def test_a_cache_comes_back_as_it_was_saved(server, node):
    look = f"{SHOW}; {STAT}"
    first, content = command(server, f"({FILL}); {look}")
    assert first == ["a miss", "saved"] and re.search(r" ./empty .* \w{32} ", content[0]) and content[1].startswith("7")
    origin = FROM_SERVER if isinstance(node, transports.Pods) else FROM_NODE  # that cloud has no store

    # A build that fails saves nothing, and what it has added reaches no other.
    assert command(server, f"{look}; mkdir deps/new; touch deps/new/file; false", code=1) == ([origin], content)
    assert command(server, look) == ([origin, UNCHANGED], content)
    if not hasattr(node, "root"):
        return
    forget_on(node.root)
    assert command(server, look) == ([FROM_SERVER, UNCHANGED], content)
    forget_on(node.root)
    spoil_checksum(*saved_files(server))
    assert command(server, 'echo "> $(ls -A)"') == (["a miss", "not saved"], [""])


def test_a_command_s_cache_follows_its_key_and_is_a_miss_if_damaged(lab, server, gate):
    root = lab.new_path("root")
    home = lab.new_directory("home")
    server.add_inbound_runner("box", root=root, env={"HOME": str(home)})

    def keyed(lock, script):
        tree = write_files(lab.new_directory("tree"), {"lock": lock, "deps/tracked": "t"})
        return command(server, f'echo "> $(cat deps/v || :)"; {script}', "./deps/=lock", "--dir", tree)

    # Its key is that of the file as the command got it.
    assert keyed("1", "echo one > deps/v; echo changed > lock") == (["a miss", "saved"], [""])
    assert keyed("2", "echo two > deps/v") == (["a miss", "saved"], [""])
    assert keyed("1", "echo lost > deps/v") == ([FROM_SERVER, KEY_HOLDS], ["one"])
    # Since builds write to it, the node now keeps a copy that none is given.
    assert keyed("1", "echo lost > deps/v") == ([FROM_SERVER, KEY_HOLDS], ["one"])
    assert keyed("1", "true") == ([FROM_NODE, UNCHANGED], ["one"])
    assert [(each["path"], each["files"]) for each in listed(server)] == [("deps", 2)] * 2

    server.ctl("cache", "clear", listed(server)[1]["id"], "--tenant", "payments")
    run = server.submit(f"echo begun; {gate.wait}", caches=[{"path": "deps"}])
    server.wait_for_output(run, b"begun")
    server.restart(signal.SIGKILL)
    gate.open()
    assert (server.finish(run)["result"], outcomes(server.log(run))) == ("SUCCESS", [FROM_NODE, UNCHANGED])
    for damage in (spoil_checksum, os.unlink):
        [cache] = listed(server)
        forget_on(root)
        damage(next(path for path in saved_files(server) if cache["id"] in path.name))
        assert keyed("1", "ls -A > deps/v") == (["a miss", "saved"], [""])
    assert keyed("1", "true")[1] == ["deps"]

    # A write is seen even if the file's size and time are put back.
    assert command(server, "mkdir ~/.m2; echo a > ~/.m2/f", "~/.m2")[0] == ["a miss", "saved"]
    assert command(server, "cd ~/.m2; cp -p f ../old; echo b > f; touch -r ../old f", "~/.m2")[0] == [IN_PLACE, "saved"]
    assert (home / ".m2/f").read_text() == "b\n"
    shutil.rmtree(home / ".m2")
    assert command(server, 'echo "> $(cat ~/.m2/f)"', "~/.m2") == ([FROM_NODE, UNCHANGED], ["b"])

    for flags, fault in [
        (("--cache", "../up"), "must be a directory such as"),
        (("--cache", "a", "--cache", "a/b"), "inside another"),
        (("--cache", "a=/etc/passwd"), "keyFile"),
    ]:
        assert fault in server.ctl("run", "--tenant", "payments", *flags, "--", "true", code=1).stderr


@pytest.fixture
def forge(lab, server):
    script = """
        node {
            def line = 'mkdir -p deps; echo "> $(cat deps/* | xargs)"; echo $BRANCH_NAME > deps/$BRANCH_NAME'
            cache(defaultBranch: 'next', caches: [arbitraryFileCache(path: "${WORKSPACE}/deps")]) { sh line }
            deleteDir()
        }
    """
    return GitHub(lab, server, {"Jenkinsfile": script})


def test_each_job_writes_only_its_own(server, forge):
    server.add_inbound_runner("box")
    forge.create_pipeline()
    app = forge.repository

    def sees(ref):
        return jobs.output(server, "app", "--ref", ref)

    def fork_sees(number):
        app.git("update-ref", f"refs/pull/{number}/head", app.head)
        run = forge.start(*forge.change(number, app.head, "open", fork=True))
        server.ctl("approve", run)
        server.finish(run)
        return said(server.log(run))

    for branch in ("topic", "next", "late"):
        app.git("branch", branch)
    assert command(server, "mkdir deps; echo command > deps/command")[0] == ["a miss", "saved"]
    script = "node { cache(caches: [arbitraryFileCache(path: 'deps')]) { writeFile file: 'deps/x', text: 'x' } }"
    assert outcomes(pipelines.run(server, script).stdout) == ["a miss", "saved"]
    assert sees("main") == [""]
    assert sees("topic") == ["main"]
    assert sees("topic") == ["main topic"]
    assert sees("next") == ["main"]
    assert sees("late") == ["main next"]
    assert [fork_sees(1), fork_sees(2)] == [["main"], ["main"]]
    assert sees("main") == ["main"]

    owners = {(each.get("job"), each.get("fork", False)) for each in listed(server)}
    assert owners >= {(None, False), ("app", False), ("app/topic", False), ("app/PR-1", True)}
    assert re.search(r"payments +app/PR-2 \(fork\) +deps +- +- +2 ", server.ctl("cache", "list").stdout)
    assert listed(server, "--tenant", "search") == []
    assert server.ctl("cache", "clear", "--tenant", "payments", "--job", "app/topic").stdout.count("cleared") == 1
    assert re.search("delete +Cache ", server.ctl("audit").stdout)
    assert sees("topic") == ["main next"]
    server.ctl("delete", "pipeline", "app", "--tenant", "payments")
    assert len(listed(server)) == 2


def test_the_plugin_s_arguments_and_a_restart_inside_the_block(lab, server):
    server.add_inbound_runner("box")
    script = """
        def cached(Map more = [:], body) {
            def jars = arbitraryFileCache(path: 'deps', cacheName: 'jars', includes: '**/*.jar, .gitignore',
                excludes: 'old/**', cacheValidityDecidingFile: '*.lock,!b.lock', compressionMethod: 'TAR_ZSTD')
            cache([caches: [jars]] + more) { body() }
        }
        def show() { sh 'echo "> $(find deps -type f | sort | xargs)"' }
        node {
            sh 'echo 1 | tee a.lock b.lock'
            cached { sh 'mkdir -p deps/old; cd deps; touch a.txt .gitignore old/b.jar; seq 99999 > a.jar' }
            cached { show() }
            sh 'rm -r deps; echo 2 > b.lock'
            cached { show(); input 'Restart?' }
            sh 'rm -r deps; mkdir deps'
            cached(skipRestore: true) { show() }
            sh 'echo 2 > a.lock'
            cached(skipSave: true) { sh 'touch deps/c.jar' }
            try { cached { error 'no' } } catch (e) { echo "> ${e.message}" }
            cached { }
            cached(maxCacheSize: 1) { sh 'head -c 1200000 /dev/zero > deps/d.jar' }
        }
    """
    run = pipelines.submit(server, script)
    pipelines.await_input(server, run)
    assert [(each["name"], each["files"]) for each in listed(server)] == [("jars", 1)]
    server.restart(signal.SIGKILL)
    pipelines.approve(server, run)
    assert server.finish(run)["result"] == "SUCCESS", server.log(run)
    log = server.log(run).decode()
    assert said(log) == ["deps/.gitignore deps/a.jar deps/a.txt deps/old/b.jar", "deps/a.jar", "", "no"]
    assert outcomes(log) == [
        *("a miss", "saved", IN_PLACE, UNCHANGED, FROM_NODE, UNCHANGED, KEY_HOLDS),
        *("a miss", "a miss", "a miss", "saved", IN_PLACE),
    ]
    assert "grown beyond configured maximum size of 1M" in log and listed(server) == []


def test_a_build_gets_what_was_last_saved_whatever_others_did_to_the_node_s_copies(server):
    """VARROA_CACHE_BUILDS=1000 tries more."""
    chance = random.Random(21)
    for node in "ab":
        server.add_inbound_runner(node, "--labels", node)

    def change(files):
        name, text = f"deps/{chance.choice('xy')}/{chance.choice('12')}", str(chance.randrange(100, 999))
        kind = chance.choice(["none", "none", "write", "replace", "remove"])
        if kind == "remove":
            files.pop(name, None)
            return f"rm -f {name}"
        if kind == "none":
            return "true"
        files[name] = text
        return f"mkdir -p {name[:-2]}; {f'rm -f {name};' if kind == 'replace' else ''} echo {text} > {name}"

    saved, left, lines, expected = {}, {}, [], []
    for _ in range(int(os.environ.get("VARROA_CACHE_BUILDS", 25))):
        node, directory = place = chance.choice("aab"), chance.choice("pq")
        is_cleaned, fails = chance.random() < 0.4, chance.random() < 0.2
        files = left[place] = {**({} if is_cleaned else left.get(place, {})), **saved}
        expected.append(" ".join(f"{name}:{text}" for name, text in sorted(files.items())))
        inside = f"{change(files)}; exit {int(fails)}"
        saved = saved if fails else dict(files)
        lines.append(f"visit('{node}', '{directory}', '{'rm -rf deps' * is_cleaned}', '{inside}', '{change(files)}')")
    script = """
        def visit(label, directory, before, inside, after) {
            node(label) { dir(directory) {
                sh "true; $before"
                def show = 'mkdir -p deps; echo "> $(grep -r . deps | sort | xargs)"'
                try { cache(caches: [arbitraryFileCache(path: 'deps')]) { sh "$show; $inside" } } catch (e) { }
                sh after
            } }
        }
    """
    run = pipelines.submit(server, script + "\n".join(lines))
    assert server.finish(run)["result"] == "SUCCESS"
    assert said(server.log(run)) == expected
    assert {IN_PLACE, FROM_NODE, FROM_SERVER, UNCHANGED} <= set(outcomes(server.log(run)))


def test_two_versions_are_told_apart_though_their_sizes_and_times_agree(server):
    for node in "ab":
        server.add_inbound_runner(node, "--labels", node)
    script = """
        def visit(label, directory, line) {
            node(label) { dir(directory) { cache(caches: [arbitraryFileCache(path: 'deps')]) { sh line } } }
        }
        for (version in 1..2) {
            visit('a', 'p', "mkdir -p deps; echo $version > deps/f; touch -t 198510260815 deps/f")
            visit('b', "v$version", 'true')
        }
        visit('b', 'v1', 'echo "> $(cat deps/f)"')
    """
    assert said(pipelines.run(server, script).stdout) == ["2"]


def test_caches_count_towards_the_budget_and_make_way(server):
    server.add_inbound_runner("box")
    server.api("PATCH", f"{TEAMS}/payments", {"spec": {"pipelines": {"retention": {"maxStorage": "4Mi"}}}})

    def save(path, size, source="urandom"):
        return command(server, f"mkdir {path}; head -c {size} /dev/{source} > {path}/f", path)[0]

    def paths():
        return [each["path"] for each in listed(server)]

    assert save("a", 1_500_000) == save("b", 1_500_000) == save("zeros", 20_000_000, "zero") == ["a miss", "saved"]
    assert 3_000_000 < server.api("GET", "/api/v1/storage?tenant=payments")["items"][0]["usedBytes"] < 3_100_000
    assert save("huge", 5_000_000) == ["a miss", "not saved"]
    assert command(server, "true", "a")[0] == [FROM_NODE, UNCHANGED]
    assert save("c", 1_500_000) == ["a miss", "saved"]
    assert paths() == ["c", "a", "zeros"]

    kept = server.follow("--artifacts", "f", "--", "sh", "-c", "head -c 2000000 /dev/urandom > f").run
    assert (kept["artifacts"]["files"], paths()) == (1, ["c"])
    server.ctl("delete", "team", "payments")
    wait_for(lambda: not saved_files(server), "the files to go")
