"""A ledger of 1,000,000 runs, beside one of 100,000. Each is one real run and its copies, spread over 100 teams."""
import contextlib
import json
import os
import sqlite3

from harness.lab import Lab
from harness.server import TEAMS, Server, team_manifest

from .measuring import Api, compare, judge, open_lab, start_timed, take_turns, through_api

NAMES = ["payments", *(f"team{number}" for number in range(1, 100))]
COPY = """
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count - 1),
    copies AS MATERIALIZED (SELECT n, 'r' || substr(lower(hex(randomblob(6))), 2) AS new_id FROM numbers)
    INSERT OR IGNORE INTO runs (id, team_uid, result, finished_at, body, input)
    SELECT new_id, :uids ->> (n % 100), result, finished_at - :count + n, CAST(replace(body, id, new_id) AS BLOB), input
    FROM copies, (SELECT * FROM runs WHERE sequence = 1)"""


def start_with(lab: Lab, count: int) -> Server:
    server = Server(lab, "--keep-runs", count).wait_until_ready()
    api = Api(server)
    api.apply([team_manifest(name) for name in NAMES])
    uids = json.dumps([team["metadata"]["uid"] for team in json.loads(api.fetch(TEAMS))["items"]])
    server.add_inbound_runner("box")
    server.build("true")
    server.process.stop()
    with contextlib.closing(sqlite3.connect(server.data / "varroa.db")) as database, database:
        database.executescript("PRAGMA cache_size = -500000; PRAGMA synchronous = OFF")
        database.execute(COPY, {"count": count, "uids": uids})
    os.sync()
    server.start()
    return server


def main() -> None:
    with open_lab() as lab:
        servers = {f"{count:,} runs": start_with(lab, count) for count in (100_000, 1_000_000)}

        def restart(server: Server) -> float:
            server.process.stop()
            return start_timed(server)

        starts = {name: lambda server=server: restart(server) for name, server in servers.items()}
        small, large = take_turns("From exec until ready", "ms", starts, 15).values()
        judge("start-up", large / small, most=1.5)
        for server in servers.values():
            server.wait_for_runner("box")
        apis = {name: Api(server) for name, server in servers.items()}
        for title, query in ("A page of all runs", ""), ("A page of one team's", "?tenant=payments"):
            pages = {name: lambda api=api: api.fetch(f"/api/v1/runs{query}") for name, api in apis.items()}
            small, large = compare(title, pages, 10, 20).values()
            judge("list", large / small, most=1.5)
        small, large = compare(
            "A trivial run", {name: through_api(each) for name, each in servers.items()}, 10, 50
        ).values()
        judge("submit to result", large / small, most=1.5)


if __name__ == "__main__":
    main()
