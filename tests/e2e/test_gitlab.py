"""A GitLab runner's life: what Varroa asks of GitLab, and when."""
import hashlib
import json
import signal
import threading
import time

import pytest

from harness.gitlab import (
    ACCESS_TOKEN,
    CREATE,
    DELETE,
    DELETE_BY_ID,
    FORBIDDEN,
    MANAGING_TOKEN,
    PROJECT,
    ROTATE,
    VERIFY,
)
from harness.gitlab import Applied, GitLab, managed, new_certificate, own
from harness.lab import wait_for
from harness.server import manifest


@pytest.fixture
def server(serve):
    return serve("--heartbeat", "200ms")


def secret(name, **values):
    return manifest("Secret", name, "team-payments", stringData=values)


def warnings_of(server, *flags):
    return server.ctl("get", "gitlabrunners", *flags).stderr


def check_again(gitlab, runner):
    """Returns once a check that began after this call has been answered, and taken in."""
    for _ in range(2):
        count = len(gitlab.made(VERIFY))
        runner.touch()
        wait_for(lambda: len(gitlab.made(VERIFY)) > count, "a check")


def hold(lab):
    """A fault by which GitLab acts at once, but answers only once the event is set."""
    release = threading.Event()
    lab.cleanups.append(release.set)
    return release, lambda real: [real(), release.wait(60)][0]


def test_a_managed_runner_is_created_and_deleted(server, gitlab):
    options = {
        "description": 'Zoë\'s "runner"\n',
        "tag_list": ["a", "b"],
        "run_untagged": False,
        "locked": True,
        "paused": True,
        "access_level": "ref_protected",
        "maximum_timeout": 600,
        "maintenance_note": "é" * 1024,
    }
    gitlab.lifetime = 30 * 86400
    runner = Applied(
        server, gitlab.manifest(authentication=managed(**options), gitlab_instance_url=f"{gitlab.url}/ci/")
    )
    status = runner.wait()
    created = gitlab.runners[101]
    assert created["options"] == {**PROJECT, **options}
    assert (status["ready"], status["runner_id"], status["observed_generation"]) == (True, 101, 1)
    assert status["token_expires_at"][:19] == created["token_expires_at"][:19] and status["registration_hash"]
    assert runner.files["authentication-token-ci"] == created["token"] and runner.files["ca.crt"] == gitlab.ca
    assert runner.config == {
        "concurrent": 1,
        "check_interval": 3,
        "log_level": "info",
        "listen_address": ":9090",
        "runners": [
            {
                "name": "ci",
                "url": f"{gitlab.url}/ci/",
                "token": created["token"],
                "tls-ca-file": "/etc/gitlab-runner/ca.crt",
                "executor": "kubernetes",
                "kubernetes": {"namespace": "team-payments"},
            }
        ],
    }
    assert server.ctl("gitlab", "config", "ci").stdout == runner.files["config.toml"]
    assert server.ctl("gitlab", "config", "ci", "--ca").stdout == gitlab.ca
    row = server.ctl("get", "gitlabrunners").stdout.splitlines()[1].split()
    assert row[:6] == ["team-payments", "ci", "-", "managed", "101", "Reconciled"]

    viewer = server.token("developer", tenant="payments")
    shown = json.dumps([status, server.get("gitlabrunner", "ci", token=viewer)]) + server.process.log
    shown += server.ctl("describe", "gitlabrunner", "ci", "--tenant", "payments").stdout
    on_disk = b"".join(path.read_bytes() for path in server.data.glob("varroa.db*"))
    assert not [token for token in (ACCESS_TOKEN, created["token"]) if token in shown or token.encode() in on_disk]
    assert "may not read secrets" in server.ctl("gitlab", "config", "ci", token=viewer, code=1).stderr

    assert server.ctl("delete", "gitlabrunner", "ci", "--tenant", "payments").stdout == "gitlabrunner/ci deleted\n"
    server.api("GET", runner.secret_path, status=404)
    wait_for(lambda: not gitlab.runners, "its deletion")
    assert gitlab.changes() == [CREATE, DELETE] and "orphan" not in warnings_of(server)


