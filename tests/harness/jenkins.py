"""A Jenkins controller, reached through Jenkins' own routes, so that a real one can take the stand-in's place."""
import base64
import json
import os
import re
import shlex
import urllib.error
import urllib.request

from .lab import wait_for
from .server import manifest

REAL_URL = os.environ.get("VARROA_TEST_JENKINS")
CELL = "/apis/varroa.dev/v1alpha1/namespaces/varroa-system/cells/jenkins"
QUICK = ("--heartbeat", "1s")


class Controller:
    def __init__(self, lab, url, username, token):
        self.lab = lab
        self.url = url.rstrip("/")
        self.login = {"username": username, "token": token}

    def ask(self, path, method="GET"):
        """Returns an api/json's answer, or None for a 404."""
        login = base64.b64encode("{username}:{token}".format(**self.login).encode()).decode()
        request = urllib.request.Request(self.url + path, method=method, headers={"Authorization": f"Basic {login}"})
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response) if method == "GET" else None
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise

    def labels(self):
        """By node, apart from the built-in one. A node's own name is left out."""
        listed = self.ask("/computer/api/json?tree=computer[displayName,assignedLabels[name]]")["computer"][1:]
        return {
            each["displayName"]: {label["name"] for label in each["assignedLabels"]} - {each["displayName"]}
            for each in listed
        }

    def start_build(self, team, job):
        """Returns the build's path."""
        path = f"/job/{team}/job/{job}"
        number = wait_for(lambda: self.ask(f"{path}/api/json?tree=nextBuildNumber"), path)["nextBuildNumber"]
        self.ask(f"{path}/build?delay=0", "POST")
        self.lab.cleanups.insert(0, lambda: self.ask(f"{path}/{number}/stop", "POST"))
        return f"{path}/{number}/"

    def result(self, build):
        def ended():
            state = self.ask(f"{build}api/json?tree=building,result")
            return state and not state["building"] and state["result"]

        return wait_for(ended, f"the end of {build}")

    def wait_until_blocked(self, text):
        def reasons():
            return [item["why"] or "" for item in self.ask("/queue/api/json?tree=items[why]")["items"]]

        wait_for(lambda: any(text in why for why in reasons()), lambda: f"{text!r} in {reasons()}")

    def start_agent(self, printed):
        """Runs the two commands that varroactl printed."""
        fetch, launch = (shlex.split(line) for line in re.findall(r"^ +((?:curl|java) .*)", printed, re.M))
        self.lab.run(*fetch)
        return self.launch(self.lab.directory / "agent.jar", launch[3:])

    def launch(self, jar, flags):
        return self.lab.start("java", "-jar", jar, *flags)


def real_controller(lab):
    return Controller(lab, REAL_URL, os.environ["VARROA_TEST_JENKINS_USER"], os.environ["VARROA_TEST_JENKINS_TOKEN"])


def add_cell(server, controller, login=None, **spec):
    server.apply(
        manifest("Secret", "jenkins", "varroa-system", stringData=login or controller.login),
        manifest(
            "Cell",
            "jenkins",
            "varroa-system",
            spec={"engine": "jenkins", "url": controller.url, "credentialRef": "jenkins", **spec},
        ),
    )


def serve_on(serve, controller, *flags, heartbeat="1s", **options):
    """A server whose two teams are on the controller."""
    server = serve("--heartbeat", heartbeat, *flags, **options)
    add_cell(server, controller)
    for team in ("payments", "search"):
        server.ctl("team", "move", team, "--cell", "jenkins")
    server.wait_for_ready(CELL, "Connected", "")
    return server


def set_bundle(server, team, data):
    server.apply(manifest("ConfigMap", "bundle", f"team-{team}", data=data))
    server.ctl("patch", "team", team, "-p", '{"spec": {"pipelines": {"bundleRef": "bundle"}}}')


def set_jobs(server, team, **jobs):
    """Each job is a label and a shell script."""
    files = {
        f"{name}.Jenkinsfile": f"node('{label}') {{ sh '''{script}''' }}" for name, (label, script) in jobs.items()
    }
    set_bundle(server, team, files)
