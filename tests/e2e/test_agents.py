"""What "varroa agent" and agent.jar each do on the wire, and say when they cannot connect."""
import hashlib
import os
import random
import signal
import struct
import sys
import time
import zipfile

import pytest
from harness import peers, suites
from harness.lab import REPOSITORY, free_port, is_alive, wait_for
from harness.mock_cell import CLOSE, CREDIT, INPUT, OUTPUT, START, WINDOW, MockCell
from harness.server import AGENT_JAR, JAR_AGENT, Server

# No label may be this long, so the lookup fails without a query.
NO_SUCH_HOST = "a" * 64 + ".invalid"
DEAFEN = """import os, signal, sys
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE): signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.execv(sys.argv[1], sys.argv[1:])"""


def says(lab, text, *argv, env=None):
    """Starts an agent, waits for text in its log, and returns that log."""
    agent = lab.start(*argv, env=env)
    agent.wait_for_log(text)
    agent.stop()
    return agent.log


def path_with(lab, *names):
    directory = lab.new_directory("bin")
    for name in names:
        (directory / name).symlink_to(peers.program(name))
    return {"PATH": str(directory)}


def status_of_child(cell):
    lines = cell.run("/bin/cat", "/proc/self/status")[1].decode().splitlines()
    return {line.split(":")[0]: line.split()[-1] for line in lines}


def standard_signals(mask):
    return int(mask, 16) & 0x7FFFFFFF


def test_the_printed_curl_and_java_commands_join_a_machine(lab, server):
    suites.need_for("java")
    printed = server.register("box", root=lab.new_path("it's a root")).stdout
    token = server.runner("box")["status"]["token"]
    curl, java = [line.strip() for line in printed.splitlines() if "agent.jar" in line]
    assert curl == f'curl -fsSL -o agent.jar "{server.url}/runners/{token}/jnlpJars/agent.jar"'
    assert java.startswith(
        f"java -jar agent.jar -url {server.url}/runners/{token}/ -name payments-box -secret {token} "
        "-webSocket -workDir "
    )
    wait_for(lambda: server.http("GET", f"/runners/{token}/login").status == 200, "the route")
    lab.run("sh", "-c", curl)
    assert (lab.directory / "agent.jar").read_bytes() == AGENT_JAR.read_bytes()
    lab.start("sh", "-c", f"cd {lab.directory} && exec {java}")
    assert server.build("echo hello") == b"hello\n"


def test_the_jar_is_reproducible_and_for_java_8(lab):
    suites.need_for("javac")
    digests = set()
    for zone in ("UTC", "Asia/Tokyo"):
        jar, source = lab.new_path("jar"), REPOSITORY / "src/agent"
        javac = ["javac", "--release", "8", *sorted(source.glob("jar/*.java"))]
        lab.run(source / "pack_jar.py", "1", jar, lab.new_path("c"), *javac, env={"TZ": zone})
        digests.add(hashlib.sha256(jar.read_bytes()).digest())
    assert len(digests) == 1
    with zipfile.ZipFile(AGENT_JAR) as jar:
        assert jar.read("dev/varroa/Agent.class")[6:8] == struct.pack(">H", 52)


def test_hello_names_the_system_as_uname_does(lab, program):
    version = lab.run(*JAR_AGENT, "-version").stdout.split()[1]
    system = os.uname()
    expected = {"protocol": 1, "version": version, "os": system.sysname, "arch": system.machine}
    assert MockCell(lab, *program).hello == expected


def call_in_jar(lab, method, *words):
    """For what this machine's Java would never reach."""
    source = lab.new_directory("java") / "Call.java"
    source.write_text(
        "package dev.varroa; class Call { public static void main(String[] words) {"
        f" for (String word : words) System.out.println({method}(word)); }} }}"
    )
    lab.run("javac", "-cp", AGENT_JAR, "-d", source.parent, source)
    return lab.run("java", "-cp", f"{AGENT_JAR}:{source.parent}", "dev.varroa.Call", *words).stdout.splitlines()


def test_the_jar_names_other_systems_as_uname_would(lab):
    assert call_in_jar(lab, "Host.unameSystem", "Windows Server 2022", "Mac OS X") == ["Windows", "Darwin"]


def test_the_jar_quotes_words_for_windows(lab):
    quoted = {
        "-NoProfile": "-NoProfile",
        "C:\\a b\\": "C:\\a b\\",  # Java itself quotes this one
        "": '""',
        '"a"': r'"\"a\""',
        r"a\"b\c": r'"a\\\"b\c"',
        'say "x" \\': r'"say \"x\" \\"',
    }
    assert call_in_jar(lab, "Launcher.windowsWord", *quoted) == list(quoted.values())


def test_the_jar_takes_its_log_and_variables_from_files(lab):
    log, variables = lab.new_file("log", "earlier\n"), lab.new_file("variables", "A=b=c\r\nB=a-mock-token\r\n")
    cell = MockCell(lab, *JAR_AGENT, "-log", log, "-envFile", variables)
    assert cell.run("sh", "-c", 'echo "$A ${B-unset}"')[1] == b"b=c unset\n"
    assert log.read_text().startswith("earlier\n") and "connected to" in log.read_text() and not cell.agent.log


