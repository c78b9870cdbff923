"""What a node keeps for a team between its builds, and when that goes."""
import json
import os
import time

import pytest

from harness import pipelines
from harness.cluster import MANIFESTS, resource
from harness.engines import TOOLS
from harness.forges import GitHub
from harness.git import GitServer
from harness.lab import wait_for

LONG_AGO = (time.time() - 31 * 86400,) * 2


def test_a_runners_store_goes_with_age_but_not_while_in_use_and_records_go_with_their_workspace(lab, server):
    root = lab.new_path("root")
    own = root / "jobs/payments-box"
    agent = server.add_inbound_runner("box", root=root)
    repository = GitServer(lab).add("app", {"a": "a"})
    run = pipelines.submit(server, f"node {{ git url: '{repository.url}', branch: 'main'; input 'Go on?' }}")
    server.wait_for_output(run, b"Go on?")
    [held] = own.glob("_store.git.*")
    assert held.stat().st_mode & 0o777 == 0o700 and list((own / "app@records").iterdir())

    def sweep(*aged):
        nonlocal agent
        agent.stop()
        (own / "_store.cache.idle").mkdir()
        for name in ("_store.cache.idle", *aged):
            os.utime(own / name, LONG_AGO)
        agent = server.start_agent("box")
        wait_for(lambda: not (own / "_store.cache.idle").exists() and not list(root.glob("jobs/.trash*")), "the sweep")
        return sorted(path.name for path in own.glob("[!.]*"))

    assert sweep(held.name) == [held.name, "app", "app@records"]
    pipelines.approve(server, run)
    assert server.finish(run)["result"] == "SUCCESS"
    assert sweep(held.name, "app") == []


def test_each_forks_pull_request_has_a_store_of_its_own_on_a_runner(lab, server):
    root = lab.new_path("root")
    server.add_inbound_runner("box", root=root)
    forge = GitHub(lab, server, {"Jenkinsfile": "node { checkout scm }"})
    forge.create_pipeline()
    commit = forge.repository.commit({"a": "a"})
    counts = []
    for number, is_fork in enumerate([False, True, True, False], 1):
        forge.repository.git("update-ref", f"refs/pull/{number}/head", commit)
        run = forge.start(*forge.change(number, commit, "open", fork=is_fork))
        if is_fork:
            server.ctl("approve", run)
        assert server.finish(run)["result"] == "SUCCESS"
        counts.append(len(list(root.glob("jobs/*/_store.git.*"))))
    assert counts == [1, 2, 3, 3]


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_an_engine_keeps_a_store_for_each_team_and_user(lab, server, engine):
    server.add_cloud("shared", "--docker-host", engine.host, teams="payments,search")
    source = {"repositories": [{"url": GitServer(lab).add("app", {"a": "text\n"}).url}]}
    stores = "/varroa-store/jobs/container"
    look = f"cat a; ls {stores} | cut -d. -f2"
    uid = server.get("team", "payments")["metadata"]["uid"]

    def volumes():
        return engine.cli("volume", "ls", "-q", "--filter", f"label=varroa.dev/team-uid={uid}").split()

    server.build(
        f"mkdir -p {stores}/_store.old.1 {stores}/_store.recent.1; touch -t 200001010000 {stores}/*old*", image=TOOLS
    )
    swept = f"while [ -e {stores}/_store.old.1 ]; do sleep 0.1; done; {look}"
    assert server.build(swept, image=TOOLS, timeout="50s", **source).split()[-3:] == [b"text", b"git", b"recent"]
    assert server.build("ls -A /varroa-store", image=TOOLS, team="search") == b""
    assert server.build(look, image=engine.load(User="builder"), **source).split()[-2:] == [b"text", b"git"]
    assert len(volumes()) == 2

    settings = {"store": {"enabled": False, "maxIdle": "1s"}, "containerCleanup": {"interval": "1s"}}
    server.ctl("patch", "cloud", "shared", "-p", json.dumps({"spec": {"docker": settings}}))
    assert server.build("test ! -e /varroa-store && cat a", image=TOOLS, **source).endswith(b"text\n")
    wait_for(lambda: not volumes(), "the removal of idle stores")


def test_a_cluster_keeps_stores_in_claims_or_on_its_nodes(lab, server, pods):
    url = GitServer(lab).add("app", {"a": "text\n"}).url
    claimed, of_node = lab.new_directory("claimed"), lab.new_directory("node")
    volume = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": str(claimed)}}
    pods.apply(resource("PersistentVolume", pods.name, spec={**volume, "storageClassName": pods.name}))
    pods.kubectl("apply", "-f", MANIFESTS / "stores.yaml")
    pods.serve(server, store={"storageClassName": pods.name, "size": "1Gi"})
    log = server.build("test ! -e /varroa-store && cat a", repositories=[{"url": url}])
    assert log.endswith(b"text\n") and list(claimed.glob("varroa-store-*-0/jobs/container/_store.git.*"))
    [claim] = pods.get("pvc")
    assert claim["metadata"]["labels"]["varroa.dev/team"] == "payments"
    server.ctl("patch", "cloud", "pods", "-p", "spec: {teams: [search]}")
    wait_for(lambda: all("deletionTimestamp" in each["metadata"] for each in pods.get("pvc")), "the claim's removal")

    for name, until in {"idle": time.time() - 60, "busy": time.time() + 600}.items():
        (of_node / f"varroa-store-{name}").mkdir()
        (of_node / f"varroa-store-{name}.until").write_text(f"{until:.0f}\n")
    pods.serve(server, store={"hostPath": str(of_node)})
    steps = f"git url: '{url}', branch: 'main'; sh 'echo \"> $(cat a) $(ls /varroa-store)\"'"
    assert pipelines.said(pipelines.run(server, f"podTemplate {{ node(POD_LABEL) {{ {steps} }} }}").stdout) == [
        "text jobs"
    ]
    assert list(of_node.glob("varroa-store-*-1000/jobs/container/_store.git.*"))
    assert (of_node / "varroa-store-busy").exists() and not (of_node / "varroa-store-idle").exists()
