"""What a developer may do around a protected Pipeline, and what only its protected refs get."""
import json
import textwrap
from pathlib import Path

from harness.engines import TOOLS
from harness.forges import GitHub
from harness.lab import wait_for
from harness.pipelines import await_input, said
from harness.server import build_secret, manifest
from harness.users import add_user

PIPELINES = "/apis/varroa.dev/v1alpha1/namespaces/team-payments/pipelines"
LIBRARIES = PIPELINES.replace("pipelines", "libraries")
PROTECTED = 'the Secret "prod" is protected'
BIND = "withCredentials([string(credentialsId: 'prod', variable: 'T')]) { sh 'echo \"> bound ${#T}\"' }"
KEEP = """
    cache(defaultBranch: 'main', caches: [arbitraryFileCache(path: 'deps')]) {
        sh 'mkdir -p deps; echo ">" cache $(ls deps); touch deps/%(by)s'
    }
    sh 'echo ">" workspace $(ls | grep ^left); touch left-%(by)s; echo $PWD >%(notes)s/%(by)s'
    ws('shared') { sh 'echo ">" custom $(ls); touch %(by)s' }
    try { unstash 'kept'; echo '> stash' } catch (e) { }
    stash name: 'kept', includes: 'left-*'
"""
DEPLOY = """
    properties([parameters([choice(name: 'TO', choices: ['staging', 'live']), string(name: 'LIBRARY'),
                            string(name: 'NOTE')])])
    library "common${params.LIBRARY}"
    hello()
    node { checkout scm; %s; %s }
"""


def set_secret(server, *flags, name="prod", **options):
    words = ("--tenant", "payments", "--for", "build", "--from-literal", "secret=live-token")
    return server.ctl("secret", "set", name, *words, *flags, **options)


def add_script(server, name, script, token=None, **spec):
    server.apply(manifest("Pipeline", name, "team-payments", spec={"script": script, **spec}), token=token)


class Member:
    def __init__(self, server, role, name):
        self.server = server
        self.token = server.token(role, tenant="payments", name=name)

    def api(self, method, path, body=None, status=200):
        return self.server.api(method, path, body, token=self.token, status=status)

    def start(self, **request):
        return self.api("POST", "/api/v1/runs", request, 201)["id"]

    def run(self, **request):
        return outcome(self.server, self.start(**request))

    def refusal(self, path="/api/v1/runs", method="POST", status=403, **body):
        return self.api(method, path, body, status)["message"]


def outcome(server, run):
    finished = server.finish(run)
    finished["said"] = said(server.log(run))
    return finished


def assert_denied(run, reason=PROTECTED):
    assert run["result"] != "SUCCESS" and reason in run["reason"], run
    assert not any(line.startswith("bound") for line in run["said"])


