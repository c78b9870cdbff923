"""Pipelines whose agents are pod templates, on real dockerd and Podman."""
import json
import signal

from harness import pipelines
from harness.engines import TOOLS
from harness.lab import wait_for

PIPELINE = """
pipeline {
    agent { kubernetes { yaml '''
metadata: {labels: {project: ledger}}
spec:
  serviceAccountName: releases
  hostAliases: [{ip: 127.0.0.1, hostnames: [site]}]
  initContainers:
    - name: seed
      image: TOOLS
      command: [sh, -c, 'echo seeded >/www/page']
      volumeMounts: [{name: www, mountPath: /www}]
  containers:
    - {name: jnlp, image: 'jenkins/inbound-agent:3261', resources: {requests: {cpu: 100m, memory: 32Mi}}}
    - name: compiler
      image: TOOLS
      command: [cat]
      tty: true
      env: [{name: A, value: north}, {name: B, value: '$(A)-$$(A)-$(C)'}]
      resources: {limits: {cpu: 1, memory: 64Mi}}
      securityContext: {runAsUser: 1234, runAsGroup: 99}
      volumeMounts: [{name: modules, mountPath: /modules}]
    - name: web
      image: TOOLS
      command: [sh, -c]
      args: ['sleep 0.5; exec httpd -f -p 8080 -h /www']
      ports: [{name: http, containerPort: 8080}]
      readinessProbe: {tcpSocket: {port: http}}
      securityContext: {capabilities: {add: [NET_RAW]}}
      volumeMounts: [{name: www, mountPath: /www, readOnly: true}, {name: out, mountPath: /out}]
  volumes:
    - {name: www, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
    - {name: modules, persistentVolumeClaim: {claimName: module-cache}}
    - {name: out, hostPath: {path: OUT, type: Directory}}
''' } }
    stages { stage('All') { steps {
        container('compiler') {
            sh '''wget -qO- http://site:8080/page >made; echo "> $(id -u):$(id -g) $B $(cat made)"
                  cat source >>/modules/seen; cp /modules/seen seen; test ! -e /varroa-store
                  echo held; until [ ! -e hold ]; do sleep 0.1; done'''
        }
        container('web') { sh 'cp seen /out/; echo more >>made; ! touch /www/page 2>/dev/null' }
        sh 'echo "> $(id -u)" $(cat made); rm made; mkdir /varroa-store/jobs/mine-$BUILD_NUMBER'
    } } }
}
""".replace(
    "TOOLS", TOOLS
)


def volumes(engine, label):
    return engine.cli("volume", "ls", "-q", "--filter", f"label=varroa.dev/{label}").split()


def test_a_pod_template_runs_on_an_engine(lab, server, engine):
    out = lab.new_directory("out")
    text = PIPELINE.replace("OUT", str(out))
    uid = server.get("team", "payments")["metadata"]["uid"]
    server.add_cloud("laptop", "--docker-host", engine.host, "--helper-image", TOOLS)

    def change(**settings):
        server.ctl("patch", "cloud", "laptop", "-p", json.dumps({"spec": {"docker": settings}}))

    assert "spec.serviceAccountName: has no meaning on a Docker cloud" in pipelines.run(server, text, code=1).stdout
    change(ignoredPodFields=["serviceAccountName"], allowances=[{"teams": ["payments"], "privileged": True}])
    assert "to the cloud's spec.docker.allowances" in pipelines.run(server, text, code=1).stdout
    change(allowances=[{"teams": ["payments"], "privileged": True, "hostPaths": [str(out)]}])

    log = pipelines.run(server, text, files={"source": "first "}).stdout
    assert pipelines.said(log) == ["1234:99 north-$(A)-$(C) seeded", "1000 seeded more"]
    assert "The pod's spec.serviceAccountName is left out" in log

    def containers():
        return engine.cli("ps", "-aq", "--filter", f"label=varroa.dev/team-uid={uid}").split()

    wait_for(lambda: not containers(), "the first pod's removal")
    tree = pipelines.write_files(lab.new_directory("tree"), {"Jenkinsfile": text, "source": "second", "hold": ""})
    run = server.ctl("run", "--tenant", "payments", "--dir", tree, "--file", "Jenkinsfile").stdout.strip()
    server.wait_for_output(run, b"\nheld\n")
    server.restart(signal.SIGKILL)
    [compiler] = [each for each in json.loads(engine.cli("inspect", *containers())) if "compiler" in each["Name"]]
    assert (compiler["HostConfig"]["Memory"], compiler["HostConfig"]["Privileged"]) == (64 << 20, False)
    engine.cli("exec", compiler["Id"], "sh", "-c", "rm /varroa/jobs/*/hold")
    assert server.finish(run)["result"] == "SUCCESS", server.log(run).decode()
    assert (out / "seen").read_text() == "first second"

    kept = f"team-uid={uid}"
    wait_for(lambda: sorted(name.split("-")[1] for name in volumes(engine, kept)) == ["claim", "store"], "the clean-up")
    assert not containers()
    server.ctl("patch", "cloud", "laptop", "-p", "spec: {teams: [search]}")
    wait_for(lambda: not volumes(engine, kept), "the removal of the team's volumes")


def test_a_container_that_ends_says_why(server, docker):
    server.add_cloud("laptop", "--docker-host", docker.host, "--helper-image", TOOLS)
    for spec, saying in [
        (
            f"initContainers: [{{name: a, image: {TOOLS}, command: [cat, /absent]}}]",
            ["| cat: can't open '/absent'", "the container a ended with exit code 1; an init container has to succeed"],
        ),
        (
            f"containers: [{{name: a, image: {TOOLS}, command: [cat]}}]",
            ["the container a ended with exit code 0; give it a command that keeps running"],
        ),
    ]:
        text = f"podTemplate(yaml: 'spec: {{{spec}}}') {{ node(POD_LABEL) {{ container('a') {{ sh 'sleep 9' }} }} }}"
        log = pipelines.run(server, text, code=1).stdout
        assert all(each in log for each in saying), log
