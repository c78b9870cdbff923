"""A server that listens on loopback behind a proxy is not one person's, so teams may not name loopback hosts."""
import signal

import pytest

from harness import pipelines
from harness.git import GitServer

REFUSAL = "refuses the loopback address"


def clone(server, url):
    """The reason for which a run of that repository ended."""
    return server.finish(pipelines.submit(server, "echo 'x'", repositories=[{"url": url}]))["reason"]


@pytest.fixture
def url(lab):
    return GitServer(lab).add("app", {"a": "1"}).url


@pytest.mark.parametrize("public", ["https://ci.example.invalid", "http://127.0.0.1:1"])
def test_a_public_url_shuts_off_loopback(serve, url, public):
    assert REFUSAL in clone(serve("--public-url", public), url)


def test_a_forwarded_request_shuts_off_loopback_for_good(server, url):
    forwarded = {"X-Forwarded-For": "192.0.2.7"}
    assert server.http("GET", "/api/v1/info", headers=forwarded).status == 401
    assert clone(server, url) == ""
    server.api("GET", "/api/v1/info", headers=forwarded)
    assert REFUSAL in clone(server, url)
    server.restart(signal.SIGKILL)
    assert REFUSAL in clone(server, url)


def test_an_admin_can_allow_loopback_all_the_same(serve, url):
    server = serve("--public-url", "https://ci.example.invalid", "--allow-loopback")
    server.api("GET", "/api/v1/info", headers={"Forwarded": "for=192.0.2.7"})
    assert clone(server, url) == ""