def test_only_the_protected_branch_binds_the_credential(lab, server):
    server.add_inbound_runner("box")
    notes = lab.new_directory("notes")
    theirs, ours = (KEEP % {"by": by, "notes": notes} for by in ("theirs", "ours"))
    hostile = {"Jenkinsfile": f"node {{ checkout scm; {theirs}; {BIND} }}"}
    forge = GitHub(lab, server, hostile)
    app, common = forge.repository, forge.host.add("common", {"vars/hello.groovy": "def call() { echo '> main' }"})
    common.git("checkout", "-qb", "topic")
    common.commit({"vars/hello.groovy": f"def call() {{ node {{ {BIND} }} }}"})
    common.git("tag", "main")
    common.git("checkout", "-q", "main")
    dev, admin = Member(server, "developer", "dev"), Member(server, "admin", "boss")
    set_secret(server, "--protected", "--only", "app,inline", token=admin.token)

    # The same job, before it is protected, leaves all that it can.
    forge.create_pipeline()
    early = dev.run(pipeline="app")
    assert_denied(early)
    app.git("branch", "topic")
    app.git("tag", "refs/heads/release/1")
    app.git("update-ref", "refs/pull/1/head", app.head)
    proposed = app.head
    app.commit({"Jenkinsfile": DEPLOY % (ours, BIND)})
    app.git("tag", "main", proposed)
    spec = {"protected": True, "protectedRefs": ["main", "release/*"], "openParameters": ["LIBRARY"]}
    assert "only a team admin may protect" in dev.refusal(f"{PIPELINES}/app", "PATCH", spec=spec)
    admin.api("PATCH", f"{PIPELINES}/app", {"spec": spec})

    # Libraries.
    server.ctl("library", "create", "payments/common", "--repo", f"{common.url}#main", token=dev.token)
    assert_denied(dev.run(pipeline="app"), "any developer may change it")
    admin.api("PATCH", f"{LIBRARIES}/common", {"spec": {"protected": True}})
    server.ctl("library", "create", "payments/extra", "--repo", f"{common.url}#topic", "--implicit", token=dev.token)
    for version in "topic", "refs/tags/main", common.git("rev-parse", "topic").strip():
        assert_denied(dev.run(pipeline="app", params={"LIBRARY": f"@{version}"}), "cannot load the version")
    retriever = f"modernSCM([$class: 'GitSCMSource', remote: '{common.url}'])"
    add_script(server, "inline", f"library identifier: 'a@topic', retriever: {retriever}; hello()", protected=True)
    assert_denied(dev.run(pipeline="inline"), "with a retriever")

    # Its own build binds it, whoever starts that, and finds nothing of the other run's.
    good = dev.run(pipeline="app", params={"TO": "live"})
    assert good["said"] == ["main", "cache", "workspace", "custom", "bound 10"] and good["protected"]
    assert [library["name"] for library in good["libraries"]] == ["common"]
    assert "Protected:" in server.ctl("describe", "run", good["id"]).stdout
    wait_for(lambda: not Path((notes / "ours").read_text().strip()).exists(), "its workspace to go")
    again = outcome(server, dev.api("POST", f"/api/v1/runs/{good['id']}/retry", status=201)["id"])
    assert again["said"] == ["main", "cache ours", "workspace", "custom", "bound 10"]
    root = Path((notes / "theirs").read_text().strip()).parents[1]
    assert len(list(root.glob("_store.git.*"))) == 1 and not list(root.rglob("ours"))

    # Commands and scripts, and the logins of repositories and images.
    command = {"command": ["true"], "status": 422}
    assert PROTECTED in dev.refusal(**command, credentials={"T": "prod"})
    assert PROTECTED in admin.refusal(**command, credentials={"T": "prod"})
    assert PROTECTED in dev.refusal(**command, repositories=[{"url": app.url}], repoCredential="prod")
    assert PROTECTED in dev.refusal(**command, image="a/b", imageCredential="prod")
    assert PROTECTED in dev.refusal(**command, services=[{"name": "s", "image": "a/b", "credentials": {"T": "prod"}}])
    dev.refusal(script="echo 'x'", protected=True, status=422)
    for step in (
        f"node {{ {BIND} }}",
        f"node {{ git url: '{app.url}', credentialsId: 'prod' }}",
        "library identifier: 'a@main', retriever: " + retriever.replace("])", ", credentialsId: 'prod'])"),
    ):
        assert_denied(dev.run(script=step, job="app"))
    add_script(server, "other", f"node {{ {BIND} }}", protected=True)
    assert_denied(dev.run(pipeline="other"), "not for the Pipeline other")

    # Other refs, which also read nothing that the protected one has kept.
    topic = dev.run(pipeline="app", ref="topic")
    assert_denied(topic)
    assert topic["said"] == ["cache theirs", "workspace", "custom theirs"]
    assert_denied(outcome(server, forge.start(*forge.change(1, proposed, "open"))))
    assert_denied(outcome(server, forge.start(*forge.push("refs/tags/main"))))
    assert_denied(dev.run(pipeline="app", ref="refs/heads/release/1"), "has no branch, tag or ref")
    assert "no branch or tag" in dev.refusal(pipeline="app", ref=proposed, status=422)
    assert "is not for a Pipeline" in dev.refusal(
        pipeline="app", repositories=[{"url": app.url, "refspecs": ["topic:refs/heads/main"]}], status=422
    )

    # Text that could reach a shell.
    assert "variables" in dev.refusal(pipeline="app", env={"BASH_ENV": "$(id)"})
    assert "free text" in dev.refusal(pipeline="app", params={"NOTE": "$(id)"})
    for name in "NOTE", "BASH_ENV":
        step = f"build job: 'app', parameters: [string(name: '{name}', value: 'x')]"
        assert_denied(dev.run(script=step), "spec.openParameters")
    noted = admin.run(pipeline="app", params={"NOTE": "any text"})
    assert noted["result"] == "SUCCESS"

    # Retries.
    assert "was not protected" in admin.refusal(f"/api/v1/runs/{early['id']}/retry")
    assert "free text" in dev.refusal(f"/api/v1/runs/{noted['id']}/retry")
    app.commit({"mended": ""})
    assert outcome(server, forge.start(*forge.push("refs/heads/main")))["said"][-1] == "bound 10"
    assert "has moved on" in dev.refusal(f"/api/v1/runs/{good['id']}/retry")

    # The objects.
    for path, change in (
        (f"{PIPELINES}/app", {"protected": None, "protectedRefs": None, "openParameters": None}),
        (f"{PIPELINES}/app", {"source": {"ref": "topic"}}),
        (f"{PIPELINES}/inline", {"script": "echo 'mine'"}),
        (f"{LIBRARIES}/common", {"ref": "topic"}),
    ):
        assert "only a team admin may change" in dev.refusal(path, "PATCH", spec=change)
        assert "only a team admin may change" in dev.refusal(path, "DELETE")
    mine = manifest("Pipeline", "inline", "team-payments", spec={"script": f"node {{ {BIND} }}"})
    assert "only a team admin may change" in dev.refusal("/api/v1/apply", items=[mine])
    admin.api("DELETE", f"{PIPELINES}/inline")
    server.apply(mine, token=dev.token)
    assert_denied(dev.run(pipeline="inline"))

    # The Secret itself. A new value keeps its protection.
    secret = "/api/v1/namespaces/team-payments/secrets/prod"
    dev.api("GET", secret, status=403)
    set_secret(server, "--unprotected", token=dev.token, code=1)
    set_secret(server)
    metadata = admin.api("GET", secret)["metadata"]
    assert metadata["annotations"] == {"varroa.dev/only-pipelines": "app,inline"}
    assert PROTECTED in dev.refusal(**command, credentials={"T": "prod"})
    assert "must be" in admin.refusal(secret, "PATCH", 422, metadata={"labels": {"varroa.dev/protected": "yes"}})
    set_secret(server, "--unprotected")
    assert dev.run(pipeline="inline")["said"] == ["bound 10"]