def test_a_process_gets_its_words_and_reports_its_end(lab, program):
    cell = MockCell(lab, *program, env={"LANG": "C.UTF-8"})
    words = ["a b", "", '"\\', "\n\t", "é✓🐝", "]", "x" * 70000]
    script = 'printf "%s|" "$@"; echo oops >&2; exit 3'
    assert cell.run("sh", "-c", script, "sh", *words) == ({"code": 3}, "|".join([*words, ""]).encode(), b"oops\n")
    assert cell.run("sh", "-c", "kill -KILL $$")[0] == {"code": 137}
    assert "cannot run no-such-program" in cell.run("no-such-program")[0]["error"]
    assert "no program" in cell.run()[0]["error"]


def test_a_background_child_does_not_delay_the_exit_for_long(lab, program, gate):
    assert MockCell(lab, *program).run("sh", "-c", f"({gate.wait}) & sleep 0.2; echo last") == (
        {"code": 0},
        b"last\n",
        b"",
    )


def test_what_is_unknown_or_split_does_no_harm(lab, program):
    cell = MockCell(lab, *program)
    cell.send(99, 1, b"later")
    cell.send(INPUT, 7, b"nobody")
    cell.send_frame(0x82, b"\x03")
    cell.send(START, 1, b'{"argv": ["true"')
    assert "error" in cell.collect()[0]
    message = struct.pack(">BI", START, 1) + b'{"new": {"argv": ["false"]}, "argv": ["echo", "a"], "next": ["argv"]}'
    cell.send_frame(0x02, message[:20])
    assert cell.sends_nothing_more()
    cell.send_frame(0x80, message[20:])
    assert cell.collect() == ({"code": 0}, b"a\n", b"")


def test_output_waits_for_credit(lab, program):
    content = random.Random(5).randbytes(WINDOW + 1000)
    cell = MockCell(lab, *program)
    cell.send(START, 2, {"argv": ["cat", str(lab.new_file("content", content))]})
    received = b""
    while len(received) < WINDOW:
        received += cell.receive()[2]
    time.sleep(1.5)  # the process ends meanwhile, and its EXIT must wait too
    assert len(received) == WINDOW and cell.sends_nothing_more()
    assert cell.run("echo", "another channel")[1] == b"another channel\n"
    cell.send(CREDIT, 2, struct.pack(">I", WINDOW))
    assert cell.collect() == ({"code": 0}, content[WINDOW:], b"")


