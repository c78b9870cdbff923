"""From a GitLab runner's manifest to its config.toml, and what a Cloud lets into that. No cell runs."""
import random

import pytest

from harness.gitlab import API_VERSION, PROJECT, Applied, managed, own
from harness.server import CLOUDS, manifest

PIECES = [*"\"'\\\n\r\t\b\x01\x1b\x7f\x85#=.[]{}$ é😀\u2028\ufeff", '"""', "'''", "\\u0022", "[[runners]]", "a"]
CLOUD_TOLERATION = {"key": "builds", "operator": "Exists", "effect": "NoSchedule"}


@pytest.fixture
def server(serve):
    return serve("--role", "operator")


@pytest.fixture
def runner(server, gitlab):
    return Applied(server, gitlab.manifest(authentication=own()))


def add_cloud(server, name="pods", teams=("payments",), **spec):
    server.apply(manifest("Cloud", name, spec={"teams": teams, **spec}))


def test_bad_manifests_are_refused(server, gitlab):
    value, reference = {"value": "glrt-a"}, {"secret_key_ref": {"name": "a"}}
    entry = {"name": "a", "authentication": own()}
    for spec, problem in [
        ({"authentication": None}, "spec.authentication: is required"),
        ({"authentication": {}}, "spec.authentication: needs either"),
        ({"authentication": own() | managed()}, "spec.authentication: has both modes"),
        ({"authentication": own() | {"access_token": value}}, "spec.authentication: has both modes"),
        ({"authentication": {"access_token": value}}, "create_options: is required with access_token"),
        ({"authentication": {"create_options": PROJECT}}, "access_token: is required with create_options"),
        ({"authentication": own(value | reference)}, "token: needs exactly one of"),
        ({"authentication": managed({"value": ""})}, "access_token: needs exactly one of"),
        ({"authentication": own("glrt-canary $HOME")}, "token.value: is not a GitLab token"),
        ({"authentication": managed(runner_type="team_type")}, "runner_type: must be one of"),
        ({"authentication": managed(runner_type="group_type")}, "group_id: is required"),
        ({"authentication": managed(project_id=None)}, "project_id: is required"),
        ({"authentication": managed(run_untagged=False)}, "tag_list: needs a tag"),
        ({"authentication": managed(maximum_timeout=599)}, "maximum_timeout: must be from 600"),
        ({"authentication": managed(description="a" * 1025)}, "description: is longer than GitLab's limit"),
        ({"authentication": managed(access_level="all")}, "access_level: must be one of"),
        ({"caCertificate": {"value": gitlab.ca, "secretKeyRef": {"name": "a"}}}, "caCertificate: takes at most one"),
        ({"caCertificate": {"value": "nonsense"}}, "caCertificate.value: holds no PEM certificate"),
        ({"gitlab_instance_url": f"{gitlab.url}/$HOME"}, "gitlab-runner would expand"),
        ({"gitlab_instance_url": "file:///a"}, "gitlab_instance_url: the URL must look like"),
        ({"check_interval": 2}, "check_interval: must be from 3"),
        ({"executor_config": {"namespace_per_job": True}}, "namespace_per_job: is not supported"),
        ({"executor_config": {"namespace_overwrite_allowed": ".*"}}, "namespace_overwrite_allowed: is not supported"),
        ({"executor_config": {"Privileged": True}}, "Privileged: unknown field"),
        ({"entries": []}, "spec.entries: is required"),
        ({"entries": [entry, entry]}, "spec.entries[1].name: is the same as"),
        ({"entries": [entry | {"name": "a/b"}]}, "spec.entries[0].name: becomes part of"),
        ({"entries": [entry | {"authentication": {}}]}, "spec.entries[0].authentication: needs either"),
        ({"name": "a" * 64}, "metadata.name: must be at most 63"),
        ({"annotations": {"varroa.dev/executor": "ssh"}}, "must be one of kubernetes, docker, shell"),
    ]:
        message = server.api("POST", "/api/v1/apply", {"items": [gitlab.manifest(**spec)]}, status=422)["message"]
        assert problem in message and "canary" not in message, spec
    assert not gitlab.calls


