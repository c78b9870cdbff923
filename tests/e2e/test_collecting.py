"""What a pattern matches is collected, or is named and keeps the build from being green."""
import os
import random
import re
import resource

import pytest

from harness import machines, pipelines
from harness.git import write_files
from harness.lab import SYSTEM_PATH, wait_for
from harness.peers import program
from harness.pipelines import said
from harness.server import VARROA_AGENT

PASSES = '<testsuite><testcase name="ok"/></testsuite>'
FAILS = '<testsuite><testcase name="bad"><failure/></testcase></testsuite>'
PATHS = {
    "gnu": lambda lab: SYSTEM_PATH,
    "busybox": machines.busybox_tools,
    "bsdtar": lambda lab: machines.busybox_tools(lab, sh="zsh", tar="bsdtar"),
    "powershell": machines.powershell_only,
}


def add_ordinary_runner(server, path=SYSTEM_PATH):
    """One to which permissions apply, even when the tests run as root."""
    humble = (program("setpriv"), "--bounding-set=-all", "--inh-caps=-all") if os.getuid() == 0 else ()
    server.add_inbound_runner("box", env={"PATH": str(path)}, program=(*humble, *VARROA_AGENT))


@pytest.fixture(params=PATHS)
def tools(request, lab, server):
    add_ordinary_runner(server, PATHS[request.param](lab))
    return request.param


@pytest.fixture
def builds(server):
    add_ordinary_runner(server)
    return server


def kept(server, run):
    return sorted(file["path"] for file in server.api("GET", f"/api/v1/runs/{run}/artifacts")["items"])


def attempts(**steps):
    """Groovy that says, for each step, "NAME: ok" or why it failed."""
    return "\n".join(
        f"try {{ {step}; echo '> {name}: ok' }} catch (e) {{ echo \"> {name}: ${{e.message}}\" }}"
        for name, step in steps.items()
    )


def outcomes(done):
    return dict(line.split(": ", 1) for line in said(done.stdout))


def test_links_are_followed_inside_the_workspace_and_what_is_missed_is_named(server, tools):
    script = """mkdir -p res lib real/deep mixed/shut nested sub; echo so > lib/libx.so.1.2; echo in > real/deep/in
        ln -s ../cache/bad.xml res/bad.xml; ln -s libx.so.1.2 lib/libx.so.1; ln -s "$PWD/lib/libx.so.1" lib/libx.so
        ln -s .. real/deep/up; ln -s ../real nested/one; ln -s ../lib sub/lib; ln -s nowhere real/deep/stale
        echo a > mixed/a.log; echo b > mixed/shut/b.log; echo c > mixed/c.log; chmod 0 mixed/shut mixed/c.log
        ln -s /etc mixed/etc; ln -s /etc/passwd mixed/users.log; ln -s gone mixed/gone.log
        ln -s self.log mixed/self.log; ln -s shut/b.log mixed/behind.log"""
    steps = attempts(
        libraries="archiveArtifacts 'lib/libx.so*'",
        directories="archiveArtifacts 'nested/**/in'",
        above="dir('sub') { archiveArtifacts 'lib/*.2' }",
        mixed="archiveArtifacts 'mixed/**/*.log'",
        excluded="archiveArtifacts artifacts: 'mixed/**/a.log', excludes: 'mixed/shut/, **/etc, **/behind.log'",
        shut="findFiles glob: 'mixed/shut/*.log'",
        hidden="fileExists 'mixed/shut/b.log'",
        stash="stash name: 'logs', includes: 'mixed/c.log'",
        outside="archiveArtifacts artifacts: '../*', allowEmptyArchive: true",
    )
    done = pipelines.run(
        server,
        f"node {{ checkout scm; sh 'set +x; sh prepare'; junit 'res/*.xml'\n{steps}\n}}",
        files={"prepare": script, "res/ok.xml": PASSES, "cache/bad.xml": FAILS},
        code=1,
    )
    assert (done.run["result"], done.run["tests"]) == ("UNSTABLE", {"passed": 1, "failed": 1, "skipped": 0})
    libraries = ["lib/libx.so", "lib/libx.so.1", "lib/libx.so.1.2"]
    assert kept(server, done.id) == [*libraries, "mixed/a.log", "nested/one/deep/in"], done.stdout
    for name in libraries:
        assert server.http("GET", f"/api/v1/runs/{done.id}/artifacts/{name}", token=server.admin_token).body == b"so\n"
    failed = {name: why for name, why in outcomes(done).items() if why != "ok"}
    assert list(failed) == ["mixed", "shut", "hidden", "stash", "outside"], done.stdout
    assert "mixed/c.log could not be read" in failed["stash"] and "../* is not a pattern" in failed["outside"]
    for missed in [
        "shut is a directory that cannot be read",
        "c.log could not be read",
        "etc is a link that leads out of the workspace",
        "users.log is a link that leads out of the workspace",
        "gone.log is a link that leads nowhere",
        "self.log is a link that leads nowhere",
        "behind.log is a link to something that cannot be read",
    ]:
        assert f"[varroa] mixed/{missed}" in done.stdout


