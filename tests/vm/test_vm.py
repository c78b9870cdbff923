"""The VM image under QEMU, whose network leads nowhere. tests/vm/run builds the image and runs these."""
import json
import os
import re
import shlex
import socket
import threading
from pathlib import Path

import pytest

from harness.engines import root_with
from harness.lab import REPOSITORY, VARROA, VARROACTL, Lab, free_port, wait_for

PATIENCE = 900  # the processor is emulated


class Vm:
    def __init__(self, lab, cloud_config=None):
        self.lab = lab
        self.ssh_port, self.port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.key = lab.new_path("key")
        disk, serial = lab.new_path("disk.qcow2"), lab.new_path("serial")
        lab.run("qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", os.environ["VARROA_IMAGE"], disk, "24G")
        drives = [f"file={disk}", *([f"file={self.make_cloud_drive(cloud_config)},format=raw"] if cloud_config else [])]
        forwards = f"hostfwd=tcp:127.0.0.1:{self.ssh_port}-:22,hostfwd=tcp:127.0.0.1:{self.port}-:7420"
        lab.start(
            *"qemu-system-x86_64 -accel tcg -m 1024 -display none -device virtio-rng-pci".split(),
            *(word for drive in drives for word in ("-drive", f"{drive},if=virtio,cache=unsafe")),
            *("-nic", f"user,model=virtio-net-pci,restrict=on,{forwards}", "-serial", f"unix:{serial},server=on"),
        )
        self.console = socket.socket(socket.AF_UNIX)
        wait_for(lambda: self.console.connect_ex(str(serial)) == 0, "QEMU")
        self.screen, self.seen = lab.new_file("console.log", ""), 0
        threading.Thread(target=self.record, daemon=True).start()

    def make_cloud_drive(self, config):
        self.lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
        config = {**config, "ssh_authorized_keys": [Path(f"{self.key}.pub").read_text()]}
        drive = self.lab.new_path("cidata")
        self.lab.run("mkfs.vfat", "-n", "CIDATA", "-C", drive, 1024)
        for name, text in {"user-data": f"#cloud-config\n{json.dumps(config)}", "meta-data": "instance-id: a"}.items():
            self.lab.run("mcopy", "-i", drive, self.lab.new_file(name, text), f"::{name}")
        return drive

    def record(self):
        with self.console, open(self.screen, "ab", buffering=0) as screen:
            while data := self.console.recv(4096):
                screen.write(data)

    def expect(self, pattern, then_type=None):
        def text():
            return self.screen.read_text(errors="replace")

        found = wait_for(lambda: re.compile(pattern).search(text(), self.seen), lambda: text()[-3000:], PATIENCE)
        self.seen = found.end()
        if then_type:
            self.console.sendall(f"{then_type}\n".encode())
        return found

    def wait_for_welcome(self):
        return self.expect(r"URL: (\S+)\s+CA fingerprint: (\S+)\s").groups()

    def ssh(self, script, **options):
        trust = ["-o", "StrictHostKeyChecking=accept-new", "-o", f"UserKnownHostsFile={self.key}.hosts"]
        login = ["-F", "none", "-i", self.key, "-p", self.ssh_port, *trust, "admin@127.0.0.1"]
        return self.lab.run("ssh", *login, f"set -e; {script}", **options)

    def ctl(self, *words, **options):
        return self.lab.run(VARROACTL, *words, **options).stdout.strip()

    def build(self, *words):
        return self.ctl("run", "--tenant", "payments", "--follow", *words)


@pytest.fixture(scope="class")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("vm"))
    yield lab
    lab.close()


def test_the_image_holds_no_key_and_nothing_of_this_machine(lab):
    disk = lab.new_path("disk.raw")
    lab.run("qemu-img", "convert", "-O", "raw", os.environ["VARROA_IMAGE"], disk)

    def look(request):
        return lab.run("debugfs", "-R", request, f"{disk}?offset={129 << 20}").stdout

    assert look("cat /etc/hostname") == "varroa\n"
    assert look("cat /etc/machine-id") == ""
    assert "stub-resolv.conf" in look("stat /etc/resolv.conf")
    assert "sshd_config" in look("ls /etc/ssh") and "ssh_host" not in look("ls /etc/ssh")
    assert "dpkg" in look("ls /var/lib") and "varroa" not in look("ls /var/lib")
    assert look("ls -p /etc/apt/sources.list.d").count("/100") == 0
    assert "admin:!:" in look("cat /etc/shadow")
    disk.unlink()