def test_two_kinds_of_runner_are_told_apart(server, gitlab, runner):
    server.register("ci")
    multi = gitlab.manifest(entries=[{"name": "a", "authentication": own("glrt-multi")}])
    assert server.apply(runner.manifest, multi).stdout == "gitlabrunner/ci unchanged\nmultirunner/ci created\n"
    server.restart()
    for word, version in [
        ("runners", "varroa.dev/v1alpha1"),
        ("runners.varroa.dev", "varroa.dev/v1alpha1"),
        ("GitLabRunner", API_VERSION),
        ("runners.gitlab.k8s.alekc.dev", API_VERSION),
    ]:
        assert [(each["apiVersion"], each["kind"]) for each in server.get(word)["items"]] == [(version, "Runner")]
    refusal = server.apply(runner.manifest | {"apiVersion": "gitlab.k8s.alekc.dev/v1beta1"}, code=1).stderr
    assert f'must be "varroa.dev/v1alpha1" or "{API_VERSION}"' in refusal
    assert "write gitlabrunner/ci or multirunner/ci" in server.ctl("gitlab", "config", "ci", code=2).stderr
    assert "glrt-multi" in server.ctl("gitlab", "config", "multirunner/ci").stdout

    stranger, developer = server.token("admin", tenant="search"), server.token("developer", tenant="payments")
    assert server.get("gitlabrunners", "-A", token=stranger)["items"] == []
    assert "no GitLab runner" in server.ctl("gitlab", "config", "ci", token=stranger, code=1).stderr
    for token in (stranger, developer):
        server.api("DELETE", runner.path, token=token, status=403)
    shown = server.get("multirunner", "ci", token=developer)
    assert shown["spec"]["entries"][0]["authentication"] == {"token": {"value": "(hidden)"}}


def test_the_default_gitlab_is_only_written_down(server, gitlab):
    runner = Applied(server, gitlab.manifest(authentication=own(), gitlab_instance_url=None, caCertificate=None))
    (entry,) = runner.config["runners"]
    assert entry["url"] == "https://gitlab.com/" and "tls-ca-file" not in entry


def test_any_text_stays_text(server, runner):
    chance = random.Random(11)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randint(1, 8)))

    def anything(depth=3):
        return chance.choice(
            [text, lambda: chance.choice([True, False, 0, -(2**63), 1.5, 1e100, ""])]
            + [lambda: [anything(depth - 1) for _ in range(chance.randint(0, 3))], lambda: table(depth - 1)] * depth
        )()

    def table(depth):
        return {chance.choice([text(), "", "a"]): anything(depth) for _ in range(chance.randint(0, 3))}

    for _ in range(40):
        executor = {
            "namespace": text(),
            "pod_labels": {text(): text() for _ in range(5)},
            "affinity": table(3),
            "services": [{"name": text(), "command": [text(), text()]}, {"alias": text()}],
            "volumes": {"secret": [{"name": text(), "items": {text(): text()}}, {"read_only": True}]},
            "pod_security_context": {"supplemental_groups": [0, 2**40]},
        }
        spec = {**runner.manifest["spec"], "executor_config": executor, "environment": [text() for _ in range(5)]}
        server.api("PUT", runner.path, {**runner.manifest, "spec": spec})
        (entry,) = runner.config["runners"]
        assert (entry["kubernetes"], entry["environment"]) == (executor, spec["environment"])


def test_a_config_that_would_not_fit_its_secret_creates_nothing(server, gitlab):
    runner = Applied(server, gitlab.manifest(environment=["A=" + "a" * 30000] * 20))
    runner.wait("ConfigRenderFailed", "limit of 512 KiB")
    runner.change(environment=[])
    assert runner.wait()["runner_id"] == 101


def test_a_manager_of_ones_own_may_use_another_executor(server, gitlab):
    add_cloud(server, kubernetes={})
    notes = {"varroa.dev/cloud": "none", "varroa.dev/executor": "docker"}
    executor = {"image": "alpine:3", "privileged": True, "cpu_limit": "1500m", "memory_limit": "1Mi", "poll_timeout": 9}
    runner = Applied(
        server, gitlab.manifest(annotations=notes, authentication=own(), executor_config=executor, limit=2)
    )
    runner.wait("ConfigRenderFailed", "executor_config.memory_limit: must be")
    runner.change(executor_config=executor | {"memory_limit": "1Gi"})
    assert runner.wait()["warnings"] == [
        "executor_config.poll_timeout: is ignored, since jobs run in Docker, and not in pods"
    ]
    (entry,) = runner.config["runners"]
    amounts = {"cpus": "1.5", "memory": str(2**30), "memory_swap": str(2**30)}
    assert (entry["executor"], entry["limit"], entry["docker"]) == (
        "docker",
        2,
        {"image": "alpine:3", "privileged": True, **amounts},
    )


