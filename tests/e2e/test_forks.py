"""What a pull request from a fork may have, once it is approved."""
import json
import textwrap

import pytest

from harness.engines import TOOLS
from harness.forges import GitHub
from harness.pipelines import said
from harness.server import build_secret, manifest

ATTEMPT = """
def attempt(name, body) {
    try { body(); echo "> $name yes" }
    catch (e) { echo "> $name ${e.message.contains('from a fork') ? 'no' : e.message}" }
}
"""


@pytest.fixture
def forge(lab, server):
    return GitHub(lab, server, {"Jenkinsfile": "echo 'trusted'", "policy": "of main"})


def propose(server, forge, text, number=1, fork=True, prepare=lambda: None):
    """Gives the finished run of a pull request with this Jenkinsfile, and its log."""
    app = forge.repository
    app.git("checkout", "-q", "--detach", "main")
    prepare()
    commit = app.commit({"Jenkinsfile": ATTEMPT + textwrap.dedent(text), "policy": "of the change"})
    app.git("update-ref", f"refs/pull/{number}/head", commit)
    app.git("checkout", "-qf", "main")
    run = forge.start(*forge.change(number, commit, "open", fork=fork))
    if fork:
        server.ctl("approve", run)
    return server.finish(run), server.log(run).decode()


def grant(server, **forks):
    server.ctl("patch", "pipeline", "app", "--tenant", "payments", "-p", json.dumps({"spec": {"forks": forks}}))


def test_a_fork_gets_only_the_credentials_and_jobs_that_are_named(server, forge):
    server.add_inbound_runner("box")
    server.apply(
        build_secret("prod", secret="live-token"),
        build_secret("tests", secret="test-token"),
        build_secret("login", username="u", password="pass-word"),
        *(manifest("Pipeline", name, "team-payments", spec={"script": "echo 'x'"}) for name in ("deploy", "lint")),
    )
    forge.create_pipeline("--fork-credentials", "tests", "--fork-jobs", "lint")
    library = forge.host.add("library", {"vars/a.groovy": ""})
    text = f"""
        def bind(id) {{ withCredentials([string(credentialsId: id, variable: 'T')]) {{ sh 'test -n "$T"' }} }}
        node {{
            attempt('granted') {{ bind('tests') }}
            attempt('binding') {{ bind('PROD') }}
            attempt('checkout') {{ git url: '{library.url}', branch: 'main', credentialsId: 'forge' }}
            attempt('public') {{ git url: '{library.url}', branch: 'main' }}
        }}
        attempt('library') {{
            library identifier: 'a@main',
                    retriever: modernSCM([$class: 'GitSCMSource', remote: '{library.url}', credentialsId: 'forge'])
        }}
        attempt('lint') {{ build 'lint' }}
        attempt('build') {{ build job: 'deploy', wait: false }}
    """

    def refused(**options):
        lines = said(propose(server, forge, text, **options)[1])
        assert len(lines) == 7 and all(line.endswith((" yes", " no")) for line in lines), lines
        return [line.split()[0] for line in lines if line.endswith(" no")]

    assert refused() == ["binding", "checkout", "library", "build"]
    assert refused(number=2, fork=False) == []
    grant(server, credentials=["forge", "prod"], jobs=None)
    assert refused(number=3) == ["granted", "lint", "build"]

    agent = f"agent {{ docker {{ image 'a/b'; registryUrl '{forge.host.url}'; registryCredentialsId 'login' }} }}"
    run, _ = propose(server, forge, f"pipeline {{ {agent}\nstages {{ stage('s') {{ steps {{ echo 'x' }} }} }} }}", 4)
    assert 'a fork may not use the Secret "login"' in run["reason"]


def test_a_fork_has_its_own_workspaces_and_properties_and_trusts_its_target(server, forge):
    server.add_inbound_runner("box")
    text = """
        properties([parameters([string(name: '%s')])])
        node { ws('shared') { sh 'echo "> ws $(ls)"; touch left' } }
        pipeline { agent { node { label ''; customWorkspace 'custom' } }
            options { skipDefaultCheckout() }
            stages { stage('s') { steps {
                sh 'echo "> custom $(ls)"; touch left'
                script { parallel a: { readTrusted 'policy' }, b: { readTrusted 'Jenkinsfile' } }
                echo "> ${readTrusted 'policy'}"
            } } }
        }
    """
    forge.repository.commit({"Jenkinsfile": text % "OURS"})
    forge.create_pipeline()
    server.ctl("run", "payments/app", "--follow")
    assert [line.strip() for line in said(propose(server, forge, text % "THEIRS")[1])] == ["ws", "custom", "of main"]
    assert "THEIRS" not in server.ctl("get", "pipeline", "app", "--tenant", "payments", "-o", "json").stdout
    assert said(propose(server, forge, text % "OURS", 2, fork=False)[1]) == ["ws left", "custom left", "of the change"]