def test_modes_and_odd_names_survive_a_stash_and_a_download(lab, server, tools):
    modes = {"600": 0o600, "700": 0o700, "444": 0o444, "775": 0o775}
    if tools == "busybox" and os.getuid() != 0:
        modes["775"] = 0o755  # its tar has no way around the umask
    script = r"""mkdir -p made copy/made; chmod 700 copy/made; cd made
        for mode in 600 700 444 775; do echo > $mode; chmod $mode $mode; done
        echo > 'a\tb'; echo > 'two
lines'; echo > ' -é, [x] '"""
    odd = ["a\\tb", "two\nlines", " -é, [x] "]
    if tools != "powershell":
        script += r"; echo > $(printf 'caf\351')"
        odd.append("caf%E9")
    done = pipelines.run(
        server,
        """node { checkout scm; sh 'sh prepare'; stash name: 'made', includes: 'made/'
          dir('copy') { unstash 'made'; sh 'diff -r made ../made; echo ">" $(stat -c %a made)'; archiveArtifacts '**' }
        }""",
        files={"prepare": script},
    )
    output = lab.new_path("output")
    server.ctl("artifacts", done.id, "--output", output)
    found = {path.name: path.stat().st_mode & 0o777 for path in (output / "made").iterdir()}
    assert found == {**dict.fromkeys(odd, 0o644), **modes} and said(done.stdout) == ["700"]


def test_powershell_names_a_file_that_it_cannot_spell(lab, server):
    add_ordinary_runner(server, machines.powershell_only(lab))
    run = server.submit(r"echo > $(printf 'caf\351.txt'); mkdir $(printf 'd\351')", artifacts=["**/*.txt"])
    assert server.finish(run)["result"] == "UNSTABLE"
    assert "caf\ufffd.txt could not be read" in server.log(run).decode()
    assert "d\ufffd is a directory that cannot be read" in server.log(run).decode()


def test_results_that_say_nothing_are_not_a_success(builds):
    for script, reason in [
        ("echo '<testsuite><t' > cut.xml", "cut.xml is a broken report"),
        (f"echo '{PASSES}' > ok.xml; touch empty.xml", "empty.xml is a broken report"),
        ("true", "'*.xml' matched nothing"),
        ("echo '<project/>' > pom.xml", "none of the files"),
        ("echo '<testsuites/>' > none.xml", "have no test"),
        (f"echo '{PASSES}' > ok.xml; ln -s /etc/passwd out.xml", "out.xml is a link that leads out"),
    ]:
        finished = builds.finish(builds.submit(script, results=["*.xml"]))
        assert finished["result"] == "UNSTABLE" and reason in finished["reason"], script


