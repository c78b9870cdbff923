"""A submit to a server with 10,000 queued runs, beside one to a server with none."""
from harness.server import Server

from .measuring import Api, compare, open_lab


def main():
    with open_lab() as lab:
        empty, full = Server(lab), Server(lab)
        for server in (empty, full):
            server.ctl("team", "create", "payments")
            server.add_inbound_runner("box", "--labels", "linux")
        short, long = Api(empty), Api(full)
        for _ in range(10000):
            long.submit(label="absent")
        contenders = {
            "no queue": lambda: short.submit(label="absent"),
            "10,000 queued": lambda: long.submit(label="absent"),
            "10,000 queued, ahead of them all": lambda: long.submit(label="absent", priority=0),
        }
        compare("A submit", contenders, 20, 25, lambda: empty.ctl("cancel", "--tenant", "payments", "--all"))


if __name__ == "__main__":
    main()
