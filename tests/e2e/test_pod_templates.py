"""Pipelines whose agents are pod templates, on a real Kubernetes."""
import signal

from harness.cluster import resource
from harness.engines import TOOLS
from harness.git import write_files
from harness.lab import wait_for
from harness.server import build_secret

DECLARATIVE = '''
pipeline {
    agent {
        kubernetes {
            yaml """
apiVersion: v1
kind: Pod
metadata:
  labels:
    project: ledger
spec:
  serviceAccountName: releases
  containers:
    - name: jnlp
      image: jenkins/inbound-agent:3261
      resources:
        requests: {cpu: 20m, memory: 32Mi}
    - name: compiler
      image: IMAGE
      command: ['cat']
      tty: true
      resources:
        requests: {cpu: 30m, memory: 32Mi}
        limits: {cpu: 1, memory: 256Mi}
      volumeMounts:
        - {name: modules, mountPath: /modules}
    - name: packer
      image: IMAGE
      command: [sleep, 99d]
      securityContext:
        privileged: true
      volumeMounts:
        - {name: engine, mountPath: /var/run/engine}
  volumes:
    - name: modules
      persistentVolumeClaim:
        claimName: module-cache
    - name: engine
      hostPath:
        path: ENGINE
"""
        }
    }
    stages {
        stage('Compile') {
            steps {
                container('compiler') {
                    sh 'cat source >> /modules/seen; cp /modules/seen binary'
                }
            }
        }
        stage('Pack') {
            steps {
                container('packer') {
                    sh 'cp binary /var/run/engine/image-${BUILD_NUMBER}; test ! -e /modules'
                }
                sh 'test -s /var/run/secrets/kubernetes.io/serviceaccount/token'
            }
        }
    }
}
'''.replace(
    "IMAGE", TOOLS
)

SCRIPTED = """
podTemplate(inheritFrom: 'base', containers: [
    containerTemplate(name: 'tools', image: 'TOOLS', command: 'sleep', args: '99d'),
    containerTemplate(name: 'modest', image: 'MODEST', command: 'sleep', args: '99d')
]) {
    node(POD_LABEL) {
        container('tools') {
            checkout scm
            sh 'echo "$POD_CONTAINER $(id -u) $REGION"; mkdir -p out/deep; echo root > out/deep/file'
        }
        container('modest') {
            sh 'echo held; until [ -e /tmp/go ]; do sleep 0.1; done'
            withCredentials([file(credentialsId: 'key', variable: 'KEY')]) {
                sh 'echo "$POD_CONTAINER $(id -u) $(wc -c < "$KEY")"'
                sh 'echo more | tee -a out/deep/file src/old > src/new'
            }
        }
        withCredentials([file(credentialsId: 'key', variable: 'KEY')]) {
            sh 'echo "agent $(id -u) $(stat -c %a "$KEY")"'
        }
        try {
            timeout(time: 2, unit: 'SECONDS') { container('modest') { sh 'echo $$ > pid; sleep 100' } }
        } catch (e) {
            container('modest') { sh 'if grep -qs "(sh) S" /proc/$(cat pid)/stat; then exit 1; fi' }
        }
        archiveArtifacts 'out/**, src/new'
        deleteDir()
        try { container('absent') { sh 'true' } } catch (e) { echo e.message }
    }
}
""".replace(
    "TOOLS", TOOLS
)


def submit(lab, server, text, files=None):
    tree = write_files(lab.new_directory("tree"), {"Jenkinsfile": text, **(files or {})})
    return server.ctl("run", "--tenant", "payments", "--dir", tree, "--file", "Jenkinsfile").stdout.strip()


def follow(lab, server, text, files=None, **options):
    tree = write_files(lab.new_directory("tree"), {"Jenkinsfile": text, **(files or {})})
    return server.follow("--dir", tree, "--file", "Jenkinsfile", **options)