def test_a_token_of_ones_own_causes_no_call(server, gitlab):
    def token():
        return runner.config["runners"][0]["token"]

    runner = Applied(server, gitlab.manifest(authentication=own({"secret_key_ref": {"name": "mine"}})))
    runner.wait("AuthFailed", 'has no Secret "mine"')
    assert "has no Secret" in server.ctl("gitlab", "config", "ci", code=1).stderr
    server.apply(secret("mine", token="\ufeffglrt-first\r\n", other="glrt-other", spoilt="glrt-$canary"))
    assert runner.wait()["runner_id"] == 0 and token() == "glrt-first"
    runner.change(authentication=own({"secret_key_ref": {"name": "mine", "key": "other"}}))
    assert token() == "glrt-other"
    runner.change(authentication=own({"secret_key_ref": {"name": "mine", "key": "spoilt"}}))
    assert "canary" not in str(runner.wait("AuthFailed", "is not a GitLab token"))
    runner.change(authentication=own({"secret_key_ref": {"name": "mine", "key": "later", "optional": True}}))
    assert 'has no key "later"' in runner.wait()["warnings"][0] and token() == ""
    server.apply(secret("mine", later="glrt-later"))
    assert "warnings" not in runner.status and token() == "glrt-later"
    server.restart()
    runner.delete()
    Applied(server, gitlab.manifest("last")).wait()
    assert [name for name, *_ in gitlab.calls] == [CREATE]


def test_nothing_else_recreates_a_runner(server, gitlab):
    runner = Applied(server, gitlab.manifest(authentication=managed(tag_list=["a", "b"], description="d")))
    before = runner.wait()
    faults = [
        (500, "oops"),
        (503, ""),
        (403, "<html>Blocked</html>"),
        (200, "<html>"),
        (404, {"error": "404"}),
        (200, 200),
    ]
    gitlab.faults[VERIFY] = [(429, "Retry later", ("Retry-After", "1")), *faults]
    wait_for(lambda: runner.touch() or not gitlab.faults[VERIFY], "the faults")
    (first, then), (_, later) = gitlab.made(VERIFY)[:2]
    assert later - then >= 1 and first["system_id"].startswith("r_")

    options = {"paused": False, "tag_list": ["b", "a"], "description": "d", **PROJECT}
    authentication = {"create_options": options, "access_token": {"value": MANAGING_TOKEN}}
    runner.change(authentication=authentication)
    server.restart(signal.SIGKILL)
    check_again(gitlab, runner)
    assert gitlab.changes() == [CREATE] and runner.status == {**before, "observed_generation": 2}


def test_a_gitlab_that_hangs_recreates_nothing_and_holds_up_nobody(lab, server, gitlab):
    runner = Applied(server, gitlab.manifest())
    runner.wait()
    gitlab.faults[VERIFY] = [hold(lab)[1]]
    runner.touch()
    Applied(server, gitlab.manifest("other")).wait()
    wait_for(lambda: sum(body["token"] == gitlab.tokens[0] for body, _ in gitlab.made(VERIFY)) > 1, "another try")
    assert gitlab.changes() == [CREATE, CREATE] and runner.status["runner_id"] == 101


def test_a_manager_that_is_down_is_not_made_to_look_alive(lab, server, gitlab):
    engine = {"host": f"unix://{lab.new_path('none')}"}
    server.apply(manifest("Cloud", "dead", spec={"teams": ["payments"], "docker": engine}))
    Applied(server, gitlab.manifest()).wait("CloudOffline")
    Applied(server, gitlab.manifest("elsewhere", "team-search"))
    wait_for(lambda: gitlab.made(VERIFY), "a check")
    assert gitlab.made(VERIFY)[0][0]["token"] == gitlab.tokens[1]


def test_changed_options_replace_the_runner_but_not_before_another_can_be_made(server, gitlab):
    access = {"secret_key_ref": {"name": "access"}}
    server.apply(secret("access", token=ACCESS_TOKEN))
    runner = Applied(server, gitlab.manifest(authentication=managed(access)))
    before = runner.wait()
    server.ctl("delete", "secret", "access", "--tenant", "payments")
    runner.wait_for_warning('has no Secret "access"')
    runner.change(authentication=managed(access, tag_list=["new"]))
    assert runner.wait("AuthFailed")["config_map_version"] == before["config_map_version"]

    server.apply(secret("access", token=ACCESS_TOKEN))
    runner.wait_for_id(102)
    assert gitlab.changes() == [CREATE, DELETE, CREATE] and list(gitlab.runners) == [102]
    assert runner.config["runners"][0]["token"] == gitlab.runners[102]["token"]
    assert runner.status["registration_hash"] != before["registration_hash"]


