"""Steps that are built on a node's commands, on real runners."""
from pathlib import Path

from harness.lab import wait_for
from harness.pipelines import run, said
from harness.server import build_secret


def test_helpers_that_steps_start_serve_their_block_and_then_go(lab, server, box):
    key = lab.new_path("key")
    lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "phra5e", "-C", "deployer", "-f", key)
    server.apply(build_secret("deploy", username="git", privateKey=key.read_text(), passphrase="phra5e"))
    server.apply(build_secret("forge", username="builder", password="pa55 word"))
    text = """
        node {
            sshagent(['deploy']) {
                sh 'true'
                sh 'echo "> $(ssh-add -l | cut -d" " -f3)"; echo "> $SSH_AUTH_SOCK"'
            }
            withCredentials([gitUsernamePassword(credentialsId: 'forge')]) {
                sh 'echo "> $(echo url=https://git.example.com | git credential fill | tail -1)"'
            }
            for (i in 1..2) ws('shared') { sh 'echo x >>count; echo "> $(wc -l <count)"' }
            sh 'echo "> $(find "$WORKSPACE_TMP" -name "secret-*" -o -name "askpass-*" | wc -l)"'
        }
    """
    name, socket, *rest = said(run(server, text).stdout)
    assert [name, *rest] == ["deployer", "password=****", "1", "2", "0"]
    wait_for(lambda: not Path(socket).exists(), "ssh-agent's end")
