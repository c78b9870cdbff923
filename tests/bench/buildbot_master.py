"""Buildbot's master.cfg. Debian's has no web interface, so a line with a number asks for that many builds of `true`,
and a line answers once all have succeeded."""
import os

from buildbot.plugins import schedulers, steps, util, worker
from buildbot.util.service import BuildbotService
from twisted.internet import defer, protocol, reactor
from twisted.protocols.basic import LineReceiver

trigger = schedulers.Triggerable(name="trigger", builderNames=["true"])


class Orders(LineReceiver):
    def lineReceived(self, line: bytes) -> None:
        self.build(int(line))

    @defer.inlineCallbacks
    def build(self, count: int):
        outcomes = []
        for _ in range(count):
            submitted, finished = trigger.trigger(waited_for=False)
            yield submitted
            outcomes.append(finished)
        results = yield defer.gatherResults(outcomes)
        self.sendLine(b"succeeded" if all(result == util.SUCCESS for result, _ in results) else b"failed")


class OrderService(BuildbotService):
    name = "orders"

    def startService(self):
        reactor.listenTCP(int(os.environ["ORDERS_PORT"]), protocol.Factory.forProtocol(Orders), interface="127.0.0.1")
        return super().startService()


BuildmasterConfig = {
    "workers": [worker.Worker("box", "password")],
    "protocols": {"pb": {"port": f"tcp:{os.environ['WORKER_PORT']}:interface=127.0.0.1"}},
    "schedulers": [trigger],
    "builders": [
        util.BuilderConfig(
            name="true",
            workernames=["box"],
            collapseRequests=False,
            factory=util.BuildFactory([steps.ShellCommand(command=["true"])]),
        )
    ],
    "services": [OrderService()],
    "buildbotNetUsageData": None,
}