def test_a_report_with_several_names_is_counted_once(builds):
    script = f"mkdir -p a b; echo '{PASSES}' > a/t.xml; ln -s a latest; ln -s ../a/t.xml b/u.xml; ln -s .. a/up"
    for results in (["**/*.xml"], ["latest/*.xml", "b/*.xml"]):
        finished = builds.finish(builds.submit(script, results=results, artifacts=["**"]))
        assert (finished["result"], finished["tests"]["passed"]) == ("SUCCESS", 1)
        assert kept(builds, finished["id"]) == ["a/t.xml", "b/u.xml", "latest/t.xml"]


@pytest.mark.parametrize(
    "tool, script, reason",
    [
        ("tar", '/bin/tar "$@"; echo "tar: ./file: file changed as we read it" >&2; exit 1', "./file: file changed"),
        ("tar", 'rm file; exec /bin/tar "$@"', "file could not be read"),
        ("find", "echo 'find: ./disk: Input/output error' >&2; exit 1", "./disk: Input/output error"),
    ],
)
def test_a_tool_that_fails_is_not_taken_for_one_that_found_all(lab, server, tool, script, reason):
    tools = write_files(lab.new_directory("bin"), {tool: f"#!/bin/sh\n{script}\n"})
    add_ordinary_runner(server, f"{tools}:{SYSTEM_PATH}")
    finished = server.finish(server.submit("echo > file", artifacts=["*"]))
    assert finished["result"] == "UNSTABLE" and reason in finished["reason"]


def test_steps_that_list_files_pass_over_none(builds):
    script = r"""mkdir -p .git out/empty out/full keep odd; echo > .git/HEAD; echo > keep/a.o; echo > out/full/b
        ln -s ../keep out/link; ln -s /etc out/etc; echo > out/$(printf 'caf\351'); echo > "odd/a
b"; echo > odd/c; echo > odd/$(printf '\351.txt')"""
    steps = attempts(
        git="archiveArtifacts artifacts: '.git/*', defaultExcludes: false",
        latin="findFiles glob: 'odd/*.txt'",
        lines="zip zipFile: 'odd.zip', glob: 'odd/a*, odd/c'",
        zip="zip zipFile: \"${pwd()}/a,b.zip\", glob: 'keep/*', archive: true",
        clean="cleanWs deleteDirs: true, patterns: ['out', '.git'].collect { [pattern: it, type: 'INCLUDE'] }",
        left="sh 'test ! -e out; test ! -e .git; test -e keep/a.o'",
        shut="sh 'chmod 300 .'; deleteDir(); sh 'test ! -e keep'",
    )
    done = pipelines.run(builds, f"node {{ checkout scm; sh 'sh prepare'\n{steps}\n}}", files={"prepare": script})
    failed = {name: why for name, why in outcomes(done).items() if why != "ok"}
    assert list(failed) == ["latin", "lines"] and "odd/%E9.txt" in failed["latin"], done.stdout
    assert kept(builds, done.id) == [".git/HEAD", "a,b.zip"]


def test_what_a_failed_step_had_read_outlives_a_restart(builds):
    run = pipelines.submit(
        builds,
        """node { sh 'echo first > a.txt; ln -s gone b.txt; echo second > c.log'
          catchError { archiveArtifacts '*.txt' }; input 'Restarted?'; archiveArtifacts 'c.log' }""",
    )
    builds.wait_for_output(run, b"Restarted?")
    builds.restart()
    builds.ctl("input", run, "--approve")
    assert builds.finish(run)["result"] == "FAILURE"
    for name, content in {"a.txt": b"first\n", "c.log": b"second\n"}.items():
        assert builds.http("GET", f"/api/v1/runs/{run}/artifacts/{name}", token=builds.admin_token).body == content


