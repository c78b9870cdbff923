"""Files as people save them, and files with mistakes."""
import json

import yaml

from harness.server import manifest, runner_manifest

FLEET = """\
# The payments fleet
---
apiVersion: varroa.dev/v1alpha1
kind: Runner
metadata: {name: one}
spec:
  team: payments   # the owner
  launcher: inbound
  remoteFS: /srv/büro
  labels: [linux, "22.04"]
---
---
apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: team-payments
stringData:
  privateKey: |
    line one
    line two
"""
ANCHORED = """\
apiVersion: v1
kind: List
items:
- &first
  apiVersion: varroa.dev/v1alpha1
  kind: Runner
  metadata: {name: a}
  spec: &common {team: payments, launcher: inbound, remoteFS: /w, numExecutors: 2}
- <<: *first
  metadata: {name: b}
  spec: {numExecutors: 5, <<: *common}
"""


def test_every_way_of_saving_gives_the_same_objects(lab, server):
    assert (
        server.ctl("apply", "-f", lab.new_file("fleet.yaml", FLEET)).stdout
        == "runner/one created\nsecret/login created\n"
    )
    objects = [each for each in yaml.safe_load_all(FLEET) if each]
    windows = FLEET.replace("\n", "\r\n")
    for content in [
        windows,
        "\ufeff" + windows,
        windows.encode("utf-16"),
        FLEET.rstrip() + "\n...\n",
        "%YAML 1.1\n" + FLEET,
        FLEET.replace("---\n---\n", "---\n\ufeff"),
        json.dumps(objects),
        json.dumps(objects, indent="\t").replace("/", "\\/"),
        "\ufeff" + json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(each) for each in objects),
    ]:
        shown = server.ctl("apply", "-f", lab.new_file("fleet", content)).stdout
        assert shown == "runner/one unchanged\nsecret/login unchanged\n", content


def test_anchors_and_merge_keys(server):
    server.ctl("apply", "-f", "-", stdin=ANCHORED)
    assert [(each["spec"]["numExecutors"], each["spec"]["remoteFS"]) for each in server.get("runners")["items"]] == [
        (2, "/w"),
        (5, "/w"),
    ]


def test_a_directory_is_applied_in_name_order(lab, server):
    directory = lab.new_directory("manifests")
    (directory / "b.json").write_text(json.dumps(runner_manifest("second")))
    (directory / "a.YML").write_text(yaml.safe_dump(runner_manifest("first")))
    (directory / "notes.txt").write_text("not: [a manifest")
    assert server.ctl("apply", "-f", directory).stdout == "runner/first created\nrunner/second created\n"


def test_output_can_be_applied_back(server):
    tricky = {
        "a": "true",
        "b": "007",
        "c": "1e3",
        "d": "2026-01-01",
        "e": "no",
        "f": "",
        "g": " x\n\n",
        "h": "😀: #",
        "i": "1:30",
    }
    server.apply(
        manifest("ConfigMap", "map", "team-payments", data=tricky),
        runner_manifest("box"),
        manifest("Secret", "key", "team-payments", stringData=tricky),
    )
    server.ctl("runner", "pause", "box")
    assert yaml.safe_load(server.ctl("get", "cm", "map", "-n", "team-payments", "-o", "yaml").stdout)["data"] == tricky
    for kind in ("teams", "cells", "runners", "secrets", "configmaps"):
        for form in ("yaml", "json"):
            outcomes = server.ctl(
                "apply", "-f", "-", stdin=server.ctl("get", kind, "-o", form).stdout
            ).stdout.splitlines()
            assert outcomes and all(line.endswith(" unchanged") for line in outcomes)
    assert server.apply(runner_manifest("box")).stdout == "runner/box unchanged\n"


