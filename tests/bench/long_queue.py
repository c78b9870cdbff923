"""A submit to a server with 10,000 queued runs, beside one to a server with none."""
from harness.server import Server

from .measuring import compare, open_lab, through_api


def main():
    with open_lab() as lab:
        empty, full = Server(lab), Server(lab)
        for server in (empty, full):
            server.ctl("team", "create", "payments")
            server.add_inbound_runner("box", "--labels", "linux")
        waiting = {"wait": False, "label": "absent"}
        submit = through_api(full, **waiting)
        for _ in range(10000):
            submit()
        contenders = {
            "no queue": through_api(empty, **waiting),
            "10,000 queued": through_api(full, **waiting),
            "10,000 queued, ahead of them all": through_api(full, **waiting, priority=0),
        }
        compare("A submit", contenders, 20, 25, lambda: empty.ctl("cancel", "--tenant", "payments", "--all"))


if __name__ == "__main__":
    main()