def test_every_file_that_links_lead_to_is_found_in_random_trees(lab, builds):
    """Loops give a file endless names, so those that are kept must match, and must leave no file out."""
    chance = random.Random(7)
    directories = ["a", "b", "a/a", "a/b", "b/a", "b/a/b"]
    for _ in range(25):
        files = [f"{chance.choice(directories)}/{chance.choice('xy')}" for _ in range(5)]
        links = {
            f"{chance.choice(directories)}/{chance.choice('lm')}": chance.choice(directories + files) for _ in "123"
        }
        script = f"mkdir -p {' '.join(directories)}; touch {' '.join(files)}; "
        script += "; ".join(f"ln -s $PWD/{target} {link}" for link, target in links.items())
        parts = [
            *chance.choices(["**", "**", "*", "a", "b", "l"], k=chance.randint(1, 3)),
            chance.choice(["*", "[xl]"]),
        ]
        spelt = {"**": "([^/]+/)*", "*": "[^/]+/"}
        pattern = re.compile("".join(spelt.get(part, f"{part}/") for part in parts))
        tree = lab.new_directory("tree")
        lab.run("sh", "-c", f"cd {tree}; {script}")
        names = [str(path.relative_to(tree)) for depth in range(1, 9) for path in tree.glob("/".join("*" * depth))]
        matches = [name for name in names if pattern.fullmatch(f"{name}/") and (tree / name).is_file()]

        run = builds.submit(script, artifacts=["/".join(parts)])
        assert builds.finish(run)["result"] == "SUCCESS"
        found = kept(builds, run)
        assert all(pattern.fullmatch(f"{name}/") for name in found), (script, parts)
        assert {(tree / name).resolve() for name in found} == {(tree / name).resolve() for name in matches}, (
            script,
            parts,
        )


def test_a_disk_that_is_briefly_full_loses_no_files(serve, gate):
    server = serve("--heartbeat", "1s")
    server.add_inbound_runner("box", "--executors", "3")
    script = f"head -c 9000000 /dev/zero > large; echo '{PASSES}' > t.xml; echo up; {gate.wait}"
    # The stash's archive fits, and only the tree, in which a hard link is a copy, does not.
    runs = [
        server.submit(script, results=["t.xml"], artifacts=["large"]),
        pipelines.submit(
            server,
            f"""node {{ sh '''{script}'''
              sh 'head -c 5000000 large > half; ln half twin'
              parallel kept: {{ archiveArtifacts 'large' }}, stashed: {{ stash name: 'all', excludes: 'large' }}
              dir('copy') {{ unstash 'all'; junit 't.xml'; sh 'cmp twin ../half' }} }}""",
        ),
    ]
    for run in runs:
        server.wait_for_output(run, b"up\n")
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8_000_000, limit[1]))
    gate.open()

    def is_stuck_or_over():
        return server.process.log.count("wait, since") == 3 or all(server.run_state(run).get("result") for run in runs)

    wait_for(is_stuck_or_over, "the full disk")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
    for finished in map(server.finish, runs):
        assert (finished["result"], finished["tests"]["passed"]) == ("SUCCESS", 1), finished
        large = server.http("GET", f"/api/v1/runs/{finished['id']}/artifacts/large", token=server.admin_token)
        assert large.body == bytes(9_000_000)


def test_a_disk_that_stays_full_is_named(serve):
    server = serve("--heartbeat", "200ms")
    server.add_inbound_runner("box")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8_000_000, resource.RLIM_INFINITY))
    finished = server.finish(server.submit("head -c 9000000 /dev/zero > large", artifacts=["large"]))
    assert finished["result"] == "UNSTABLE" and "the cell's disk failed" in finished["reason"]


def test_artifacts_add_up_over_a_run(builds):
    done = pipelines.run(
        builds,
        """node { sh 'printf 123 > a; printf 1 > b; touch c'; archiveArtifacts 'a, b'; archiveArtifacts 'c'
          sh 'printf 12345 > a'; archiveArtifacts 'a'
          stash name: 'none', includes: 'x', allowEmpty: true; unstash 'none' }""",
    )
    assert (kept(builds, done.id), done.run["artifacts"]) == (["a", "b", "c"], {"files": 3, "bytes": 6})