def test_a_token_is_rotated_in_place_and_a_short_life_makes_no_loop(server, gitlab):
    def refuse(_):
        stored.append(runner.files["authentication-token-ci"])
        gitlab.lifetime = -60
        return FORBIDDEN

    stored = []
    gitlab.lifetime = 3
    gitlab.faults[ROTATE] = [lambda real: real(), (502, ""), refuse]
    runner = Applied(server, gitlab.manifest())
    runner.wait_for_id(102)
    runner.wait_for_warning("check both clocks")
    check_again(gitlab, runner)
    assert gitlab.changes() == [CREATE, ROTATE, ROTATE, ROTATE, DELETE, CREATE] and stored == [gitlab.tokens[1]]
    (_, created), (_, rotated), (_, again) = gitlab.made(CREATE)[0], *gitlab.made(ROTATE)[:2]
    assert min(rotated - created, again - rotated) > 1


@pytest.mark.parametrize("access_token", [ACCESS_TOKEN, MANAGING_TOKEN], ids=["create_runner", "manage_runner"])
def test_a_missing_or_rejected_token_replaces_the_runner(server, gitlab, access_token):
    runner = Applied(server, gitlab.manifest(authentication=managed(access_token)))
    runner.wait()
    server.api("DELETE", runner.secret_path)
    runner.wait_for_id(102)
    server.api("PATCH", runner.secret_path, {"stringData": {"authentication-token-ci": "glrt-of-another-runner"}})
    runner.wait_for_id(103)
    del gitlab.runners[103]
    if access_token == ACCESS_TOKEN:  # the other waits for the check that comes by itself
        runner.touch()
    runner.wait_for_id(104)
    assert gitlab.changes() == [CREATE, *[DELETE_BY_ID, CREATE] * 2, DELETE, DELETE_BY_ID, CREATE]
    assert runner.config["runners"][0]["token"] == gitlab.runners[104]["token"]
    if access_token == MANAGING_TOKEN:
        assert list(gitlab.runners) == [104] and "warnings" not in runner.status
        return
    for warning, number in zip(runner.status["warnings"], (101, 102, 103), strict=True):
        assert f"possibly orphaned: runner {number} " in warning and "manage_runner" in warning
    server.ctl("delete", "configmap", "gitlab-orphans", "--tenant", "payments")
    assert "warnings" not in runner.status


def test_a_deletion_outlasts_a_restart_and_falls_back_to_the_id(lab, server, gitlab):
    access = {"secret_key_ref": {"name": "access"}}
    server.apply(secret("access", token=MANAGING_TOKEN))
    runner = Applied(server, gitlab.manifest(authentication=managed(access)))
    runner.wait()
    gitlab.runners[101]["token"] = "glrt-expired"
    gitlab.faults[DELETE] = [hold(lab)[1], (503, "")]
    server.ctl("delete", "secret", "access", "--tenant", "payments")
    runner.delete()
    wait_for(lambda: gitlab.made(DELETE), "a first try")
    server.restart(signal.SIGKILL)
    wait_for(lambda: not gitlab.runners, "its deletion")
    assert gitlab.changes() == [CREATE, DELETE, DELETE, DELETE, DELETE_BY_ID]


def test_an_orphan_is_named_after_its_object_or_its_team_has_gone(server, gitlab):
    first = Applied(server, gitlab.manifest())
    first.wait()
    for name in ("lost", "fine"):
        Applied(server, gitlab.manifest(name, "team-search")).wait()
    gitlab.runners[101]["token"] = gitlab.runners[102]["token"] = "glrt-expired"
    first.delete()
    server.ctl("delete", "team", "search")
    server.ctl("team", "create", "search")
    wait_for(lambda: warnings_of(server).count("possibly orphaned") == 2 and 103 not in gitlab.runners, "both warnings")
    assert "runner 101 of team-payments/ci" in warnings_of(server, "--tenant", "payments")
    assert "runner 102 of team-search/lost" in warnings_of(server, "-n", "varroa-system")
    assert "orphan" not in warnings_of(server, "--tenant", "search") and "runner 102" in server.process.log