def test_input_earns_credit_only_as_it_is_read(lab, program, gate):
    cell = MockCell(lab, *program)
    cell.send(START, 1, {"argv": ["sh", "-c", f"{gate.wait}; cat >/dev/null"]})
    for _ in range(8):
        cell.send(INPUT, 1, bytes(WINDOW // 8))
    assert cell.sends_nothing_more()
    gate.open()
    repaid = 0
    while repaid <= WINDOW * 3 // 4:
        kind, _, count = cell.receive()
        assert kind == CREDIT
        repaid += int.from_bytes(count, "big")
    assert repaid <= WINDOW


def test_closing_ends_the_input_and_sends_no_signal(lab, program):
    cell, done = MockCell(lab, *program), lab.new_path("done")
    cell.send(START, 1, {"argv": ["sh", "-c", f"echo up; cat; sleep 0.3; touch {done}"]})
    assert cell.receive() == (OUTPUT, 1, b"up\n")
    cell.send(CLOSE, 1)
    wait_for(done.exists, "the process to go on")
    assert cell.sends_nothing_more()


def test_a_process_outlives_a_signal_to_the_agents_group(lab, program, gate):
    cell = MockCell(lab, *program)
    cell.send(START, 1, {"argv": ["sh", "-c", f"echo $$; {gate.wait}"]})
    child = int(cell.receive()[2])
    os.killpg(cell.agent.pid, signal.SIGTERM)
    assert cell.agent.popen.wait(60) == 0 and is_alive(child)


@pytest.mark.parametrize("tools", [["setsid", "env"], ["perl"]], ids="+".join)
def test_a_process_inherits_no_ignored_or_blocked_signal(lab, program, tools):
    argv = [sys.executable, "-c", DEAFEN, peers.program(program[0]), *program[1:]]
    status = status_of_child(MockCell(lab, *argv, env=path_with(lab, *tools)))
    assert (standard_signals(status["SigIgn"]), standard_signals(status["SigBlk"])) == (0, 0)
    assert status["NSpgid"] == status["Pid"]


@pytest.mark.parametrize("tool", ["setsid", "bash"])
def test_the_jar_makes_do_with_a_lesser_helper(lab, tool):
    cell = MockCell(lab, peers.program("java"), *JAR_AGENT[1:], env=path_with(lab, tool))
    status = status_of_child(cell)
    assert status["NSpgid"] == status["Pid"] and standard_signals(status["SigIgn"]) == 0
    assert "install perl" in cell.agent.log
    cell.send(START, 1, {"argv": ["/bin/sh", "-c", 'read -r code; exit "$code"']})
    cell.send(INPUT, 1, b"7\n")
    assert cell.collect()[0] == {"code": 7}


def test_the_jar_refuses_to_run_builds_in_its_own_group(lab):
    argv = [peers.program("java"), *JAR_AGENT[1:], "-url", f"http://127.0.0.1:{free_port()}", "-secret", "unused"]
    assert "install setsid, perl or bash" in lab.run(*argv, env=path_with(lab), code=1).stderr


def test_each_failure_to_connect_is_told_apart(lab, server, program):
    closed = f"127.0.0.1:{free_port()}"
    for url, proxy, message in [
        (f"http://{NO_SUCH_HOST}", "", "DNS has no address"),
        (f"http://{closed}", "", "Connection refused"),
        (server.url, f"http://ci:proxy-secret@{NO_SUCH_HOST}", "the proxy variable is malformed or names an unknown"),
        (server.url, f"http://ci:proxy-secret@{closed}", "with a proxy variable set"),
        (server.url.replace("http", "https"), "", "the TLS handshake failed"),
        (server.url, "", "refused the token"),
        (f"{server.url}/elsewhere", "", "check -url"),
    ]:
        log = says(lab, message, *program, "-url", url, "-secret", "wrong-token", env={"http_proxy": proxy})
        assert "proxy-secret" not in log and "wrong-token" not in log


def test_a_mistaken_command_line_is_refused_without_the_token(lab, program):
    url = f"http://127.0.0.1:{free_port()}/runners/the-token/"
    for flags, code, message in [
        ([], 2, "is required"),
        (["-url", url, "-secrte=the-token"], 2, "unknown flag -secrte"),
        (["-url", url, "the-token"], 2, "too many arguments"),
        (["-url", url.replace("http", "ftp")], 2, "the URL must look like"),
        (["-url", url, "-caFingerprint", "abc"], 2, "64 hex digits"),
        (["-url", url, "-cert", lab.new_file("ca", "text")], 1, "no PEM certificate"),
        (["-url", f"@{lab.new_file('url', url + os.linesep + url)}"], 1, "exactly one line"),
        (["-url", url, "-workDir", lab.new_file("file", "") / "below"], 1, "as -workDir"),
    ]:
        refusal = lab.run(*program, *flags, code=code).stderr
        assert message in refusal and "the-token" not in refusal


def test_proxy_variables_are_read_as_curl_reads_them(lab, server, program):
    port, _ = peers.start_forward_proxy(lab, "ci", "pass-word")
    through = {"all_proxy": f"ci:pass%2Dword@127.0.0.1:{port}"}
    says(lab, "refused the token", *program, "-url", server.url, "-secret", "wrong-token", env=through)
    for host, rules, message in [
        ("localhost", "*", "refused the token"),
        ("localhost", "example.test, .LOCALHOST", "refused the token"),
        ("localhost", "host", "answered 407"),
        ("127.0.0.1", "127.0.0.1", "refused the token"),
        ("127.0.0.1", "127.0.0.2/31,0.0.1", "answered 407"),
    ]:
        env = {"http_proxy": f"http://127.0.0.1:{port}", "NO_PROXY": rules}
        says(lab, message, *program, "-url", f"http://{host}:{server.port}", "-secret", "wrong-token", env=env)


def test_the_jar_believes_only_what_it_was_told_to(lab, serve):
    server, other = serve("--tls", tls=True, host="0.0.0.0"), serve("--tls", tls=True)
    server.register("box")
    *command, _, fingerprint = server.launch_command("box", JAR_AGENT)

    def at(url):
        return [word.replace(server.url, url) for word in command]

    # The pinned CA travels in this chain, but has not signed it.
    chain = lab.new_file("chain", other.ca_file.read_text() + server.ca_file.read_text())
    unsigned = Server(lab, "--tls-cert", chain, "--tls-key", other.data / "ca.key", tls=True)
    unnamed = server.url.replace("127.0.0.1", "127.0.0.2")
    for url, trust, message in [
        (server.url, [], "certificate is not trusted"),
        (server.url, ["-cert", other.ca_file], "certificate is not trusted"),
        (unnamed, ["-cert", server.ca_file], "certificate is not trusted"),
        (other.url, ["-caFingerprint", fingerprint], "does not match the CA fingerprint"),
        (unsigned.url, ["-caFingerprint", fingerprint], "certificate is not trusted"),
        (unnamed, ["-caFingerprint", fingerprint], "connected to"),
        (server.url, ["-cert", f"@{server.ca_file}"], "connected to"),
        (server.url, ["-cert", server.ca_file.read_text()], "connected to"),
    ]:
        says(lab, message, *at(url), *trust)
