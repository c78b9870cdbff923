"""Steps that reach other systems from a node, against a stand-in for the cell. OpenSSH and curl are real."""
import http.server
import json
import os
import threading
from pathlib import Path

import pytest

from harness.git import write_files
from harness.interpreter import Cell
from harness.peers import Sshd, new_key

# Each records its arguments, with the content of any private file, and refuses options that the real one lacks.
RECORDER = """#!/usr/bin/python3 -I
import json, os, sys
KNOWN = set(%r.split())
words = sys.argv[1:]
assert all(word.partition("=")[0] in KNOWN for word in words if word.startswith("--")), words
def shown(word):
    flag, _, path = word.rpartition("=")
    return flag + "<" + open(path.lstrip("@")).read() + ">" if "/private-" in path else word.replace(os.getcwd(), ".")
print(json.dumps([os.environ.get("AWS_ACCESS_KEY_ID"), *map(shown, words)]), file=open(os.environ["CALLS"], "a"))
keys = {"AccessKeyId": "ROLE", "SecretAccessKey": "r0le-key", "SessionToken": "r0le-token"}
print(json.dumps({"Account": "42", "Credentials": keys}))
"""
AWS = "--output --role-arn --role-session-name --duration-seconds --no-progress --recursive"
AWS += " --acl --exclude --include --metadata"
ANSIBLE = "--inventory --limit --become --become-user --user --private-key --extra-vars --vault-password-file --diff"


def recording_cell(tmp_path, **credentials):
    programs = write_files(tmp_path / "bin", {"aws": RECORDER % AWS, "ansible-playbook": RECORDER % ANSIBLE})
    for program in programs.iterdir():
        program.chmod(0o700)
    variables = {"PATH": f"{programs}:{os.environ['PATH']}", "CALLS": str(tmp_path / "calls")}
    cell = Cell(tmp_path, nodes={"box": variables}, credentials=credentials)
    cell.calls = lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]
    return cell


def test_a_role_is_assumed_and_files_go_to_and_from_s3(tmp_path):
    cell = recording_cell(tmp_path, keys={"username": "USER", "password": "us3r-key"}).run(
        """withAWS(credentials: 'keys', role: 'deploy') { node {
          sh 'mkdir -p out/d; touch out/a.js "out/d/[b].js" out/c.txt; echo "> $AWS_SESSION_TOKEN"'
          echo '> ' + s3Upload(bucket: 'b', path: 'site/', file: 'out', acl: 'PublicRead', metadatas: ['k:v:w'])
          s3Upload bucket: 'b', includePathPattern: '**/*.js', workingDir: 'out'
          s3Upload bucket: 'b', file: 'a.js', workingDir: 'out'
          s3Download bucket: 'b', path: 'site/', file: 'in'
          s3Delete bucket: 'b', path: 'one'
          s3Download bucket: 'b', path: 'one', file: 'out/c.txt'
        } }"""
    )
    assert cell.said == ["****", "s3://b/site/"] and "give force: true" in cell.reason
    assert [" ".join(call) for call in cell.calls()] == [
        "USER sts get-caller-identity --output=json",
        "USER sts assume-role --output=json --role-arn=arn:aws:iam::42:role/deploy --role-session-name=Jenkins-app-1"
        " --duration-seconds=3600",
        'ROLE s3 cp --no-progress ./out s3://b/site/ --acl=public-read --metadata={"k":"v:w"} --recursive',
        "ROLE s3 cp --no-progress ./out s3://b/ --recursive --exclude=* --include=a.js --include=d/[[]b].js",
        "ROLE s3 cp --no-progress ./out/a.js s3://b/",
        "ROLE s3 cp --no-progress s3://b/site/ ./in/site --recursive",
        "ROLE s3 rm s3://b/one",
    ]


def test_a_playbooks_secrets_are_in_files_that_go(tmp_path):
    cell = recording_cell(tmp_path, key={"username": "bo", "privateKey": "k3y"}, vault={"secret": "v4ult"}).run(
        """node { ansiblePlaybook playbook: 'my site.yml', inventory: 'hosts', limit: '$JOB_NAME', become: true,
          credentialsId: 'key', vaultCredentialsId: 'vault', extras: '--diff',
          extraVars: [plain: 'a; $(b)', token: [value: 'h1dden', hidden: true]]; echo '> h1dden' }"""
    )
    assert cell.calls()[0][1:] == [
        *("--inventory=hosts", "--limit=app", "--become", "--user=bo", "--private-key<k3y>"),
        *("--vault-password-file<v4ult>", '--extra-vars<{"plain": "a; $(b)", "token": "h1dden"}>', "--diff"),
        "my site.yml",
    ]
    assert cell.said == ["****"] and not list(tmp_path.rglob("private-*"))


