import re
from pathlib import Path

from harness.lab import VARROA, VARROACTL, free_port
from harness.peers import new_key
from harness.server import manifest


def commands_of(lab, program):
    listing = lab.run(program, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [re.split(" {2,}", line.strip())[0] for line in listing.splitlines()]


def test_every_command_has_help(lab):
    for program in (VARROA, VARROACTL):
        for command in commands_of(lab, program):
            assert f"Usage:\n  {Path(program).name} {command}" in lab.run(program, *command.split(), "--help").stdout
    assert "runner register" in lab.run(VARROACTL, "runner", "--help").stdout
    assert lab.run(VARROA, "version").stdout.startswith("varroa 0.")


def test_usage_errors_exit_with_2(lab):
    for words, message in [
        ([], "Commands:"),
        (["biulds"], 'did you mean "builds"?'),
        (["runner", "regster"], 'did you mean "runner register"?'),
        (["get"], "an argument is missing"),
        (["get", "runers"], 'did you mean "runners"?'),
        (["get", "teams", "-o", "xml"], "-o takes wide, yaml, json or name"),
        (["get", "teams", "-o"], "needs a value"),
        (["run", "--tenant", "a", "uname", "-a"], 'put the command after "--"'),
        (["run", "--tenant", "a"], "give the command"),
        (["run", "--timeout", "5", "--", "x"], "not a duration"),
        (["run", "--tenant", "a", "--tenant", "b", "--", "x"], "more than once"),
        (["run", "--", b"\xff"], "not valid UTF-8"),
        (["team", "create", "Big"], "DNS-1123"),
    ]:
        assert message in lab.run(VARROACTL, *words, code=2).stderr
    assert "sekrit" not in lab.run(VARROACTL, "run", "--env", "sekrit", "--", "x", code=2).stderr


def test_failures_to_reach_a_server_say_what_to_do(lab, server):
    assert "varroactl login" in lab.run(VARROACTL, "get", "teams", code=1).stderr
    assert "use http://" in server.ctl("--server", f"https://127.0.0.1:{server.port}", "builds", code=1).stderr
    assert "from VARROACTL_API_KEY is wrong" in server.ctl("get", "teams", token="vra_wrong", code=1).stderr
    assert "Connection refused" in server.ctl("--server", f"http://127.0.0.1:{free_port()}", "builds", code=1).stderr


def test_contexts(lab, server):
    def ctl(*words, **options):
        return lab.run(VARROACTL, *words, **options)

    ctl("login", server.url, stdin="vra_wrong\n", code=1)
    ctl("login", server.url, "--token-file", server.data / "admin.token", "--context", "root")
    assert (
        "developer of team search"
        in ctl("login", server.url + "/", stdin=server.token("developer", tenant="search")).stdout
    )
    assert server.run_state(ctl("run", "--", "true").stdout.strip())["tenant"] == "search"
    assert ctl("get", "teams", "-oname").stdout == "team/search\n"
    assert ctl("--context", "root", "get", "teams", "-o=name").stdout == "team/payments\nteam/search\n"

    ctl("config", "use-context", "root")
    ctl("config", "set-tenant", "payments")
    assert server.run_state(ctl("run", "--", "true").stdout.strip())["tenant"] == "payments"
    assert re.search(r"^\* +root .* payments$", ctl("config", "get-contexts").stdout, re.M)
    assert "no token for" in ctl("builds", env={"VARROACTL_SERVER": f"http://127.0.0.1:{free_port()}"}, code=1).stderr
    assert (Path(lab.environment["HOME"]) / ".config/varroa/varroactl.yaml").stat().st_mode & 0o777 == 0o600
    ctl("config", "delete-context", "root")
    assert "no current context" in ctl("config", "current-context", code=1).stderr


def test_a_team_token_fills_in_the_team_and_namespace(server):
    admin = server.token("admin", tenant="search")
    server.apply(manifest("ConfigMap", "map"), token=admin)
    server.ctl("runner", "register", "box", "--remote-fs", "/w", token=admin)
    assert server.get("configmap/map", token=admin)["metadata"]["namespace"] == "team-search"
    assert server.runner("box")["spec"]["team"] == "search"


def test_tables_are_aligned(server):
    server.register("a")
    server.register("a-much-longer-name", "--labels", "linux,gpu", team="search")
    heading, *rows = server.ctl("get", "runners", "-o", "wide").stdout.splitlines()
    starts = [word.start() for word in re.finditer(r"\S+", heading)]
    assert [[word.start() for word in re.finditer(r"\S+", row)] for row in rows] == [starts, starts]
    assert server.ctl("runner", "list", "--tenant", "search", "-o", "name").stdout == "runner/a-much-longer-name\n"


def test_describe_shows_the_reason_and_hides_values(server):
    server.register_ssh("box", 22)
    assert re.search(
        r"Ready: +False \(CredentialMissing\).*\nMessage: +there is no Secret",
        server.ctl("describe", "runner", "box").stdout,
    )
    server.apply(manifest("Secret", "key", "team-payments", stringData={"password": "hidden"}))
    shown = server.ctl("describe", "secret", "key", "-n", "team-payments").stdout
    assert "password (6 bytes)" in shown and "hidden" not in shown and "aGlkZGVu" not in shown


def test_edit_saves_a_change_and_keeps_a_refused_one(server):
    server.register("box")
    assert server.ctl("edit", "runner", "box", env={"EDITOR": "true"}).stdout == "runner/box unchanged\n"
    server.ctl("edit", "runner", "box", env={"EDITOR": "sed -i s/Executors:.*/Executors:\\ 7/"})
    refusal = server.ctl("edit", "runner", "box", env={"EDITOR": "sed -i s/numExecutors/executors/"}, code=1).stderr
    assert 'did you mean "numExecutors"?' in refusal
    assert "executors: 7" in Path(re.search(r"edits are in (\S+),", refusal)[1]).read_text()
    assert server.runner("box")["spec"]["numExecutors"] == 7


def test_deleting_several_checks_them_all_first(server):
    server.ctl("delete", "teams", "search", "paymnts", code=1)
    assert len(server.get("teams")["items"]) == 2


def test_get_can_watch(server):
    watcher = server.ctl_in_background("get", "teams", "-w")
    watcher.wait_for_log("search")
    server.ctl("team", "create", "third")
    server.ctl("delete", "team", "third")
    watcher.wait_for_log("deleted")
    assert watcher.log.count("payments ") == 2  # its name and its namespace, on one row


def test_secret_set_refuses_what_could_not_be_used(server):
    base = ["secret", "set", "key", "--tenant", "payments"]
    assert (
        "privateKey is missing" in server.ctl(*base, "--for", "runner", "--from-literal", "username=ci", code=1).stderr
    )
    assert (
        "no keys that a build can use" in server.ctl(*base, "--for", "build", "--from-literal", "tokn=x", code=1).stderr
    )
    login = ["--for", "runner", "--from-literal", "username=ci", "--from-literal"]
    assert "not a private key" in server.ctl(*base, *login, "privateKey=ssh-ed25519 AAAA", code=1).stderr
    assert server.secrets() == []
    server.ctl(*base, *login, "privateKey=-----BEGIN PRIVATE KEY-----")
    assert "another use" in server.ctl(*base, "--for", "build", "--from-literal", "secret=x", code=1).stderr
    assert "no team owns the namespace typo" in server.apply(manifest("Secret", "key", "typo")).stderr


def test_secret_set_checks_the_keys_of_a_checkout_login(lab, server):
    base = ["secret", "set", "git", "--tenant", "payments", "--for", "checkout"]
    key = ["--from-file", f"privateKey={new_key(lab, passphrase='sesame')}"]
    opened = [*key, "--from-literal", "passphrase=sesame"]
    assert 'did you mean "knownHosts"?' in server.ctl(*base, *opened, "--from-literal", "knownhosts=x", code=1).stderr
    assert "the keys are username, " in server.ctl(*base, *opened, "--from-literal", "zzz=x", code=1).stderr
    assert "add its passphrase" in server.ctl(*base, *key, code=1).stderr
    assert (
        "add its passphrase" in server.ctl(*base[:-1], "runner", *key, "--from-literal", "username=ci", code=1).stderr
    )
    assert server.secrets() == []
    server.ctl(*base, *opened)
    server.ctl(*base, "--from-literal", '.dockerconfigjson={"auths": {}}')
    server.ctl(*base, "--from-literal", "knownHosts=git.example ssh-ed25519 AAAA")
    server.submit("true", repositories=[{"url": "ssh://git.example/a"}], repoCredential="git")


def test_a_cell_token_needs_its_cell(server):
    assert "name it with --cell NAME" in server.ctl("token", "create", "--role", "cell", code=1).stderr
    assert "leave out --cell" in server.ctl("token", "create", "--role", "door", "--cell", "default", code=1).stderr