def test_a_manifest_gains_nothing_that_a_pod_template_is_denied(server, runner):
    def volume(kind, **fields):
        return {"volumes": {kind: [{"name": "v", "mount_path": "/v", **fields}]}}

    allowed_if = [
        ({"privileged": True}, "privileged: true"),
        ({"cap_add": ["NET_ADMIN"]}, "privileged: true"),
        ({"pod_security_context": {"seccomp_profile": {"type": "Unconfined"}}}, "privileged: true"),
        ({"pod_security_context": {"selinux_type": "spc_t"}}, "privileged: true"),
        ({"build_container_security_context": {"privileged": True}}, "privileged: true"),
        ({"helper_container_security_context": {"capabilities": {"add": ["ALL"]}}}, "privileged: true"),
        ({"service_container_security_context": {"proc_mount": "Unmasked"}}, "privileged: true"),
        (
            {"init_permissions_container_security_context": {"app_armor_profile": {"type": "Unconfined"}}},
            "privileged: true",
        ),
        (volume("empty_dir", mount_propagation="Bidirectional"), "privileged: true"),
        (volume("host_path"), "hostPaths: [/v]"),
        (volume("host_path", host_path="/srv"), "hostPaths: [/srv]"),
        (volume("pvc"), "claims: [v]"),
        (volume("secret"), "secrets: [v]"),
        ({"image_pull_secrets": ["v"]}, "secrets: [v]"),
        ({"service_account": "v", "automount_service_account_token": True}, "serviceAccounts: [v]"),
        ({"pod_annotations": {"v": "a"}}, "annotations: [v]"),
        ({"node_tolerations": {"gpu": ""}}, "scheduling: true"),
        (
            {"affinity": {"Pod_Anti_Affinity": {"Required_during_scheduling_ignored_during_execution": [{}]}}},
            "scheduling",
        ),
        ({"node_tolerations_overwrite_allowed": ".*"}, "scheduling: true"),
        *(({key: "v"}, "scheduling: true") for key in ("scheduler_name", "priority_class_name", "runtime_class_name")),
    ]
    allowed_if = [({"executor_config": executor}, fix) for executor, fix in allowed_if] + [
        ({"runner_security_context": {"privileged": True}}, "privileged: true"),
        ({"runner_tolerations": [{"operator": "Exists"}]}, "scheduling: true"),
        ({"runner_priority_class_name": "v"}, "scheduling: true"),
        ({"runner_env": [{"name": "TZ", "valueFrom": {"secretKeyRef": {"name": "v", "key": "k"}}}]}, "secrets: [v]"),
        ({"runner_image": "example.test/mine:1"}, "spec.gitlab.trustedImages"),
    ]
    never = [
        *({key: "v"} for key in ("host", "context", "cert_file", "key_file", "ca_file", "bearer_token")),
        *(
            {f"{key}_overwrite_allowed": ".*"}
            for key in ("service_account", "pod_labels", "pod_annotations", "node_selector")
        ),
        {"bearer_token_overwrite_allowed": True},
        {"automount_service_account_token": True},
        {"pod_spec": [{"name": "a", "patch": "hostPID: true"}]},
        {"pod_labels": {"varroa.dev/team": "search"}},
        {"node_selector": {"pool": "admins"}},
        {"container_lifecycle": {"post_start": {"http_get": {"host": "example.test", "port": 80}}}},
        volume("csi", driver="d"),
        volume("nfs", server="example.test"),
    ]
    never = [{"executor_config": executor} for executor in never] + [
        {"runner_env": [{"name": "LD_PRELOAD", "value": "/a"}]},
        {"runner_node_selector": {"pool": "admins"}},
        {"runner_image": "example.test/gitlab/gitlab-runner:v19.0.0"},
        {"runner_image": "gitlab/gitlab-runner:alpine-v16.11.0"},
    ]

    def status_with(spec):
        return server.api("PUT", runner.path, {**runner.manifest, "spec": runner.manifest["spec"] | spec})["status"]

    def allow(team):
        names = {key: ["v"] for key in ("claims", "secrets", "serviceAccounts", "annotations")}
        allowance = {"teams": [team], "privileged": True, "scheduling": True, "hostPaths": ["/v", "/srv"], **names}
        trust = {"trustedImages": ["example.test/mine" + ("" if team == "payments" else ":2")]}
        add_cloud(server, kubernetes={"allowances": [allowance], "nodeSelector": {"pool": "builds"}}, gitlab=trust)

    allow("search")
    for spec, fix in allowed_if:
        status = status_with(spec)
        assert status["conditions"][0]["reason"] == "NotAllowedByCloud" and fix in status["error"], spec
        assert "config.toml" not in runner.files
    allow("payments")
    for spec, _ in allowed_if:
        assert "config_map_version" in status_with(spec), spec
    for spec in never:
        status = status_with(spec)
        assert status["conditions"][0]["reason"] == "NotAllowedByCloud", spec
        assert list(spec.get("executor_config", spec))[0] in status["error"]
    status = status_with({"executor_config": {"namespace": "team-search"}})
    assert status["conditions"][0]["reason"] == "ExecutorNamespaceNotAllowed"