def test_a_declarative_pod_with_a_cache_runs_only_for_the_team_that_is_allowed(lab, server, pods):
    cache, engine = pods.add_volume("module-cache"), lab.new_directory("engine")
    pods.apply(resource("ServiceAccount", "releases"))
    allowance = {"teams": ["payments"], "privileged": True, "hostPaths": [str(engine)]}
    allowance.update(claims=["module-cache"], serviceAccounts=["releases"])
    pods.serve(server, teams=["payments", "search"], allowances=[allowance])
    text = DECLARATIVE.replace("ENGINE", str(engine))

    refused = follow(lab, server, text, team="search", code=1)
    assert "is not allowed for team search" in refused.stdout and "spec.kubernetes.allowances" in refused.stdout
    assert not pods.get("events")

    for source in ("first ", "second"):
        done = follow(lab, server, text, {"source": source})
    assert [stage["name"] for stage in done.run["stages"]][-2:] == ["Compile", "Pack"]
    assert (cache / "seen").read_text() == (engine / f"image-{done.run['number']}").read_text() == "first second"
    assert "helper image, in place of jenkins/inbound-agent:3261" in done.stdout
    wait_for(lambda: not pods.get("jobs,pods"), "the pods' removal")


def test_a_scripted_pods_containers_share_files_whatever_their_users_and_outlive_a_crash(lab, server, pods, docker):
    server.add_cloud("engine", "--docker-host", docker.host, "--default-image", TOOLS)
    server.add_inbound_runner("box")
    base = "spec: {containers: [{name: tools, image: replaced, env: [{name: REGION, value: north}]}]}"
    pods.serve(server, podTemplates=[{"name": "base", "yaml": base}])
    server.apply(build_secret("key", file="12345"))
    run = submit(lab, server, SCRIPTED.replace("MODEST", pods.load(User="builder")), {"src/old": "old\n"})
    server.wait_for_output(run, b"\nheld\n")
    server.restart(signal.SIGKILL)
    (pod,) = pods.get("pods")
    pods.kubectl("exec", pod["metadata"]["name"], "-c", "modest", "--", "touch", "/tmp/go")
    result, log = server.finish(run)["result"], server.log(run).decode()
    assert result == "SUCCESS" and {"tools 0 north", "modest 1234 5", "agent 1000 600"} <= set(log.splitlines()), log
    assert 'no container "absent"; it has tools, modest, jnlp' in log
    assert server.ctl("artifacts", run, "--list").stdout.split() == ["10", "out/deep/file", "5", "src/new"]


def test_a_template_that_cannot_run_says_why(lab, server, pods):
    def pod_of(container, **fields):
        extra = "".join(f", {name}: '{value}'" for name, value in fields.items())
        return (
            f"podTemplate(yaml: 'spec: {{containers: [{container}]}}'{extra}) {{ node(POD_LABEL) {{ sh 'sleep 20' }} }}"
        )

    def why(text, code):
        run = submit(lab, server, text)
        return wait_for(lambda: (answer := server.why(run))["code"] == code and answer, lambda: server.why(run))

    pods.serve(server)
    idle = f"name: a, image: {TOOLS}, command: [sleep, 99d]"
    assert "no cloud named other" in why(pod_of(f"{{{idle}}}", cloud="other"), "NoCloud")["message"]
    assert (
        why(pod_of(f"{{{idle}, resources: {{requests: {{cpu: 900}}}}}}"), "InsufficientResources")["phase"]
        == "schedule"
    )
    for container, saying in [
        (
            f"{{name: brief, image: {TOOLS}, command: [sh]}}",
            "brief ended with exit code 0 (Completed); give it a command",
        ),
        (f"{{{idle}, volumeMounts: [{{name: absent, mountPath: /a}}]}}", "Kubernetes refuses the pod"),
    ]:
        assert saying in follow(lab, server, pod_of(container), code=1).stdout


def test_a_pipeline_in_a_pod_of_the_default_image(lab, server, pods):
    pods.serve(server, spec={"defaultImage": pods.load(User="builder")})
    server.apply(build_secret("key", file="12345"))
    steps = """writeFile file: 'a/b', text: 'x'
        withCredentials([file(credentialsId: 'key', variable: 'KEY')]) { sh 'cat "$KEY" >> a/b; touch a/c src/d' }
        echo "size ${readFile('a/b').size()}" """
    done = follow(
        lab, server, f"pipeline {{ agent any\n stages {{ stage('One') {{ steps {{ {steps} }} }} }} }}", {"src/a": ""}
    )
    assert "size 6" in done.stdout