def test_a_runner_whose_creation_was_not_answered_is_never_lost_silently(lab, server, gitlab):
    gitlab.faults[CREATE] = [hold(lab)[1]]
    runner = Applied(server, gitlab.manifest())
    wait_for(lambda: gitlab.runners, "its creation")
    server.restart(signal.SIGKILL)
    runner.wait_for_id(102)
    runner.wait_for_warning("possibly orphaned: a new runner, whose id is not known")

    gitlab.faults[CREATE] = [(429, ""), (503, ""), lambda real: (201, {**real()[1], "token": "no good"})]
    garbled = Applied(server, gitlab.manifest("garbled"))
    (warning,) = garbled.wait()["warnings"]
    assert "possibly orphaned: runner 103 " in warning

    gitlab.faults[CREATE] = [lambda real: real() and (504, "")]
    assert "answered 504" in Applied(server, gitlab.manifest("cut")).wait()["warnings"][0]


def test_a_runner_that_is_deleted_while_gitlab_answers_is_still_removed(lab, server, gitlab):
    for call, lifetime in ((CREATE, None), (ROTATE, 1)):
        gitlab.lifetime = lifetime
        release, fault = hold(lab)
        gitlab.faults[call] = [fault]
        runner = Applied(server, gitlab.manifest())
        wait_for(lambda: gitlab.made(call) and gitlab.runners, call)
        runner.delete()
        release.set()
        wait_for(lambda: not gitlab.runners, "its deletion")
    assert (
        "orphan" not in warnings_of(server) and not server.get("secrets", "-l", "app.kubernetes.io/managed-by")["items"]
    )


def test_a_refused_creation_says_why_and_is_tried_again_once_that_changes(serve, gitlab):
    server = serve()
    runner = Applied(server, gitlab.manifest(authentication=managed("glpat-wrong")))
    runner.wait("AuthFailed", "401 (401 Unauthorized); the access token is wrong")
    runner.change(authentication=managed("glpat-read"))
    runner.wait("AuthFailed", "needs the scope create_runner")
    runner.change(authentication=managed(project_id=8))
    runner.wait("AuthFailed", "Missing/invalid scope")
    gitlab.faults[CREATE] = [(400, {"message": {"base": [f"{ACCESS_TOKEN} is \x1b[1mbad"]}})]
    runner.change(authentication=managed(description="echoed"))
    runner.wait("AuthFailed", '{"base":["**** is')
    runner.change(authentication=managed({"secret_key_ref": {"name": "absent", "optional": True}}))
    assert "optional access_token is empty" in runner.wait("AuthFailed", "is empty")["warnings"][0]
    runner.change(authentication=managed())
    assert "warnings" not in runner.wait() and gitlab.changes() == [CREATE] * 5


def test_tokens_go_only_where_they_were_aimed(lab, serve, gitlab):
    elsewhere = GitLab(lab)
    both = {"value": gitlab.ca + elsewhere.ca}
    server = serve()
    gitlab.faults[CREATE] = [(307, "", ("Location", f"{elsewhere.url}/api/v4/user/runners"))] * 50
    runner = Applied(server, gitlab.manifest(caCertificate=both))
    runner.wait("AuthFailed", "tokens follow no redirect")
    assert not elsewhere.calls

    gitlab.faults.clear()
    runner.wait()
    runner.change(gitlab_instance_url=elsewhere.url, authentication=managed({"secret_key_ref": {"name": "access"}}))
    assert "config.toml" not in runner.files
    server.apply(secret("access", token=ACCESS_TOKEN))
    runner.wait()
    assert not gitlab.runners and elsewhere.changes() == [CREATE]


def test_the_destination_policy_is_applied_after_dns(serve, gitlab):
    server = serve("--deny-destination", "127.0.0.0/8", "--deny-destination", "::1")
    runner = Applied(server, gitlab.manifest(gitlab_instance_url=gitlab.url.replace("127.0.0.1", "localhost")))
    assert "warnings" not in runner.wait("AuthFailed", "the destination policy refuses") and not gitlab.calls


def test_the_ca_comes_from_a_secret_or_a_config_map(lab, server, gitlab):
    runner = Applied(server, gitlab.manifest(caCertificate=None))
    assert "warnings" not in runner.wait("AuthFailed", "check spec.caCertificate")
    runner.change(caCertificate={"configMapKeyRef": {"name": "ca"}})
    runner.wait("CAResolveFailed", 'has no ConfigMap "ca"')
    server.apply(manifest("ConfigMap", "ca", "team-payments", data={"ca.crt": "nonsense"}))
    runner.wait("CAResolveFailed", "must hold certificates in PEM")
    server.apply(manifest("ConfigMap", "ca", "team-payments", data={"ca.crt": gitlab.ca.replace("\n", "\r\n")}))
    before = runner.wait()

    bundle = new_certificate(lab)[0].read_text() + gitlab.ca
    runner.change(caCertificate={"secretKeyRef": {"name": "ca", "key": "bundle"}})
    assert runner.wait("CAResolveFailed", 'has no Secret "ca"')["config_map_version"] == before["config_map_version"]
    server.apply(secret("ca", bundle=bundle))
    assert runner.wait()["config_map_version"] != before["config_map_version"] and runner.files["ca.crt"] == bundle
    check_again(gitlab, runner)
    assert gitlab.changes() == [CREATE]


