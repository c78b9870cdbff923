"""The door beside nginx and HAProxy, each with one thread that relays, in front of the same far end."""
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness.lab import Lab, Process, free_port, wait_for
from harness.peers import program, start_listener
from harness.server import Server, runner_manifest

from .measuring import PROGRAMS, Api, judge, memory_mib, open_lab, show, take_turns

IDLE_CONNECTIONS = 6000
CONNECTIONS_PER_RUNNER = 6
UPGRADE = (
    "GET {} HTTP/1.1\r\nHost: relay\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
)


class Relay(NamedTuple):
    process: Process
    port: int


def start_nginx(lab: Lab, far_port: int, identity: Path | None, buffer: str) -> Relay:
    port, directory = free_port(), lab.new_directory("nginx")
    tls = f" ssl; ssl_protocols TLSv1.3; ssl_certificate {identity}; ssl_certificate_key {identity}" if identity else ""
    temporary = "".join(f"{kind}_temp_path {directory};" for kind in "client_body proxy fastcgi uwsgi scgi".split())
    config = f"""
        daemon off; master_process off; pid {directory}/pid; events {{ worker_connections {3 * IDLE_CONNECTIONS}; }}
        http {{
            access_log off; {temporary}
            server {{
                listen 127.0.0.1:{port}{tls};
                location / {{
                    proxy_pass http://127.0.0.1:{far_port}; proxy_http_version 1.1;
                    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
                    proxy_buffer_size {buffer}; proxy_buffers 4 {buffer};
                }}
            }}
        }}"""
    argv = program("nginx"), "-e", "stderr", "-c", lab.new_file("nginx.conf", config)
    return Relay(start_listener(lab, port, *argv), port)


def start_haproxy(lab: Lab, far_port: int, identity: Path | None, splices: bool) -> Relay:
    port = free_port()
    config = f"""
        global
            nbthread 1
            maxconn {IDLE_CONNECTIONS + 100}
            {"tune.bufsize 65536" if splices else ""}
        listen relay
            mode http
            timeout connect 10s
            timeout client 10m
            timeout server 10m
            {"option splice-auto" if splices else ""}
            bind 127.0.0.1:{port} {f"ssl crt {identity}" if identity else ""}
            server far 127.0.0.1:{far_port}\n"""
    return Relay(start_listener(lab, port, program("haproxy"), "-db", "-f", lab.new_file("haproxy.cfg", config)), port)


def start_door(server: Server, identity: Path | None, path: str) -> Relay:
    tls = ("--tls-cert", identity, "--tls-key", identity) if identity else ()
    door = server.start_role("door", *tls)
    door.process.wait_for_log("listening on")
    argv = PROGRAMS / "bench-load", "echo", "tls" if identity else "plain", str(door.port), path
    wait_for(lambda: server.lab.start(*argv).popen.wait() == 0, "the door", pause=0.2)
    return Relay(door.process, door.port)


def idle_kib(relay: Relay, paths: list[str]) -> float:
    """Each connection has carried a message. The first half only use up what the relay had to spare."""
    sizes, connections = [], []
    for path in paths * CONNECTIONS_PER_RUNNER:
        connections.append(connection := socket.create_connection(("127.0.0.1", relay.port), 30))
        connection.sendall(UPGRADE.format(path).encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 101")
        connection.sendall(b"ehello")
        assert connection.recv(4096) == b"hello"
        if len(connections) % (IDLE_CONNECTIONS // 2) == 0:
            sizes.append(memory_mib(relay.process))
    for connection in connections:
        connection.close()
    return (sizes[1] - sizes[0]) * 1024 / (IDLE_CONNECTIONS // 2)


def main() -> None:
    with open_lab() as lab:
        far_port, identity = free_port(), lab.new_path("identity.pem")
        start_listener(lab, far_port, PROGRAMS / "bench-far-end", far_port)
        new_key = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost".split()
        lab.run("openssl", *new_key, "-keyout", identity, "-out", identity)
        server = Server(lab, "--role", "operator")
        server.start_role("cell", "--advertise-url", f"http://127.0.0.1:{far_port}", cell="default").wait_until_ready()
        server.ctl("team", "create", "payments")
        api = Api(server)
        api.apply([runner_manifest(f"r{number}") for number in range(IDLE_CONNECTIONS // CONNECTIONS_PER_RUNNER + 1)])
        path, *idle_paths = (f"/runners/{token}/wsagents/" for token in api.runner_tokens().values())

        def relays(identity: Path | None, for_speed: bool) -> dict[str, Relay]:
            return {
                "nginx": start_nginx(lab, far_port, identity, "64k" if for_speed else "4k"),
                "HAProxy": start_haproxy(lab, far_port, identity, for_speed),
                "the door": start_door(server, identity, path),
            }

        def loads(work: str, kind: str, among: dict[str, Relay]) -> dict[str, Callable[[], float]]:
            return {
                name: lambda port=port: float(lab.run(PROGRAMS / "bench-load", work, kind, port, path).stdout)
                for name, (_, port) in among.items()
            }

        plain, secure = relays(None, True), relays(identity, True)
        *peers, ours = take_turns("A plain stream", "GiB/s", loads("stream", "plain", plain), 11).values()
        judge("against the better peer", ours / max(peers), least=1.2)
        *peers, ours = take_turns("A stream with TLS", "GiB/s", loads("stream", "tls", secure), 11).values()
        judge("against the better peer", ours / max(peers), least=0.9)
        *peers, ours = take_turns("A round trip of 64 bytes", "µs", loads("echo", "plain", plain), 21).values()
        judge("against the better peer", ours / min(peers), most=1.1)
        sizes = {name: idle_kib(relay, idle_paths) for name, relay in relays(None, False).items()}
        show("Resident memory for one more idle connection", "KiB", sizes)
        judge("against HAProxy", sizes["the door"] / sizes["HAProxy"], most=1)


if __name__ == "__main__":
    main()