def test_commands_and_files_go_over_ssh(lab, tmp_path):
    sshd, far = Sshd(lab, "Subsystem sftp internal-sftp"), lab.new_directory("far")
    key = Path(sshd.authorize(new_key(lab, passphrase="unl0ck me"))).read_text()
    address = f"{sshd.user}@127.0.0.1:{sshd.port}{far}"
    login = {"username": address, "privateKey": Path(sshd.client_key).read_text()}
    # ssh finds known_hosts by the password file, so the test's own is named in front of it.
    wrapper = '#!/bin/sh\nexec /usr/bin/${0##*/} -o UserKnownHostsFile=%s "$@"\n' % (tmp_path / "known")
    programs = write_files(tmp_path / "bin", {"ssh": wrapper, "sftp": wrapper})
    for program in programs.iterdir():
        program.chmod(0o700)
    cell = Cell(tmp_path, nodes={"box": {"PATH": f"{programs}:/usr/bin:/bin"}}, credentials={"web": login}).run(
        r"""node {
          def remote = [name: 'far', host: '127.0.0.1', port: env.PORT, user: env.LOGIN, identity: env.KEY,
                        passphrase: 'unl0ck me']
          try { sshCommand remote: remote, command: 'true' } catch (e) { echo '> an unknown host is refused' }
          remote.allowAnyHosts = true
          echo '> ' + sshCommand(remote: remote, command: '''echo "it's 100%" \\\\ # a\necho `echo b`''').tokenize('\n')
          echo '> ' + sshCommand(remote: remote, command: 'echo 5% && exit 3', failOnError: false)
          sh 'mkdir -p out/sub; echo one > "out/sub/a \\"*.txt"; echo two > out/b.txt; echo "echo \\$0" > s.sh'
          echo '> ' + sshScript(remote: remote, script: 's.sh')
          sshPut remote: remote, from: 'out', into: env.FAR
          sshGet remote: remote, from: "${env.FAR}/out/b.txt", into: 'back.txt'
          sshRemove remote: remote, path: "${env.FAR}/out/sub"
          sh 'echo "> $(cat back.txt)"'
          sshPublisher publishers: [sshPublisherDesc(configName: 'web', transfers: [
            sshTransfer(sourceFiles: 'out/**', removePrefix: 'out/', remoteDirectory: 'v$BUILD_NUMBER/x',
                        execCommand: 'echo "> ran"'),
            sshTransfer(execCommand: 'sleep 5', execTimeout: 1)])]
        }""",
        environment={"PORT": str(sshd.port), "LOGIN": sshd.user, "KEY": key, "FAR": str(far)},
    )
    assert cell.said == ["an unknown host is refused", "[it's 100% \\, b]", "5%", "/bin/sh", "two", "ran"], cell.log
    assert cell.result == "UNSTABLE" and "passed its time limit" in cell.log
    files = sorted(str(path.relative_to(far)) for path in far.rglob("*") if path.is_file())
    assert files == ["out/b.txt", "v1/x/b.txt", 'v1/x/sub/a "*.txt']