class TestWithoutCloudInit:
    def test_the_console_leads_to_a_build(self, lab):
        vm = Vm(lab)
        assert vm.wait_for_welcome()[0] == "https://10.0.2.15:7420"
        password = vm.expect(r"one-time password (\w{16})")[1]
        vm.expect("login: ", "admin")
        vm.expect("Password: ", password)
        vm.expect("Current password: ", password)
        vm.expect("New password: ", "a new one, chosen")
        vm.expect("Retype new password: ", "a new one, chosen")
        vm.expect(
            r"admin@varroa:~\$ ",
            "varroactl team create payments && varroactl runner register here --tenant payments --remote-fs /tmp/here"
            ' && (eval "$(varroactl runner command here)" &)'
            " && varroactl run --tenant payments --follow -- expr 6000 + 42; echo exit=$?",
        )
        assert re.search(r"(?s)6042.*exit=0", vm.expect(r"(?s).*exit=\d")[0])


class TestWithCloudInit:
    """These share a machine, since a boot takes minutes. The last one deletes its data."""

    @pytest.fixture(scope="class")
    def vm(self, lab):
        settings = {
            "path": "/etc/varroa/server.yaml",
            "content": "listen: 0.0.0.0:7420\npublic-url: https://ci.example",
        }
        vm = Vm(lab, {"hostname": "ci", "write_files": [settings]})
        vm.shown_url, vm.fingerprint = vm.wait_for_welcome()
        vm.token = vm.ssh("sudo cat /var/lib/varroa/admin.token").stdout.strip()
        vm.ctl("login", vm.url, "--ca-fingerprint", vm.fingerprint, stdin=vm.token)
        vm.ctl("team", "create", "payments")
        return vm

    def test_it_is_configured(self, vm):
        assert vm.shown_url == "https://ci.example"
        assert "with your key" in vm.expect(r"Log in .*\n")[0]
        assert vm.ssh("hostname").stdout == "ci\n"
        assert int(vm.ssh("df -BG --output=size / | tr -dc 0-9").stdout) > 21
        assert vm.ssh("systemctl is-system-running --wait || systemctl --failed").stdout == "running\n"
        assert "[WARNING]" not in vm.ssh("sudo cat /var/log/cloud-init.log").stdout

    def test_only_its_own_password_is_replaced(self, vm):
        script = """
            boot() { systemctl restart varroa-welcome; grep "^Log in" /run/varroa-welcome/console; }
            mv ~admin/.ssh ~admin/away
            trap 'mv ~admin/away ~admin/.ssh; chage --lastday -1 admin' EXIT
            boot; boot
            echo admin:mine | chpasswd; passwd -q --expire admin  # as cloud-init sets one
            boot
        """
        first, second, third = vm.ssh("sudo sh -e", stdin=script).stdout.splitlines()
        assert "one-time password" in first and "one-time password" in second and first != second
        assert third == "Log in here as admin."

    def test_the_sandboxed_server_clones_over_ssh_and_builds_in_docker(self, vm):
        vm.ssh("sudo docker import - localhost/tools:1", stdin=root_with([], {}))
        vm.ssh(
            "git init -q app; cd app; echo cloned >note; git add .; git -c user.name=a -c user.email=a@b commit -m a"
        )
        vm.ctl("secret", "set", "git", "--tenant", "payments", "--for", "checkout", f"--from-file=privateKey={vm.key}")
        vm.ctl("cloud", "create", "local", "--teams", "payments", "--docker-host", "unix:///run/docker.sock")
        source = ["--repo", "ssh://admin@10.0.2.15/home/admin/app", "--repo-credential", "git"]
        assert vm.build("--image", "localhost/tools:1", *source, "--", "cat", "note").endswith("cloned")

    def test_a_build_outlives_a_restart_of_the_agents_unit(self, vm):
        vm.ctl("runner", "register", "own", "--tenant", "payments", "--remote-fs", "/var/lib/varroa-builds")
        command = shlex.split(vm.ctl("runner", "command", "own"))
        settings = f"VARROA_DOOR=https://localhost:7420\nVARROA_AGENT_FLAGS=-caFingerprint {vm.fingerprint}\n"
        vm.ssh("sudo tee /etc/varroa/agent.env", stdin=settings)
        vm.ssh("sudo tee /etc/varroa/agent.token", stdin=command[command.index("-secret") + 1])
        vm.ssh("sudo systemctl enable --now varroa-agent")
        script = "id -un; until [ -e /tmp/go ]; do sleep 1; done; ! ls /var/lib/varroa && ! cat /etc/varroa/agent.token"
        run = vm.ctl("run", "--tenant", "payments", "--label", "payments-own", "--", "sh", "-c", script)
        wait_for(lambda: vm.ctl("logs", run) == "varroa-builds", "the build's start", PATIENCE)
        vm.ssh("sudo systemctl restart varroa-agent; touch /tmp/go")
        vm.ctl("logs", run, "-f")
        assert json.loads(vm.ctl("get", "run", run, "-o", "json"))["result"] == "SUCCESS"

    def test_data_and_keys_survive_a_kernel_update_and_a_reboot(self, vm):
        vm.ssh('sudo /etc/initramfs/post-update.d/syslinux "$(uname -r)" /boot/initrd.img-*')
        vm.ssh("sudo systemd-run --on-active=1 --timer-property=AccuracySec=1s systemctl reboot")
        vm.expect("reboot: ")
        assert vm.wait_for_welcome()[1] == vm.fingerprint
        assert "payments" in vm.ctl("get", "teams")
        vm.ssh("true")  # the same host key

    def test_the_installer(self, vm, lab):
        vm.ssh("cat >install.sh", stdin=(REPOSITORY / "deploy/install.sh").read_bytes())
        vm.ssh("cat >varroa.deb", stdin=Path(os.environ["VARROA_PACKAGE"]).read_bytes())

        def installer(words, **options):
            done = vm.ssh(f"sudo sh install.sh {words}", **options)
            return done.stdout + done.stderr

        install, server_pid = "install --package varroa.deb", "systemctl show -P MainPID varroa"
        before = vm.ssh(server_pid).stdout
        assert f"Admin token: {vm.token}" in installer(install)
        assert vm.ssh(server_pid).stdout == before
        assert "is active" in installer("status")
        assert "listening on" in installer("logs")
        installer("uninstall")
        assert "not installed" in installer("status", code=1)
        assert f"Admin token: {vm.token}" in installer(install)

        installer("uninstall --purge")
        vm.ssh("test ! -e /var/lib/varroa; test ! -e /etc/varroa; ! id varroa")
        vm.ssh("sudo mkdir /var/lib/varroa; sudo mount -t tmpfs -o size=1m none /var/lib/varroa")
        assert "1 MiB free" in installer(install, code=1)
        vm.ssh("sudo umount /var/lib/varroa; sudo systemd-run -u squatter systemd-socket-activate -l 7420 true")
        assert "port 7420 is in use" in installer(install, code=1)
        vm.ssh("sudo systemctl stop squatter; echo 'MemTotal: 204800 kB' >small; sudo mount --bind small /proc/meminfo")
        assert "200 MiB of memory" in installer(install, code=1)
        vm.ssh("sudo umount /proc/meminfo; sudo touch /usr/local/bin/varroa")
        assert "would hide" in installer(install, code=1)
        vm.ssh("sudo rm /usr/local/bin/varroa; test ! -e /usr/bin/varroa")

        said = installer(f"{install} --docker")
        assert vm.token not in said
        vm.ssh(said.splitlines()[said.splitlines().index("Sign in with:") + 1])
        vm.ssh("varroactl team create payments; id -nG varroa | grep -w docker")
        fingerprint, token = re.search(r"CA fingerprint: (\S+)\nAdmin token: (\S+)", said).groups()
        vm.ctl("login", vm.url, "--ca-fingerprint", fingerprint, stdin=token)
        vm.ctl("runner", "register", "host", "--tenant", "payments", "--remote-fs", lab.new_path("host"))
        lab.start(VARROA, *shlex.split(vm.ctl("runner", "command", "host"))[1:])
        assert vm.build("--", "echo", "afresh") == "afresh"
