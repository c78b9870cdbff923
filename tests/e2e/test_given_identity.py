"""Tokens and a CA that the admin gives the server, as Secrets give them to pods."""
import secrets
import shutil

from harness.git import write_files
from harness.lab import VARROA, free_port, wait_for
from harness.server import Role, Server


def test_given_tokens_follow_their_files_and_outlast_the_data(lab):
    tokens = {name: secrets.token_hex(24) for name in ("admin", "door", "cell.east")}
    directory = write_files(lab.new_directory("tokens"), {**tokens, ".hidden": ""})
    server = Server(lab, "--role", "operator", "--token-dir", directory)
    admin = {"token": tokens["admin"]}

    def cells():
        return [cell["metadata"]["name"] for cell in server.get("cells", **admin)["items"]]

    def status_for(token):
        return server.http("GET", "/api/v1/tokens", token=token).status

    def start_cell(name):
        flags = ["--server", server.url, "--cell", name, "--token-file", directory / f"cell.{name}"]
        return Role(lab, "--role", "cell", *flags).wait_until_ready()

    assert cells() == ["east"] and not (server.data / "admin.token").exists()
    east = start_cell("east")
    listed = {each["file"]: each for each in server.api("GET", "/api/v1/tokens", **admin)["items"]}
    assert {name: each["role"] for name, each in listed.items()} == {
        "admin": "server-admin",
        "door": "door",
        "cell.east": "cell",
    }
    assert "--token-dir" in server.ctl("token", "revoke", listed["door"]["id"], code=1, **admin).stderr

    server.process.stop()
    shutil.rmtree(server.data)
    server.start()
    east.process.wait_for_log("in touch with the operator again")

    assert status_for(tokens["door"]) == 403
    write_files(directory, {"door": secrets.token_hex(24), "cell.west": secrets.token_hex(24)})
    wait_for(lambda: status_for(tokens["door"]) == 401, "the old token's end")
    start_cell("west")
    assert cells() == ["east", "west"]

    server.process.stop()
    for name, text, complaint in [
        ("dor", secrets.token_hex(24), "dor: its name must be"),
        ("probe", "short", "probe: a token is one word of at least 32"),
        ("probe", tokens["admin"], "has another use"),
    ]:
        (directory / name).write_text(text)
        said = lab.run(*server.argv, code=1).stderr
        assert complaint in said and text not in said
        (directory / name).unlink()


def test_doors_share_a_given_ca_and_behind_a_proxy_pin_none(lab, server):
    first = server.start_role("door", "--tls", "--door-url", "https://door.test", tls=True).wait_until_ready()
    flags = ["--tls", "--ca-dir", first.data, "--tls-name", "inside.test"]
    second = server.start_role("door", *flags, "--door-url", "https://door.test")
    plain = free_port()
    server.start_role("door", *flags, "--door-url", "https://proxy.test", "--proxy-listen", f"127.0.0.1:{plain}")

    def doors():
        return [door for door in server.api("GET", "/api/v1/info")["doors"] if "url" in door]

    wait_for(lambda: len(doors()) == 3, doors)
    proxied, *direct = sorted(doors(), key=len)
    assert proxied == {"url": "https://proxy.test"}
    assert direct[0] == direct[1] and direct[0]["caFingerprint"] and direct[0]["keyPin"]
    assert lab.run("curl", "-fs", f"http://127.0.0.1:{plain}/healthz").stdout.strip() == "ok"
    name = f"inside.test:{second.port}"
    lab.run("curl", "-fs", "--cacert", first.ca_file, "--resolve", f"{name}:127.0.0.1", f"https://{name}/healthz")

    empty = lab.new_directory("empty")
    for flags, code, complaint in [
        (["--tls", "--ca-dir", empty], 1, "ca.crt: No such file"),
        (["--ca-dir", first.data], 2, "is for TLS"),
        (["--proxy-listen", "127.0.0.1:1"], 2, "--public-url"),
    ]:
        assert complaint in lab.run(VARROA, "serve", "--listen", "127.0.0.1:0", *flags, code=code).stderr