@pytest.fixture
def site():
    answers = {
        ("/v1/auth/approle/login", None): {"auth": {"client_token": "s.t0ken"}},
        ("/v1/kv/data/app", "s.t0ken"): {"data": {"data": {"password": "pa55word", "port": 5432}}},
        ("/v1/old/app", "s.t0ken"): {"data": {"key": "0ld-key"}},
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard[self.path] = self.rfile.read(int(self.headers["Content-Length"] or 0))
            answer = answers.get((self.path, self.headers["X-Vault-Token"]))
            self.send_response(404 if self.path.startswith(("/v1", "/gone")) and not answer else 200)
            self.end_headers()
            self.wfile.write(json.dumps(answer or {"errors": []}).encode() if "/v1" in self.path else b"OK - done")

        do_POST = do_PUT = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_vault_gives_masked_variables(tmp_path, site):
    cell = Cell(tmp_path, credentials={"role": {"username": "role-id", "password": "secret-id"}}).run(
        """def configuration = [vaultUrl: env.URL, vaultCredentialId: 'role']
        withVault(configuration: configuration, vaultSecrets: [
            [path: 'kv/app', secretValues: [[envVar: 'P', vaultKey: 'password'], [vaultKey: 'port']]],
            [path: 'old/app', engineVersion: 1, secretValues: [[envVar: 'K', vaultKey: 'key']]]]) {
          echo "> $P ${P.size()} ${port.size()} ${K.size()}"
        }
        withVault(configuration: configuration, vaultSecrets: [[path: 'kv/none', secretValues: []]]) { }""",
        environment={"URL": site.url},
    )
    assert cell.said == ["**** 8 4 7"] and "not found for 'kv/none'" in cell.reason
    assert json.loads(site.heard["/v1/auth/approle/login"]) == {"role_id": "role-id", "secret_id": "secret-id"}


def test_chat_messages_and_wars_are_delivered(tmp_path, site):
    credentials = {"mattermost": {"secret": f"{site.url}/mm"}, "tomcat": {"username": "u", "password": "t0mcat"}}
    cell = Cell(tmp_path, credentials=credentials).run(
        """node {
          discordSend webhookURL: "$SITE/discord", title: 'T', description: 'a "b"', result: 'FAILURE', footer: 'f'
          office365ConnectorSend webhookUrl: "$SITE/teams", message: 'm', status: 'Done'
          office365ConnectorSend webhookUrl: "$SITE/cards", message: 'm', adaptiveCards: true
          mattermostSend message: 'm', channel: '#a', color: 'good'
          googlechatnotification url: "$SITE/chat", message: '$JOB_NAME $BUILD_STATUS'
          googlechatnotification url: "$SITE/unsent", message: 'm', notifyFailure: true
          discordSend webhookURL: "$SITE/gone", description: 'only logged'
          writeFile file: 'target/shop.war', text: 'PK'
          deploy war: '**/*.war', adapters: [tomcat9(url: env.SITE, credentialsId: 'tomcat', path: '')]
          mattermostSend message: 'm', endpoint: "$SITE/gone", failOnError: true
        }""",
        environment={"SITE": site.url},
    )
    assert "mattermostSend failed: status 404" in cell.reason and "ERROR: discordSend failed" in cell.log
    assert site.heard.pop("/manager/text/deploy?update=true&path=/shop") == b"PK"
    heard = {path: json.loads(body) for path, body in site.heard.items()}
    assert heard["/discord"]["embeds"] == [
        {"title": "T", "description": 'a "b"', "color": 0xAC2B37, "footer": {"text": "f"}}
    ]
    assert heard["/teams"]["sections"][0]["facts"] == [{"name": "Status", "value": "Done"}]
    assert heard["/cards"]["attachments"][0]["content"]["body"][1]["text"] == "m"
    assert (heard["/mm"]["channel"], heard["/mm"]["attachments"][0]["color"]) == ("#a", "good")
    assert heard["/chat"] == {"text": "app SUCCESS"} and "/unsent" not in heard


def test_small_steps(tmp_path):
    xvfb = '#!/bin/sh\n[ "$*" = "-displayfd 3 -nolisten tcp -screen 0 1280x1024x24" ] && echo 7 >&3 && exec sleep 9\n'
    programs = write_files(tmp_path / "bin", {"Xvfb": xvfb})
    (programs / "Xvfb").chmod(0o700)
    nodes = {"box": {"PATH": f"{programs}:/usr/bin:/bin"}}
    cell = Cell(tmp_path, nodes=nodes, credentials={"settings": {"file": "eA=="}}).run(
        r"""node {
          def records = [['a', 'b,"c"'], ['', 'two\nlines']]
          writeCSV file: 'a.csv', records: records
          echo "> ${readCSV(file: 'a.csv') == records} ${readCSV(text: '\uFEFFa,\r\n\r\n"b" ,c')}"
          xvnc { echo "> $DISPLAY" }
          touch 'conf/empty'
          configFileProvider([configFile(fileId: 'settings', targetLocation: 'conf')]) { sh 'echo ">" conf/*' }
          withNPM(npmrcConfig: 'settings') { sh 'echo "> $(cat "$NPM_CONFIG_USERCONFIG")"' }
          readCSV text: 'a\n"b'
        }"""
    )
    assert cell.said == ["true [[a, ], [b, c]]", ":7", "conf/empty conf/settings", "x"], cell.log
    assert "record 2 of the CSV" in cell.reason


def test_words_that_are_no_expression_are_one_label(tmp_path):
    cell = Cell(tmp_path, on_node=lambda request: Cell.on_node(cell, {**request, "label": "box"}))
    assert cell.run("node('Build Box') { }").sent("node")[0]["label"] == '"Build Box"'
