"""The time from submitting a build to its first output, beside `kubectl create` of the same Job until it runs."""
import json
import secrets
import subprocess

from harness.cluster import Namespace, resource
from harness.lab import wait_for
from harness.server import Server

from .measuring import compare, open_lab


def copy_of_job(server, pods):
    run = server.submit("echo up; sleep 60")
    server.wait_for_output(run, b"up")
    spec = pods.get("jobs")[0]["spec"]
    server.ctl("cancel", run)
    del spec["selector"], spec["template"]["metadata"]["labels"]
    return spec


def main():
    with open_lab() as lab:
        server, pods = Server(lab), Namespace(lab)
        server.ctl("team", "create", "payments")
        pods.serve(server)
        spec = copy_of_job(server, pods)
        columns = "custom-columns=:metadata.labels.job-name,:status.phase"
        watching = [*pods.argv(), "get", "pods", "--watch", "--no-headers", "-o", columns]
        runs = []

        def through_kubectl():
            name = f"peer-{secrets.token_hex(4)}"
            pods.kubectl("create", "-f", "-", stdin=json.dumps(resource("Job", name, "batch/v1", spec=spec)))
            next(line for line in watch.stdout if line.split() == [name, "Running"])

        def through_varroa():
            runs.append(server.submit("echo up; sleep 60"))
            connection, log = server.open("GET", f"/api/v1/runs/{runs[-1]}/log?follow=true", token=server.admin_token)
            assert log.read(2) == b"up"
            connection.close()

        def settle():
            while runs:
                server.ctl("cancel", runs.pop())
            pods.kubectl("delete", "jobs", "--all", "--ignore-not-found")
            wait_for(lambda: not pods.get("pods"), "the pods' removal")

        with subprocess.Popen(watching, stdout=subprocess.PIPE, text=True) as watch:
            settle()
            compare("A pod's start", {"kubectl create": through_kubectl, "Varroa": through_varroa}, 30, 1, settle)
            watch.terminate()


if __name__ == "__main__":
    main()