def test_each_entry_of_a_multirunner_has_its_own_life(server, gitlab):
    def entries(**modes):
        return [{"name": name, "authentication": mode} for name, mode in modes.items()]

    def tokens():
        return {each["name"]: each["token"] for each in runner.config["runners"]}

    gitlab.lifetime = 30 * 86400
    runner = Applied(
        server,
        gitlab.manifest(entries=entries(a=managed(), bad=managed("glpat-wrong"), b=managed(), c=managed(), d=own())),
    )
    wait_for(lambda: len(runner.status.get("runner_ids", {})) == 3, "three ids")
    status = runner.wait("AuthFailed", "entry bad: ")
    assert status["runner_ids"] == {"a": 101, "b": 102, "c": 103}
    assert set(status["registration_hashes"]) == set(status["token_expires_at"]) == set("abc")
    assert tokens() == dict(zip("abcd", [*gitlab.tokens, "glrt-canary-own"]))
    assert len(server.ctl("get", "gitlabrunners").stdout.splitlines()) == 6

    runner.change(entries=entries(d=managed(), c=own(gitlab.tokens[2]), a=managed()))
    assert runner.wait()["runner_ids"] == {"a": 101, "d": 104} and list(gitlab.runners) == [101, 103, 104]
    runner.delete()
    wait_for(lambda: list(gitlab.runners) == [103], "the deletion of all but the one that was taken over")


def test_another_server_takes_up_the_runners_from_their_config_secret(serve, server, gitlab):
    gitlab.lifetime = 30 * 86400
    entries = [{"name": name, "authentication": managed()} for name in "abc"]
    runner = Applied(server, gitlab.manifest(entries=entries))
    before, files = runner.wait(), runner.files
    exported = server.api("GET", runner.secret_path)
    server.process.stop()

    # The entry c has gone meanwhile, and the list has gained what no server would write.
    listed = json.loads(files["varroa-runners.json"])
    listed += [7, {**listed[0], "url": "::"}, {**listed[0], "id": 1, "tokenDigest": "0"}, {**listed[1], "id": -1}]
    other = serve("--heartbeat", "200ms")
    other.apply({**exported, "stringData": {"varroa-runners.json": json.dumps(listed)}})
    runner = Applied(other, gitlab.manifest(entries=entries[:2]))
    status = runner.wait()
    assert status["runner_ids"] == {"a": 101, "b": 102} and "warnings" not in status
    assert status["token_expires_at"]["a"] == before["token_expires_at"]["a"]
    assert [each["token"] for each in runner.config["runners"]] == gitlab.tokens[:2]
    wait_for(lambda: list(gitlab.runners) == [101, 102], "the deletion of the third")

    # A Secret that knows of a later rotation is ahead of the server's own records.
    token, listed = gitlab.issue_token(101)["token"], json.loads(runner.files["varroa-runners.json"])
    listed[0] |= {"obtainedAt": int(time.time() * 1000), "tokenDigest": hashlib.sha256(token.encode()).hexdigest()}
    newer = {"authentication-token-a": token, "varroa-runners.json": json.dumps(listed)}
    other.api("PATCH", runner.secret_path, {"stringData": newer})
    assert runner.config["runners"][0]["token"] == token
    runner.delete()
    wait_for(lambda: not gitlab.runners, "their deletion")
    assert gitlab.changes() == [CREATE] * 3 + [DELETE] * 3


def test_somebody_elses_secret_is_neither_overwritten_nor_deleted(server, gitlab):
    server.apply(secret("gitlab-runner-ci", token="mine"))
    runner = Applied(server, gitlab.manifest())
    runner.wait("ConfigSecretFailed", "is not one that Varroa made")
    runner.delete()
    assert runner.files == {"token": "mine"}
    runner = Applied(server, gitlab.manifest())
    server.api("DELETE", runner.secret_path)
    assert runner.wait()["runner_id"] == 101 and gitlab.changes() == [CREATE]
