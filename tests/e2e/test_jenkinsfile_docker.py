"""The `docker` variable and Docker agents, with the real command and engine on a runner."""
import pytest

from harness.engines import TOOLS, Registry
from harness.pipelines import run, said


@pytest.fixture
def on_docker(server, docker):
    server.add_inbound_runner("box")
    return lambda text, **options: run(server, text, "--env", f"DOCKER_HOST={docker.host}", **options)


def test_steps_inside_a_container_share_the_workspace_and_its_secrets(server, docker, on_docker):
    image = docker.load(Env=["PATH=/bin", "OWN=image"])
    server.ctl(
        "secret", "set", "key", "--tenant", "payments", "--for", "build", "--from-file", "file=-", stdin="s3cret"
    )
    text = """
        pipeline {
            agent { docker { image '%s'; args '-e "GIVEN=a b" -e JOB=$JOB_BASE_NAME' } }
            environment { KEY = credentials('key'); PATH = "/nowhere" }
            stages {
                stage('a') { steps { sh 'echo "> $OWN $GIVEN $JOB $(cat note) $(wc -c <$KEY)"; cp /unique made' } }
                stage('b') { steps { deleteDir(); sh 'touch b'; echo "> ${fileExists('b')} ${fileExists('made')}" } }
                stage('c') { options { timeout(time: 1, unit: 'SECONDS') }; steps { sh 'sleep 600' } }
            }
        }
    """
    done = on_docker(text % image, files={"note": "hello"}, code=1)
    assert (said(done.stdout), done.run["result"]) == (["image a b app hello 6", "true false"], "ABORTED")
    assert not docker.cli("ps", "-aq", "--filter", f"ancestor={image}")


def test_an_image_is_built_pushed_pulled_and_run(lab, server, docker, on_docker):
    registry = Registry(lab, ("bo", "pa55 'word"))
    files = [
        f"--from-file={key}={lab.new_file(key, value)}" for key, value in zip(("username", "password"), registry.login)
    ]
    server.ctl("secret", "set", "hub", "--tenant", "payments", "--for", "build", *files)
    text = """
        node {
            checkout scm
            docker.withRegistry('http://%s', 'hub') {
                def built = docker.build("app-${UUID.randomUUID()}:1", '-q .')
                built.push()
                sh "docker rmi ${built.id} ${built.imageName()}"
                built.inside { sh 'echo "> $(cat /note)"' }
                docker.image(built.imageName()).withRun('--stop-timeout 0', 'sleep 600') { box ->
                    sh "echo '> '\\$(docker inspect -f '{{.State.Status}}' ${box.id})"
                    id = box.id
                }
                name = built.imageName()
            }
            for (command in ["inspect $id", "pull $name"])
                echo "> ${sh(script: "docker $command", returnStatus: true)}"
        }
    """
    dockerfile = f"FROM {TOOLS}\nCOPY note /\n"
    done = on_docker(text % registry.address, files={"Dockerfile": dockerfile, "note": "hello"})
    assert said(done.stdout) == ["hello", "running", "1", "1"] and "pa55" not in done.stdout