def test_what_kubectl_adds_is_dropped(server):
    secret = manifest("Secret", "key", "team-payments", data={"a": "Yg=="}, type="Opaque")
    secret["metadata"] |= {
        "uid": "x",
        "resourceVersion": "99",
        "creationTimestamp": None,
        "managedFields": [{"manager": "kubectl"}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": '{"stringData": {"a": "b"}}'},
    }
    server.apply(secret, runner_manifest("box") | {"status": {"token": "chosen", "connected": True}})
    assert set(server.get("secret", "key", "--tenant", "payments")["metadata"]) == {
        "name",
        "namespace",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
    }
    assert server.runner("box")["status"]["token"] != "chosen"


def test_a_mistake_is_located_and_nothing_is_applied(lab, server):
    for old, new, message in [
        ("  remoteFS:", "  remoteFs:", ':9: Runner "one": spec.remoteFs: unknown field; did you mean "remoteFS"?'),
        ("  labels:", "labels:", ':10: Runner "one": labels: unknown field here; indent it under'),
        (
            '"22.04"',
            "22.04",
            ':10: Runner "one": spec.labels[1]: must be text, but is a decimal number; put it in quotes',
        ),
        ("  launcher: inbound\n", "", ':6: Runner "one": spec.launcher: is required'),
        ("  launcher: inbound\n", "  launcher: inbound\n  team: search\n", ":9: spec.team is set twice"),
        ("  launcher", "\tlauncher", ":8:1: not valid YAML"),
        ("kind: Secret", "kind: Secrit", ':14: kind: unknown kind "Secrit"; did you mean "Secret"?'),
        ("apiVersion: v1\n", "apiVersion: v2\n", ':13: apiVersion: must be "v1"'),
        ("stringData:", "data:", ':19: Secret "login": data.privateKey: is not base64'),
        ("  name: login", "  name: Login", ':16: Secret "Login": metadata.name: must be a DNS-1123 name'),
        ("  namespace: team-payments\n", "", ':15: Secret "login": metadata.namespace: is required'),
        ("    line two\n", "    line two\n  other: *line\n", ":22: this alias names no earlier anchor"),
        ("---\n---\n", "---\n" + json.dumps(runner_manifest("one")) + "\n---\n", ':12: Runner "one" appears twice'),
    ]:
        path = lab.new_file("fleet.yaml", FLEET.replace(old, new))
        refusal = server.ctl("apply", "-f", path, code=1)
        assert f"{path}{message}" in refusal.stderr
        assert refusal.stdout == "" and "line one" not in refusal.stderr
    assert server.get("runners")["items"] == [] and server.secrets() == []


def test_a_refusal_that_only_the_server_can_make_undoes_the_rest(server):
    before = server.get("teams")["items"]
    clash = server.apply(
        manifest("Team", "payments", spec={"namespaces": ["moved"]}),
        runner_manifest("box"),
        manifest("Team", "thief", spec={"namespaces": ["team-search"]}),
        code=1,
    )
    assert (
        'stdin:5: Team "thief": spec.namespaces[0]: the namespace "team-search" belongs to another team' in clash.stderr
    )
    assert server.get("teams")["items"] == before and server.get("runners")["items"] == []
    server.apply(manifest("Team", "mover", spec={"namespaces": ["moved"]}))


def test_limits_are_stated(lab, server):
    bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 8}]\n" for n in range(1, 20))
    for content, message in [
        (bomb, "limit of 200000 values"),
        ("[" * 100000, "limit of 32 levels"),
        ("a: &a [*a]", "no earlier anchor"),
        ("#" * (4 << 20) + "\n", "limit of 4.0"),
        ("kind: caf\xe9".encode("latin-1"), "save the file as UTF-8"),
        ("# nothing\n", "holds no objects"),
        ("a: b\nkind:\xa0Team\nc: d", "non-breaking spaces"),
        ("```yaml\nkind: Team\n```", "Markdown fences"),
        ('{\n// ours\n"a": 1}', "not //"),
        ("just words", "a manifest is a mapping"),
        (json.dumps(manifest("ConfigMap", "big", "n", data={"a": "x" * 600000, "b": "x" * 600000})), "limit of 1 MiB"),
    ]:
        assert message in server.ctl("apply", "-f", lab.new_file("bad.yaml", content), code=1).stderr
    assert "No such file" in server.ctl("apply", "-f", "absent.yaml", code=1).stderr
    assert "limit of 8 MiB" in server.api("POST", "/api/v1/apply", b" " * (9 << 20), status=413)["message"]
    assert "limit of 32 levels" in server.api("POST", "/api/v1/apply", b"[" * 100000, status=400)["message"]


def test_a_dry_run_changes_nothing(server):
    shown = server.ctl("apply", "--dry-run", "-f", "-", stdin=FLEET).stdout
    assert shown == "runner/one created (dry run)\nsecret/login created (dry run)\n"
    assert server.get("runners")["items"] == []
