"""A credential is read the same however it was saved, and works on any node."""
import base64
import json
import os

from harness.git import write_files
from harness.interpreter import Cell
from harness.pipelines import run, said
from harness.server import VARROA_AGENT, Server, build_secret

SAVINGS = {
    "marked": lambda text: ("\ufeff" + text + "\n\n").encode(),
    "windows": lambda text: (text.replace("\n", "\r\n") + "\r\n").encode(),
    "wide": lambda text: (text.replace("\n", "\r\n") + "\r\n").encode("utf-16"),
    "pasted": lambda text: ("\n " + text.replace("\n", " \n  ") + " \t").encode(),
}


def new_key(lab, passphrase=""):
    key = lab.new_path("key")
    lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-C", "deployer", "-f", key)
    return key.read_text()


def test_every_kind_is_clean_and_masked_but_a_file_is_kept(lab, server):
    server.add_inbound_runner("box")
    key = new_key(lab, "phra5e")
    kinds = {
        "T": {"secret": "t0ken-x"},
        "L": {"username": "bo", "password": "pa55 word"},
        "K": {"username": "git", "privateKey": key, "passphrase": "phra5e"},
        "F": {"file": "as it is"},
    }
    script = (
        'echo "> [$T] ${#T} [$L_USR] ${#L_PSW} [$K_USR] $(ssh-keygen -y -P "$K_PSW" -f "$K" | cut -d" " -f3)'
        ' $(wc -c <"$F")"; echo "> t0ken-x pa55 word"'
    )
    variables = "\n".join(f"{name} = credentials('{name.lower()}')" for name in kinds)
    pipeline = "pipeline { agent any; environment { %s }; stages { stage('a') { steps { sh '''%s''' } } } }"
    for how, save in SAVINGS.items():
        for name, values in kinds.items():
            if how in ("marked", "wide"):
                files = [f"--from-file={each}={lab.new_file(each, save(text))}" for each, text in values.items()]
                server.ctl("secret", "set", name.lower(), "--tenant", "payments", "--for", "build", *files)
            else:
                data = {each: base64.b64encode(save(text)).decode() for each, text in values.items()}
                server.apply({**build_secret(name.lower()), "data": data})
        wanted = [f"[****] 7 [bo] 9 [git] deployer {len(save('as it is'))}", "**** ****"]
        assert said(server.build(script, credentials={name: name.lower() for name in kinds})) == wanted, how
        assert said(run(server, pipeline % (variables, script)).stdout) == wanted, how
    empty = f"--from-file=secret={lab.new_file('empty', SAVINGS['wide'](''))}"
    assert (
        "is empty" in server.ctl("secret", "set", "t", "--tenant", "payments", "--for", "build", empty, code=1).stderr
    )


def test_the_programs_read_their_own_files_however_they_were_saved(lab):
    key, certificate = lab.new_path("key"), lab.new_path("certificate")
    lab.run(
        *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=varroa".split(),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
    )
    wide, pasted = SAVINGS["wide"](certificate.read_text()), SAVINGS["pasted"](key.read_text())
    server = Server(
        lab, "--tls-cert", lab.new_file("wide", wide), "--tls-key", lab.new_file("pasted", pasted), tls=True
    )
    server.ca_file = certificate
    server.wait_until_ready()
    for save in SAVINGS.values():
        trust = {"VARROACTL_CA_FILE": str(lab.new_file("ca", save(certificate.read_text())))}
        server.ctl("get", "teams", token=f"\ufeff{server.admin_token}\r\n", env=trust)
        server.ctl("login", server.url, "--token-file", lab.new_file("token", save(server.admin_token)), env=trust)


def test_helpers_work_where_no_file_may_be_executed(lab, server):
    root = lab.new_directory("noexec")
    server.register("box", root=root)
    mount = 'mount -t tmpfs -o noexec none "$0" && exec "$@"'
    unshare = ["unshare", "-mr" if os.getuid() else "-m", "sh", "-c", mount, root]
    tools = write_files(lab.new_directory("tools"), {"mvn": '#!/bin/sh\necho "> $MAVEN_ARGS $*"\n'})
    (tools / "mvn").chmod(0o755)
    lab.start(*server.launch_command("box", (*unshare, *VARROA_AGENT)), env={"PATH": f"{tools}:{os.environ['PATH']}"})
    server.apply(
        build_secret("deploy", username="git", privateKey=new_key(lab, "phra5e"), passphrase="phra5e"),
        build_secret("wrong", username="git", privateKey=new_key(lab, "phra5e"), passphrase="other"),
        build_secret("forge", username="builder", password="pa55 'word$"),
    )
    text = """
        node {
            withCredentials([gitUsernamePassword(credentialsId: 'forge')]) {
                sh 'echo "> $(echo url=https://git.example.com | git credential fill | tail -2 | tr "\\\\n" " ")"'
                sh 'echo "> $(echo url=https://ana@git.example.com | git credential fill | grep username)"'
            }
            sshagent(['deploy']) { sh 'echo "> $(ssh-add -l | cut -d" " -f3)"' }
            try { sshagent(['wrong']) { } } catch (e) { echo '> refused' }
            withMaven(mavenSettingsFilePath: '/s.xml', publisherStrategy: 'EXPLICIT') { sh 'mvn a; $MVN_CMD b' }
        }
    """
    *logins, plain, by_variable = said(run(server, text).stdout)
    assert logins == ["username=builder password=**** ", "username=ana", "deployer", "refused"]
    assert (plain.split()[-3:], by_variable.split()[-3:]) == (
        ["--settings", "/s.xml", "a"],
        ["--settings", "/s.xml", "b"],
    )


def test_a_kubeconfig_verifies_its_server_unless_told_otherwise(tmp_path):
    def skips_verifying(more):
        step = f"withKubeConfig(credentialsId: 't', serverUrl: 'https://k.test'{more})"
        cell = Cell(tmp_path, credentials={"t": {"secret": "t0ken"}})
        cell.run(f"node {{ {step} {{ echo '> ' + readFile(env.KUBECONFIG) }} }}")
        return json.loads(cell.said[0])["clusters"][0]["cluster"]["insecure-skip-tls-verify"]

    assert not skips_verifying("")
    assert skips_verifying(", insecureSkipTlsVerify: true")
