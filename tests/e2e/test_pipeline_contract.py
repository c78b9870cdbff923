"""What a pipeline can count on, on every transport."""
import signal

from harness import pipelines
from harness.git import Link
from harness.lab import wait_for
from harness.pipelines import said
from harness.server import build_secret, pids_in
from harness.transports import on


@on("ssh", "inbound", "docker", "kubernetes", "pwsh-ssh", "busybox", "zsh", "like-macos")
def test_a_pipelines_files_go_there_and_back(lab, server, node):
    server.apply(build_secret("token", secret="s3cret-value"))
    report = '<testsuite><testcase name="adds"/><testcase name="divides"><failure message="no"/></testcase></testsuite>'
    files = {"a b/it's é.txt": "text", "run": "#!/bin/sh\necho '> hi'\n", "link": Link("run"), "unit.xml": report}
    done = pipelines.run(
        server,
        r"""
        pipeline {
          agent { label 'linux' }
          environment { TOKEN = credentials('token'); ODD = 'a "b" $c \\ d' }
          stages {
            stage('Build') { steps {
              sh './link; ln run twin; echo "> $TOKEN $ODD"'
              writeFile file: 'new/made.txt', text: "é\n"
              script {
                echo "> ${sh(script: 'cat new/made.txt; echo noise >&2', returnStdout: true).length()}"
                echo "> ${sh(script: 'exit 7', returnStatus: true)} ${readFile('a b/it\'s é.txt')}"
                echo "> ${fileExists('new')} ${fileExists('absent')}"
              }
              stash name: 'all', excludes: 'unit.xml'
              archiveArtifacts 'a b/*.txt'
              junit '*.xml'
            } }
            stage('Elsewhere') { steps { dir('copy') {
              unstash 'all'
              sh 'test -h link; test ! -e unit.xml; ./twin'
              archiveArtifacts 'new/**'
              deleteDir()
              script { echo "> ${fileExists('run')}" }
            } } }
          }
        }
        """,
        files=files,
        code=1,
    )
    assert said(done.stdout) == ["hi", '**** a "b" $c \\ d', "2", "7 text", "true false", "hi", "false"], done.stdout
    assert (done.run["result"], done.run["tests"]) == ("UNSTABLE", {"passed": 1, "failed": 1, "skipped": 0})
    assert pipelines.stages(done.run) == {"Build": "UNSTABLE", "Elsewhere": "SUCCESS"}
    output = lab.new_path("output")
    server.ctl("artifacts", done.id, "--output", output)
    kept = {str(path.relative_to(output)): path.read_text() for path in output.rglob("*") if path.is_file()}
    assert kept == {"a b/it's é.txt": "text", "new/made.txt": "é\n"}


@on("ssh", "inbound", "podman", "pwsh-ssh", "like-macos")
def test_a_pipelines_cancel_ends_one_step_and_spares_a_background_process(server, node):
    done = pipelines.run(
        server,
        """
        node {
          sh 'sleep 300 >/dev/null 2>&1 & echo $! > server; echo "pid $!"'
          try {
            parallel failFast: true,
              slow: { sh 'sleep 300 & echo $! > child.new; mv child.new child; wait' },
              fails: { sh 'set +x; while [ ! -e child ]; do sleep 0.1; done; exit 3' }
          } catch (failure) { echo "> ${failure.message}" }
          sh '''set +x; kill -0 "$(cat server)"; echo '> the server lives'
                case $(ps -o pid= -o stat= | grep "^ *$(cat child) " || cat "/proc/$(cat child)/stat" || echo Z) in
                *Z*) echo '> the child is gone' ;; esac'''
        }
        """,
    )
    assert said(done.stdout) == ["script returned exit code 3", "the server lives", "the child is gone"], done.stdout
    if hasattr(node, "root"):
        node.wait_until_dead(done.id, pids_in(done.stdout.encode()))
        node.wait_until_clean(done.id)


@on("ssh", "inbound", "docker", "kubernetes")
def test_a_crash_in_a_parallel_pipeline_loses_and_repeats_nothing(server, node):
    server.apply(build_secret("token", secret="s3cret-value"))
    run = pipelines.submit(
        server,
        """
        node {
          stage('Before') {
            sh 'echo before >> ledger; echo kept > made'
            writeFile file: 'a.xml', text: '<testsuite><testcase name="a"/></testsuite>'
            stash 'made'; archiveArtifacts 'made'; junit 'a.xml'
          }
          withCredentials([string(credentialsId: 'token', variable: 'TOKEN')]) {
            parallel(['left', 'right'].collectEntries { side -> [side, {
              withEnv(["SIDE=${side}"]) { sh '''set +x; echo $SIDE >> ledger; i=0; printf "> $SIDE "
                while [ ! -e go ]; do i=$((i + 1)); echo $i; printf "> $SIDE "; sleep 0.1; done; echo $TOKEN''' }
            }] } + [gate: { input 'Crashed?'; writeFile file: 'go', text: '' }])
          }
          stage('After') { dir('new') { unstash 'made'; sh 'mv made more'; archiveArtifacts 'more' }; junit 'a.xml' }
          echo "> ${readFile('ledger').split().sort().join(' ')}"
        }
        """,
    )
    for how in (signal.SIGKILL, signal.SIGTERM):
        lines = server.log(run).count(b"> right")
        wait_for(lambda: server.log(run).count(b"> right") > lines + 2, lambda: f"more than {server.log(run)}")
        server.restart(how)
    server.ctl("input", run, "--approve")
    finished, log = server.finish(run), server.log(run)
    assert (finished["result"], finished["tests"]["passed"]) == ("SUCCESS", 2), log
    for side in ("left", "right"):
        *counts, last = [line.split()[1] for line in said(log) if line.startswith(side)]
        assert counts == [str(i + 1) for i in range(len(counts))] and last == "****"
    assert said(log)[-1] == "before left right" and log.count(b"[Pipeline] stash") == 1
    for name in ("made", "more"):
        assert server.http("GET", f"/api/v1/runs/{run}/artifacts/{name}", token=server.admin_token).body == b"kept\n"
    assert set(pipelines.stages(finished).values()) == {"SUCCESS"}