def test_jobs_get_the_clouds_settings_and_limits(server, runner):
    settings = {
        "namespace": "builds",
        "workloadServiceAccount": "workload",
        "nodeSelector": {"pool": "builds"},
        "tolerations": [CLOUD_TOLERATION, {"key": "a", "value": "b"}],
        "imagePullSecrets": ["shared"],
        "volumeClaims": [{"claimName": "cache", "mountPath": "/cache"}],
    }
    limits = {"cpu": 2, "memory": "4Gi"}
    add_cloud(server, teams=["payments", "search"], kubernetes=settings, limits=limits, defaultImage="tools:1")
    executor = {
        "cpu_limit": 6,
        "helper_cpu_limit": 2,
        "service_memory_limit": "64Gi",
        "memory_limit_overwrite_max_allowed": "1Gi",
        "pull_policy": ["if-not-present"],
        "node_selector": {"disk": "ssd"},
        "node_tolerations": {"builds": "NoSchedule"},
        "image_pull_secrets": ["shared"],
        "privileged": False,
    }
    runner.change(concurrent=50, executor_config=executor)
    table = runner.config["runners"][0]["kubernetes"]
    expected = {
        "namespace": "builds",
        "image": "tools:1",
        "service_account": "workload",
        "automount_service_account_token": False,
        "node_selector": {"disk": "ssd", "pool": "builds"},
        "node_tolerations": {"builds": "NoSchedule", "a=b": ""},
        "image_pull_secrets": ["shared"],
        "volumes": {"pvc": [{"name": "cache", "mount_path": "/cache"}]},
        "pod_security_context": {"seccomp_profile": {"type": "RuntimeDefault"}},
        "pull_policy": ["always"],
        "allowed_pull_policies": ["always"],
        "cpu_limit": "1.5",
        "helper_cpu_limit": "0.5",
        "memory_limit": "2Gi",
        "service_memory_limit": "4Gi",
        "memory_limit_overwrite_max_allowed": None,
    }
    assert {key: table.get(key) for key in expected} == expected and runner.config["concurrent"] == 4
    assert len(runner.status["warnings"]) == 4


def test_on_docker_only_the_cloud_can_lend_the_engine(lab, server, runner):
    engine = {"host": f"unix://{lab.new_path('none')}"}
    add_cloud(server, docker=engine)
    runner.change(runner_image="example.test/mine:1", executor_config={"image": "alpine:3", "cpu_limit": 8})
    (entry,) = runner.config["runners"]
    assert (
        entry["executor"] == "shell" and "docker" not in entry and "image: is ignored" in runner.status["warnings"][0]
    )

    add_cloud(server, docker=engine, gitlab={"engineSocket": "/run/engine.sock"}, limits={"cpu": 1})
    runner.wait("NotAllowedByCloud", "runner_image: is not trusted")
    runner.change(runner_image="gitlab/gitlab-runner:latest")
    table = runner.config["runners"][0]["docker"]
    assert table.pop("network_mode").startswith("varroa-payments-")
    assert table == {"image": "alpine:3", "host": "unix:///var/run/docker.sock", "cpus": "1", "service_cpus": "1"}
    for key, value in (("privileged", True), ("cap_add", ["ALL"])):
        runner.change(executor_config={key: value})
        runner.wait("NotAllowedByCloud", f"executor_config.{key}: is not allowed")


def test_a_manager_is_not_aimed_at_an_address_that_the_policy_refuses(serve, gitlab):
    server = serve("--role", "operator", "--deny-destination", "127.0.0.1")
    add_cloud(server, kubernetes={})
    Applied(server, gitlab.manifest(authentication=own())).wait("NotAllowedByCloud", "destination policy refuses")


def test_which_cloud_a_manager_goes_to(lab, server, gitlab, runner):
    def start(name, cloud=None):
        return Applied(
            server, gitlab.manifest(name, annotations=cloud and {"varroa.dev/cloud": cloud}, authentication=own())
        )

    add_cloud(server, "others", ["search"], kubernetes={})
    add_cloud(server, "closed", kubernetes={}, gitlab={"maxManagers": 0})
    assert "cloud" not in runner.wait(saying="varroactl gitlab config ci")
    add_cloud(server, "engine", docker={"host": f"unix://{lab.new_path('none')}"})
    add_cloud(server, kubernetes={}, gitlab={"maxManagers": 1})
    second, third = start("second"), start("third")
    start("fourth", "others").wait("CloudNotFound")
    server.restart()
    assert [each.status.get("cloud") for each in (runner, second, third)] == ["engine", "pods", None]
    third.wait("NoRoomOnCloud", "limit of 1")
    second.delete()
    assert third.status["cloud"] == "pods"
    server.api("DELETE", f"{CLOUDS}/pods")
    assert third.status["cloud"] == "engine"
