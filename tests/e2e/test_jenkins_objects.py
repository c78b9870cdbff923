"""currentBuild.rawBuild, Jenkins.instance and their like, and the steps that an admin's library supplies."""
from harness.git import GitDaemon
from harness.interpreter import Cell
from harness.pipelines import await_input, run, said, submit
from harness.server import manifest


def test_results_and_causes_are_jenkins_objects(tmp_path):
    cell = Cell(tmp_path).run(
        """import hudson.model.Result
        import org.jenkinsci.plugins.pipeline.modeldefinition.Utils
        echo '> ' + hudson.model.Result.SUCCESS.toString()
        unstable 'odd'
        def result = currentBuild.rawBuild.result
        echo "> ${result.isWorseThan(Result.SUCCESS)} ${result.isBetterOrEqualTo(Result.fromString('success'))}"
        echo "> ${currentBuild.result == Result.UNSTABLE} ${result in [Result.UNSTABLE]} ${result.ordinal}"
        def raw = currentBuild.getRawBuild()
        echo "> ${raw.getCause(hudson.model.Cause$UserIdCause).userId} ${raw.getCause(Cause.UpstreamCause.class)}"
        echo "> ${raw.causes[0] instanceof hudson.model.Cause$UserIdCause} ${raw.causes*.shortDescription}"
        assert raw instanceof Run && raw.causes[0] instanceof Cause && !(raw.causes[0] instanceof Cause.UpstreamCause)
        stage('unneeded') { Utils.markStageSkippedForConditional('unneeded') }
        raw.executor.interrupt(Result.NOT_BUILT, new CauseOfInterruption.UserInterruption('bot'))
        echo '> not reached'"""
    )
    assert cell.said == ["SUCCESS", "true false", "true true 1", "ana null", "true [Started by user ana]"], cell.log
    assert (cell.result, cell.reason, cell.stages) == ("NOT_BUILT", "Aborted by bot", {"unneeded": "skipped"})


def test_a_build_reads_its_log_and_tests_and_stops_an_older_one(server):
    server.add_inbound_runner("box", "--labels", "linux")
    server.apply(manifest("Pipeline", "theirs", "team-search", spec={"script": "echo 'a'"}))
    server.apply(manifest("Pipeline", "ours", "team-payments", spec={"script": "echo 'a'"}))
    run(server, "error 'first'", code=1)
    older, other_job = submit(server, "input 'go'"), submit(server, "input 'go'", job="other")
    await_input(server, older)
    done = run(
        server,
        """import hudson.tasks.test.AbstractTestResultAction
        def raw = currentBuild.rawBuild
        echo "> ${raw.getAction(AbstractTestResultAction.class)} ${nodesByLabel('linux')} ${nodesByLabel('mac')}"
        node {
          writeFile file: 't.xml', text: '<testcase name="a.B.c"><failure message="no"/></testcase>'
          sh 'cat t.xml'
          echo "> ${raw.getLog(1)[0].endsWith('</testcase>')}"
          junit 't.xml'
        }
        def tests = raw.getAction(AbstractTestResultAction.class)
        def failed = tests.failedTests
        echo "> ${tests.failCount}/${tests.totalCount} ${failed*.fullName} ${failed*.errorDetails}"
        def jenkins = Jenkins.instance
        echo "> ${jenkins.getItemByFullName('search/theirs')} ${jenkins.getItemByFullName('ours').builds}"
        def builds = Jenkins.get().getItemByFullName(env.JOB_NAME).builds
        echo "> ${builds*.building} ${builds*.result} ${currentBuild.previousBuild.rawBuild.result}"
        assert builds*.resultIsWorseOrEqualTo('UNSTABLE') == [true, false, true]
        raw.previousBuildInProgress.doStop()""",
        code=1,
    )
    assert said(done.stdout) == [
        "null [payments-box] []",
        "true",
        "1/1 [a.B.c] [no]",
        "null []",
        "[true, true, false] [UNSTABLE, null, FAILURE] FAILURE",
    ]
    assert server.finish(older)["result"] == "ABORTED" and not server.run_state(other_job).get("result")


def test_a_mail_has_its_tokens_and_none_of_a_commits(tmp_path):
    changes = [{"commit": "c" * 40, "author": "Bo", "message": "Fix $JOB_NAME\n\nWhy", "paths": []}]
    cell = Cell(tmp_path, source={}).run(
        """maskPasswords(varPasswordPairs: [[var: 'P', password: 'h1dden']]) { echo '<h1dden>' }
        node { writeFile file: 't.xml', text: '<testcase/>'; junit 't.xml' }
        emailext to: 'a@example.invalid', subject: '$JOB_NAME: $CAUSE, ${TEST_COUNTS, var="pass"}',
                 body: '$CHANGES${BUILD_LOG, maxLines=99, escapeHtml=true}'
        """,
        commit="c" * 40,
        changes=changes,
    )
    [mail] = cell.sent("mail")
    assert mail["subject"] == "app: Started by user ana, 1" and cell.sent("console")[0]["lines"] == 99
    assert mail["body"].startswith("[Bo] Fix $JOB_NAME\n\n") and "&lt;****&gt;" in mail["body"]


STEPS = {
    "vars/banner.groovy": """def call(Map given, Closure body) { echo "> in $given.text"; body(); echo '> out' }""",
    "vars/ircNotify.groovy": """def call(String text) { echo "> irc $text" }""",
    "vars/SloccountPublisher.groovy": """def call(Map given) { echo "> counted $given.pattern" }""",
    "vars/MaskWrapper.groovy": """def call(Map given, Closure body) { withEnv(['MASKED=yes'], body) }""",
}


def test_an_admins_library_supplies_steps_options_and_wrappers(lab, server):
    library = {"url": GitDaemon(lab).add("steps", STEPS).url, "implicit": True}
    server.apply(manifest("Offer", "steps", spec={"allTeams": True, "library": library}))
    done = run(
        server,
        """pipeline {
          agent none
          options { banner(text: 'pipeline') }
          stages { stage('a') {
            options { banner text: 'stage' }
            steps { wrap([$class: 'MaskWrapper']) { echo "> $MASKED" } }
          } }
          post { always { ircNotify 'done'; step([$class: 'hudson.SloccountPublisher', pattern: '*.sc']) } }
        }""",
    )
    assert said(done.stdout) == ["in pipeline", "in stage", "yes", "out", "irc done", "counted *.sc", "out"]
    refused = run(server, "step([$class: 'Other'])", code=1)
    assert refused.run["result"] == "NOT_BUILT"
    script = {"script": "ircNotify 'protected'", "protected": True}
    server.apply(manifest("Pipeline", "release", "team-payments", spec=script))
    assert said(server.ctl("run", "payments/release", "--follow").stdout) == ["irc protected"]