def test_only_the_repository_says_what_a_protected_ref_has(lab, server):
    """One webhook secret serves all of a team's repositories, so a developer may well know it."""
    forge = GitHub(lab, server, {"Jenkinsfile": "echo '> reviewed'"})
    app, dev = forge.repository, Member(server, "developer", "dev")
    app.git("checkout", "-qb", "topic")
    app.commit({"Jenkinsfile": "echo '> unreviewed'"})
    app.git("checkout", "-q", "main")
    forge.create_pipeline("--protected")

    def built(ref, **repository):
        event, payload = forge.push("refs/heads/topic")
        payload["repository"] |= repository
        outcomes = forge.deliver(event, payload | {"ref": ref, "nonce": len(repository)})["outcomes"]
        (run,) = (outcome(server, each["run"]) for each in outcomes if each["pipeline"] == "app")
        return run["said"], run.get("protected", False)

    assert built("refs/heads/main") == (["reviewed"], True)
    assert built("refs/heads/topic", default_branch="topic") == (["unreviewed"], False)

    # Nor does the listing of a developer's own repository count.
    own = forge.host.add("own", {"Jenkinsfile": ""})
    own.git("fetch", "-q", "--update-head-ok", str(app.path), "+topic:main")
    server.ctl("pipeline", "create", "payments/a", "--repo", own.url, token=dev.token)
    app.commit({"more": ""})
    assert built("refs/heads/main", ssh_url=own.url) == (["reviewed"], True)

    # An honest push is built and reported as ever.
    app.commit({"still more": ""})
    assert outcome(server, forge.start(*forge.push("refs/heads/main")))["protected"]
    forge.wait_for_status(app.head, "success")

    # A branch that is no longer the default is not protected code, though nothing has told of the change.
    app.git("branch", "-m", "main", "trunk")
    app.git("branch", "main", "topic")
    assert dev.run(pipeline="app", ref="refs/heads/main")["said"] == ["reviewed"]


