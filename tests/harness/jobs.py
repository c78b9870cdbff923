"""Making the team's Pipelines, and starting them by name."""
import json
import sqlite3
import textwrap

from .pipelines import said
from .server import manifest

DAY_MS = 24 * 3600 * 1000


def create(server, host, jenkinsfile, *flags, name="app"):
    repository = host.add(name, {"Jenkinsfile": textwrap.dedent(jenkinsfile)})
    server.ctl("pipeline", "create", f"payments/{name}", "--repo", repository.url, *flags)
    return repository


def store(server, name, script, team="payments", **spec):
    server.apply(manifest("Pipeline", name, f"team-{team}", spec={"script": textwrap.dedent(script), **spec}))


def start(server, name="app", **fields):
    return server.api("POST", "/api/v1/runs", {"tenant": "payments", "pipeline": name, **fields}, status=201)["id"]


def output(server, name="app", *flags, code=0):
    return said(server.ctl("run", f"payments/{name}", "--follow", *flags, code=code).stdout)


def status(server, name="app"):
    return server.get("pipeline", name, "--tenant", "payments")["status"]


def restart_days_later(server, days):
    """Moves each schedule's next time back, which to the server is the same as having been down."""
    server.process.stop()
    with sqlite3.connect(server.data / "varroa.db") as database:
        for key, body in database.execute("SELECT key, body FROM documents WHERE kind = 'Job'").fetchall():
            job = json.loads(body)
            for timer in job.get("timers", {}).values():
                timer["due"] -= days * DAY_MS
            database.execute("UPDATE documents SET body = ? WHERE key = ?", (json.dumps(job).encode(), key))
    database.close()
    server.start()
