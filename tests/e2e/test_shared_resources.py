"""Locks by label, throttles, and credentials and parameters that are files, on a real server."""
import base64

from harness.lab import wait_for
from harness.pipelines import approve, await_input, run, said, submit
from harness.server import build_secret, team_manifest


def give_resources(server):
    team = team_manifest("payments")
    team["spec"]["pipelines"].update(
        resources=[{"name": f"phone-{n}", "labels": ["phone", kind]} for n, kind in enumerate(("old", "new", "new"))],
        throttles=[{"name": "heavy", "maxTotal": 1}, {"name": "disk", "maxPerNode": 1}],
    )
    server.apply(team)


def await_lock(server, waiter, name):
    wait_for(lambda: f'the lock "{name}'.encode() in server.log(waiter), lambda: server.log(waiter))


def test_a_lock_by_label_takes_all_that_it_wants_or_nothing(server):
    give_resources(server)
    hold = "lock(label: '%s', quantity: %d, variable: 'P') { echo \"> $P $P0\"; input 'go' }"
    first = submit(server, hold % ("phone && new", 1))
    await_input(server, first)
    everything = submit(server, hold % ("phone", 0))
    await_lock(server, everything, "phone-1")
    server.restart()
    rest = submit(server, hold % ("phone", 2))
    await_input(server, rest)
    done = run(
        server,
        """lock(resource: 'db', extra: [[label: 'old']], skipIfLocked: true) { echo '> both' }
        lock('db') { echo '> db is free' }
        try { lock(label: 'phone', quantity: 4) { } } catch (e) { echo "> ${e.message}" }""",
    )
    assert said(done.stdout)[0] == "db is free" and "spec.pipelines.resources" in said(done.stdout)[1]
    for each in first, rest, everything:
        approve(server, each)
        assert server.finish(each)["result"] == "SUCCESS"
    assert [said(server.log(each)) for each in (first, rest, everything)] == [
        ["phone-1 phone-1"],
        ["phone-0,phone-2 phone-0"],
        ["phone-0,phone-1,phone-2 phone-0"],
    ]


def test_throttles_limit_node_blocks_and_builds(server):
    give_resources(server)
    server.add_inbound_runner("box", "--executors", "4")
    work = "{ throttle(['%s']) { node { sh 'mkdir ../busy && sleep 0.05 && rmdir ../busy' } } }"
    done = run(server, "\n".join(f"parallel a: {work % name}, b: {work % name}" for name in ("heavy", "disk")))
    assert 'the lock "throttle:heavy, place 1"' in done.stdout
    assert "spec.pipelines.throttles" in run(server, "throttle(['none']) { node { } }", code=1).run["reason"]

    text = "properties([throttleJobProperty(throttleEnabled: true, maxConcurrentTotal: 2)]); input 'go'"
    runs = []
    for _ in range(2):
        runs.append(submit(server, text))
        await_input(server, runs[-1])
    runs.append(submit(server, text))
    await_lock(server, runs[-1], "throttle of ")
    for each in runs:
        approve(server, each)


def test_certificates_and_file_parameters_reach_the_node_whole(server):
    server.add_inbound_runner("box")
    server.apply(build_secret("signing", keystore="pkcs12-bytes", password="st0re-pass", username="release"))
    encoded = base64.b64encode(b"\x00\xffdata").decode()
    done = run(
        server,
        """properties([parameters([base64File('SMALL'), stashedFile('LARGE'), base64File('NONE')])])
        node {
          withCredentials([certificate(credentialsId: 'signing', keystoreVariable: 'K', passwordVariable: 'P',
                                       aliasVariable: 'A')]) { sh 'echo "> $(wc -c <"$K") ${#P} $P $A"' }
          unstash 'LARGE'
          withFileParameter('SMALL') { sh 'cmp "$SMALL" LARGE && echo "> $(wc -c <LARGE)"' }
          withFileParameter(name: 'NONE', allowNoFile: true) { echo "> ${env.NONE}" }
        }""",
        *("--param", f"SMALL={encoded}", "--param", f"LARGE={encoded}"),
    )
    assert said(done.stdout) == ["12 10 **** release", "6", "null"]
