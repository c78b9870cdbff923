"""How long a pipeline may go on. Timeouts count the time that a server is away, which is how days pass here."""
from harness.clock import restart_ahead
from harness.pipelines import approve, await_input, submit
from harness.server import manifest

ASK = "input 'Go on?'"
OUTLASTS_A_DAY = {
    "no-node": f"node {{ }}; {ASK}; node {{ }}",
    "agent-none": f"timeout(time: 7, unit: 'DAYS') {{ {ASK} }}",
    "around": f"timeout(time: 7, unit: 'DAYS') {{ node {{ {ASK} }}; node {{ }} }}",
    "inside": f"node {{ parallel a: {{ timeout(time: 2, unit: 'DAYS') {{ {ASK} }} }}; echo 'on' }}",
}
ENDS_AFTER_A_DAY = {
    "node": f"node {{ {ASK} }}",
    "beside": f"parallel a: {{ timeout(time: 7, unit: 'DAYS') {{ sleep 99999 }} }}, b: {{ node {{ {ASK} }} }}",
    "short-waits": "node { parallel a: { while (true) { sleep 3600 } }, b: { input 'Go on?' } }",
}


def ending(server, run):
    finished = server.finish(run)
    return finished["result"], finished["reason"].partition(";")[0]


def test_the_default_limit_counts_only_time_on_a_node_that_the_file_does_not_allow(server):
    server.add_inbound_runner("box", "--executors", "16")
    lasting = [submit(server, text, job=name) for name, text in OUTLASTS_A_DAY.items()]
    lasting.append(submit(server, f"node {{ {ASK} }}", job="given", timeout="3d"))
    hung = [submit(server, text, job=name) for name, text in ENDS_AFTER_A_DAY.items()]
    twice = submit(server, f"node {{ input 'First?' }}; node {{ {ASK} }}", job="twice")
    for run in lasting + hung:
        await_input(server, run)
    await_input(server, twice, "First?")

    restart_ahead(server, hours=13)
    approve(server, twice)
    await_input(server, twice, "Go on?")
    restart_ahead(server, hours=25)
    endings = {ending(server, run) for run in hung + [twice]}
    assert [server.run_state(run)["state"] for run in lasting] == ["RUNNING"] * len(lasting)
    assert endings == {("ABORTED", "timed out after 1d on its nodes")}
    for run in lasting:
        approve(server, run)
        assert ending(server, run) == ("SUCCESS", ""), server.log(run)


def test_a_pipeline_has_a_timeout_that_counts_all_time_and_a_run_may_have_another(server):
    spec = {"script": f"timeout(time: 7, unit: 'DAYS') {{ {ASK} }}", "timeout": "1s"}
    server.apply(manifest("Pipeline", "deploy", "team-payments", spec=spec))
    for fields, span in ({}, "1s"), ({"timeout": "500ms"}, "500ms"):
        run = server.api("POST", "/api/v1/runs", {"tenant": "payments", "pipeline": "deploy", **fields}, status=201)
        assert ending(server, run["id"]) == ("ABORTED", f"timed out after {span}")
    refused = server.apply(manifest("Pipeline", "deploy", "team-payments", spec={**spec, "timeout": "31d"}), code=1)
    assert "at most 30d" in refused.stderr