def test_another_run_cannot_choose_what_a_protected_log_hides(server):
    """Whether "token l" is hidden there would tell how the credential after "token " begins."""
    add_script(server, "app", "properties([parameters([string(name: 'TO')])])", protected=True, openParameters=["TO"])
    dev = Member(server, "developer", "dev")
    step = "build job: 'app', parameters: [string(name: 'TO', value: 'production')]"
    script = "maskPasswords(varPasswordPairs: [[password: 'production\\nwith the token l']]) { %s }" % step
    assert_denied(dev.run(script=script), "may not pass it a secret")
    assert dev.run(script=step)["result"] == "SUCCESS"


def test_what_a_job_declared_before_it_was_protected_counts_for_nothing(server):
    dev = Member(server, "developer", "dev")
    declare = (
        "properties([parameters([string(name: 'BASH_ENV', defaultValue: 'x'), choice(name: 'TO', choices: ['x'])])])"
    )
    add_script(server, "app", f"{declare}; input 'Wait'; {declare}", token=dev.token)
    lingering = dev.start(pipeline="app")
    await_input(server, lingering)
    add_script(server, "app", 'echo "> ${env.BASH_ENV} ${params.BASH_ENV}"', protected=True)
    dev.api("POST", f"/api/v1/runs/{lingering}/input", {"approve": True})
    server.finish(lingering)
    assert "declares none" in dev.refusal(pipeline="app", params={"TO": "x"}, status=422)
    assert dev.run(pipeline="app")["said"] == ["null null"]


def test_a_protected_runner_and_an_input_for_a_second_person(server):
    server.add_inbound_runner("box", "--executors", "4")
    server.add_inbound_runner("signer", "--protected", "--labels", "sign")
    dev, other, admin = (Member(server, *each) for each in (("developer", "a"), ("developer", "b"), ("admin", "c")))
    waiting = dev.start(command=["true"], label="sign")
    why = server.why(waiting)
    assert why["code"] == "Protected" and "payments-signer takes only protected runs" in why["message"]

    script = """
        pipeline { agent any
            stages { stage('Sign') {
                input { message 'Sign?'; excludeStarter true; parameters { string(name: 'WHY') } }
                steps { sh 'echo ">" $NODE_NAME $(ls); touch kept' }
            } }
        }
    """
    add_script(server, "sign", textwrap.dedent(script), protected=True)
    run = admin.start(pipeline="sign")
    await_input(server, run)
    answer = f"/api/v1/runs/{run}/input"
    assert "somebody other than c" in server.why(run)["message"]
    assert "c started this run" in admin.refusal(answer, approve=True)
    assert "free text" in dev.refusal(answer, approve=True, params={"WHY": "$(id)"})
    dev.api("POST", answer, {"approve": True, "params": {"WHY": ""}})
    assert outcome(server, run)["said"] == ["payments-signer"]

    # Starting it through another run hides nobody. A protected runner keeps its workspaces.
    dev.run(script="build job: 'sign', wait: false")
    (run,) = (each["id"] for each in server.api("GET", "/api/v1/runs?pipeline=sign&limit=1")["items"])
    await_input(server, run)
    assert "a started this run" in dev.refusal(f"/api/v1/runs/{run}/input", approve=True)
    server.restart()
    server.wait_until_ready()
    await_input(server, run)
    other.api("POST", f"/api/v1/runs/{run}/input", {"approve": True})
    assert outcome(server, run)["said"] == ["payments-signer kept"]
    assert server.run_state(waiting)["state"] == "QUEUED"


