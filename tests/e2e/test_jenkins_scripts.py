"""The Groovy that a controller gets, run by Groovy 2.4, as Jenkins has it, against stubs of Jenkins' classes."""
import json

from harness.jenkins import add_cell, serve_on, set_bundle
from harness.jenkins_standin import StandIn
from harness.lab import REPOSITORY, wait_for
from harness.peers import program
from harness.server import manifest

# Longer than a constant of a class file, and with all that could end a literal.
JOB = "echo '''\"\"\" ${x} \\u0027 \\ é */ ])\r\n" * 3000


def test_the_fence_and_the_folders_do_what_they_say(lab, serve):
    controller = StandIn(lab)
    server = serve_on(serve, controller)
    scripts = lab.new_directory("scripts")

    def keep(name, team, is_wanted):
        """Saves the script that made the team's folder as wanted."""
        wait_for(lambda: team in controller.folders and is_wanted(controller.folders[team]), name)
        (scripts / name).write_text(controller.folders[team]["script"])

    cloud = {"name": "o'pods", "usageRestricted": True, "templates": [{"label": "varroa-tenant-payments"}]}
    bundle = {"clouds.yaml": json.dumps({"jenkins": {"clouds": [{"kubernetes": cloud}]}})}
    server.apply(manifest("ConfigMap", "bundle", "varroa-system", data=bundle))
    add_cell(server, controller, bundleRef="bundle")
    keep("search", "search", bool)
    keep("emptied", "payments", lambda folder: folder["clouds"])
    set_bundle(server, "payments", {"app.Jenkinsfile": JOB})
    keep("payments", "payments", lambda folder: folder["jobs"])
    server.ctl("delete", "team", "payments")
    wait_for(lambda: not controller.folders["payments"]["jobs"], "the closing of its folder")
    uid = controller.folders["payments"]["uid"]
    server.ctl("team", "create", "payments", "--cell", "jenkins")
    keep("remade", "payments", lambda folder: folder["uid"] != uid and folder["clouds"])
    server.process.stop()

    users = (REPOSITORY / "deploy/jenkins/init.groovy.d/varroa-users.groovy").read_text()
    files = {"fence": controller.scripts[0], "app": JOB, "users": users}
    for name, text in {**files, "token": "11" + "a" * 32 + "\n", "doorToken": "11" + "b" * 32}.items():
        (scripts / name).write_bytes(text.encode())
    settings = {"VARROA_TOKEN_DIRECTORY": str(scripts), "JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    done = lab.run(program("groovy"), REPOSITORY / "tests/jenkins/run.groovy", scripts, env=settings)
    assert done.stdout.splitlines() == [
        "installed once",
        "folders made",
        "nodes fenced",
        "pods fenced",
        "flyweights fenced",
        "nothing inherited",
        "users made",
    ]
