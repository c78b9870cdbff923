"""The real programs that Varroa meets, and a cable that can be cut."""
import os
import pwd
import selectors
import shutil
import socket
import threading

from .lab import SYSTEM_PATH, free_port, is_listening, wait_for
from .suites import need_for


def program(name):
    need_for(name)
    path = shutil.which(name, path=SYSTEM_PATH)
    assert path, f"{name} is not installed; tests/run installs it"
    return path


def start_listener(lab, port, *argv, address="127.0.0.1"):
    process = lab.start(*argv)
    wait_for(lambda: is_listening(port, address), lambda: f"{argv[0]} to listen:\n{process.log}")
    return process


def new_key(lab, *options, passphrase=""):
    path = lab.new_path("key")
    lab.run("ssh-keygen", "-q", "-N", passphrase, "-f", path, *(options or ("-t", "ed25519")))
    return path


def fingerprint(lab, key):
    return lab.run("ssh-keygen", "-lf", f"{key}.pub").stdout.split()[1]


class Sshd:
    """OpenSSH with its stock limits, serving the current user with an empty home directory."""

    def __init__(self, lab, *settings, address="127.0.0.1", before=()):
        self.lab = lab
        self.address = address
        self.before = before
        self.settings = settings
        self.port = free_port()
        self.user = pwd.getpwuid(os.getuid()).pw_name
        self.home = lab.new_directory("ssh-home")
        self.authorized_keys = lab.new_file("authorized_keys", "")
        self.host_keys = [new_key(lab)]
        self.client_key = self.authorize(new_key(lab))
        self.start()

    def authorize(self, key):
        with open(self.authorized_keys, "a") as keys, open(f"{key}.pub") as public:
            keys.write(public.read())
        return key

    def start(self):
        lines = [
            *self.settings,
            f"ListenAddress {self.address}:{self.port}",
            f"AuthorizedKeysFile {self.authorized_keys}",
            *(f"HostKey {key}" for key in self.host_keys),
            f"SetEnv HOME={self.home}",
            "StrictModes no",
            "PidFile none",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "PermitUserRC no",
        ]
        config = self.lab.new_file("sshd_config", "\n".join(lines) + "\n")
        argv = (*self.before, program("sshd"), "-D", "-e", "-f", config)
        self.process = start_listener(self.lab, self.port, *argv, address=self.address)

    def restart(self):
        """Connections that are already open live on, as they do when a real sshd restarts."""
        self.process.stop()
        self.start()

    @property
    def logins(self):
        return self.process.log.count("Accepted publickey")


def nginx_argv(lab, address, upstream_port, identity=None, plain=False):
    """A reverse proxy that passes upgrades and reuses its connections, with default timeouts.

    With an identity, which is a certificate's file and its key's, it serves TLS. A plain one has only proxy_pass,
    and so speaks HTTP/1.0.
    """
    upgrades = (
        "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade;"
        "proxy_set_header Connection $connection_upgrade;"
    )
    tls = " ssl; ssl_certificate {}; ssl_certificate_key {}".format(*identity) if identity else ""
    directory = lab.new_directory("nginx")
    temporary = "".join(
        f"{kind}_temp_path {directory};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config = lab.new_file(
        "nginx.conf",
        f"""
        daemon off; master_process off; pid {directory}/pid; events {{}}
        http {{
            access_log off; {temporary}
            map $http_upgrade $connection_upgrade {{ default upgrade; '' ''; }}
            upstream varroa {{ server 127.0.0.1:{upstream_port}; keepalive 4; }}
            server {{
                listen {address}{tls};
                location / {{ proxy_pass http://varroa; {'' if plain else upgrades} }}
            }}
        }}""",
    )
    return program("nginx"), "-e", "stderr", "-c", config


def start_nginx(lab, upstream_port, **options):
    port = free_port()
    start_listener(lab, port, *nginx_argv(lab, f"127.0.0.1:{port}", upstream_port, **options))
    return f"http://127.0.0.1:{port}"


def proxy_argv(lab, address, port, user, password):
    config = f"Port {port}\nListen {address}\nBasicAuth {user} {password}\nLogLevel Connect\nTimeout 600\n"
    return program("tinyproxy"), "-d", "-c", lab.new_file("tinyproxy.conf", config)


def start_forward_proxy(lab, user, password):
    port = free_port()
    return port, start_listener(lab, port, *proxy_argv(lab, "127.0.0.1", port, user, password))


class Cable:
    """A TCP relay. cut() closes its connections; silence() leaves them open and carries nothing more."""

    def __init__(self, lab, target):
        """The target is a port on loopback, a host and port, or a Unix socket's path."""
        self.target = ("127.0.0.1", target) if isinstance(target, int) else target
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.plugged = True
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._sockets = []
        self._silent = set()
        threading.Thread(target=self._accept, daemon=True).start()
        lab.cleanups.append(self._close)

    def _accept(self):
        while True:
            try:
                near, _ = self._listener.accept()
            except OSError:
                return
            far = socket.socket(socket.AF_UNIX if isinstance(self.target, str) else socket.AF_INET)
            if self.plugged and far.connect_ex(self.target) == 0:
                self._sockets += [near, far]
                threading.Thread(target=self._carry, args=(near, far), daemon=True).start()
            else:
                near.close()
                far.close()

    def _carry(self, near, far):
        with selectors.DefaultSelector() as selector:
            selector.register(near, selectors.EVENT_READ, far)
            selector.register(far, selectors.EVENT_READ, near)
            try:
                while True:
                    key, _ = selector.select()[0]
                    if near in self._silent:
                        return
                    if not (data := key.fileobj.recv(65536)):
                        break
                    key.data.sendall(data)
            except OSError:
                pass
        self._shut(near, far)

    @staticmethod
    def _shut(*sockets):
        for each in sockets:
            try:
                each.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass

    def silence(self):
        self._silent.update(self._sockets)

    def cut(self):
        self._shut(*self._sockets)

    def _close(self):
        self._shut(self._listener, *self._sockets)
        for each in [self._listener, *self._sockets]:
            each.close()