def test_a_forks_submodules_get_no_login(server, forge):
    private = forge.host.add("private", {"key": "theirs to keep"})
    library = forge.host.add("library", {"vars/a.groovy": ""})
    library.git("checkout", "--detach")
    library.git("update-ref", "refs/pull/1/head", library.add_submodule("resources", private.url, private.head))
    library.git("checkout", "-f", "main")
    forge.host.logins = [f"x-access-token:{forge.TOKEN}"]
    forge.create_pipeline("--repo-credential", "forge")
    server.ctl("library", "create", "payments/common", "--repo", library.url, "--repo-credential", "forge")

    text = """
        attempt('change') { library 'common@refs/pull/1/head'; libraryResource 'key' }
        attempt('main') { library 'common' }
    """
    assert said(propose(server, forge, text)[1]) == ["change no", "main yes"]

    def add_submodule():
        forge.repository.add_submodule("private", private.url, private.head)

    server.add_inbound_runner("box")
    run, _ = propose(server, forge, "node { checkout scm }", 2, prepare=add_submodule)
    assert run["result"] == "FAILURE" and "spec.forks.credentials" in run["reason"]
    assert not any(login for path, login in forge.host.requests if path.startswith("/private"))
    grant(server, credentials=["forge"])
    assert propose(server, forge, "node { checkout scm }", 3, prepare=add_submodule)[0]["result"] == "SUCCESS"


def test_each_fork_has_a_store_and_claims_of_its_own_on_an_engine(server, forge, docker):
    allowances = [{"teams": ["payments"], "hostPaths": ["/tmp"]}]
    settings = {"host": docker.host, "helperImage": TOOLS, "allowances": allowances}
    server.apply(manifest("Cloud", "laptop", spec={"teams": ["payments"], "docker": settings}))
    forge.create_pipeline()
    text = """
        podTemplate(volumes: [persistentVolumeClaim(claimName: 'kept', mountPath: '/kept')]) { node(POD_LABEL) {
            sh 'touch /kept/$CHANGE_ID /varroa-store/jobs/$CHANGE_ID; echo ">" /kept/* /varroa-store/jobs/[0-9]'
        } }
    """
    volume = "hostPathVolume(hostPath: '/tmp', mountPath: '/a')"
    host = f"attempt('host') {{ podTemplate(volumes: [{volume}]) {{ node(POD_LABEL) {{ }} }} }}"
    assert said(propose(server, forge, text, 1, fork=False)[1]) == ["/kept/1 /varroa-store/jobs/1"]
    assert said(propose(server, forge, text, 2)[1]) == ["/kept/2 /varroa-store/jobs/2"]
    assert said(propose(server, forge, text + host, 3)[1]) == ["/kept/3 /varroa-store/jobs/3", "host no"]
    assert said(propose(server, forge, text, 4, fork=False)[1])[0].startswith("/kept/1 /kept/4 ")


def test_a_forks_pod_has_none_of_the_teams_allowances(server, forge, pods):
    allowance = {"teams": ["payments"], "privileged": True, "secrets": ["prod"], "serviceAccounts": ["releases"]}
    pods.serve(server, allowances=[allowance])
    forge.create_pipeline()
    container = {"name": "tool", "image": TOOLS, "command": ["sleep", "99"]}
    specs = {
        "secret": {"containers": [{**container, "envFrom": [{"secretRef": {"name": "prod", "optional": True}}]}]},
        "privileged": {"containers": [{**container, "securityContext": {"privileged": True}}]},
        "account": {"serviceAccountName": "releases"},
    }
    text = "".join(
        f"attempt('{name}') {{ podTemplate(yaml: '{json.dumps({'spec': spec})}') {{ node(POD_LABEL) {{ }} }} }}\n"
        for name, spec in specs.items()
    )
    assert said(propose(server, forge, text)[1]) == [f"{name} no" for name in specs]