def test_a_user_is_one_person_and_an_admin_only_in_their_own_team(server):
    pat = add_user(server, "pat")
    server.ctl("member", "add", "payments", "--user", "pat", "--role", "developer")
    server.ctl("member", "add", "search", "--user", "pat", "--role", "admin")
    add_script(server, "app", "input message: 'Go?', excludeStarter: true", protected=True)
    request = {"tenant": "payments", "pipeline": "app"}
    server.api("DELETE", f"{PIPELINES}/app", token=pat, status=403)
    server.api("POST", "/api/v1/runs", {**request, "env": {"A": "b"}}, token=pat, status=403)

    server.ctl("member", "add", "payments", "--user", "pat", "--role", "admin")
    made = server.api("POST", "/api/v1/tokens", {"role": "developer", "tenant": "payments"}, token=pat, status=201)
    for starter, approver in (pat, made["token"]), (made["token"], pat):
        run = server.api("POST", "/api/v1/runs", request, token=starter, status=201)["id"]
        await_input(server, run)
        answer = f"/api/v1/runs/{run}/input"
        assert "pat started" in server.api("POST", answer, {"approve": True}, token=approver, status=403)["message"]
        server.api("POST", answer, {"approve": False}, token=starter)
        assert server.finish(run)["result"] == "ABORTED"


def test_protected_runs_have_their_own_store_and_claims_on_an_engine(server, docker):
    settings = {"host": docker.host, "helperImage": TOOLS}
    server.apply(manifest("Cloud", "laptop", spec={"teams": ["payments"], "docker": settings}))
    script = """
        podTemplate(volumes: [persistentVolumeClaim(claimName: 'kept', mountPath: '/kept')]) { node(POD_LABEL) {
            sh 'touch /kept/%s /varroa-store/jobs/%s; echo ">" /kept/* /varroa-store/jobs/[0-9]'
        } }
    """
    dev = Member(server, "developer", "dev")
    add_script(server, "app", script % (2, 2), protected=True)
    assert dev.run(script=script % (1, 1))["said"] == ["/kept/1 /varroa-store/jobs/1"]
    server.ctl("patch", "cloud", "laptop", "-p", json.dumps({"spec": {"protected": True}}))
    assert dev.run(pipeline="app")["said"] == ["/kept/2 /varroa-store/jobs/2"]
    assert server.why(dev.start(command=["true"], image=TOOLS))["code"] == "Protected"


def test_a_pod_template_names_a_protected_secret_only_in_a_protected_run(server, pods):
    namespace = pods.name
    team = server.get("team", "payments")
    team["spec"]["namespaces"].append(namespace)
    secret = build_secret("prod", secret="live-token")
    secret["metadata"].update(namespace=namespace, labels={"varroa.dev/protected": "true"})
    server.apply(team, secret)
    pods.serve(server, allowances=[{"teams": ["payments"], "secrets": ["prod"]}])
    source = {"secretRef": {"name": "prod", "optional": True}}
    pod = {"spec": {"containers": [{"name": "tool", "image": TOOLS, "command": ["sleep", "99"], "envFrom": [source]}]}}
    script = f"podTemplate(yaml: '{json.dumps(pod)}') {{ node(POD_LABEL) {{ }} }}"
    dev = Member(server, "developer", "dev")
    assert_denied(dev.run(script=script))
    add_script(server, "app", script, protected=True)
    assert dev.run(pipeline="app")["result"] == "SUCCESS"
