"""Records what passes between a cell and the operator."""
import contextlib
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .lab import free_port

CELL_ROUTES = "/api/v1/roles/cell/"


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        tap = self.server.tap
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = self.path.partition("?")[0].removeprefix(CELL_ROUTES)
        tap.requests.append((route, body))
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", tap.operator_port)) as operator:
            operator.request(self.command, self.path, body, dict(self.headers))
            response = operator.getresponse()
            self.send_response(response.status)
            self.end_headers()
            for line in response:
                if route == "feed" and response.status == 200:
                    tap.feed.append(json.loads(line))
                self.wfile.write(line)

    do_GET = do_POST = relay

    def log_message(self, *_):
        pass


class Tap:
    """An HTTP proxy for a cell to use as its --server."""

    def __init__(self, lab, operator):
        self.operator_port = operator.port
        self.requests = []  # (route, body)
        self.feed = []  # its lines
        server = ThreadingHTTPServer(("127.0.0.1", free_port()), _Handler)
        server.tap = self
        server.handle_error = lambda *_: None  # either end may be stopped
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        lab.cleanups += [server.shutdown, server.server_close]

    def changes(self, prefix):
        """Each key with this prefix and each value that the feed has given it, in order. Removals are left out."""
        lines = [line for line in self.feed if line.get("key", "").startswith(prefix)]
        return [(line["key"], line["value"]) for line in lines if line["value"]]

    def entries(self, prefix):
        return [value for _, value in self.changes(prefix)]

    def sent(self, route):
        """The first line of each request's body. The bytes of a log or a report may follow it."""
        return [json.loads(body.partition(b"\n")[0]) for each, body in self.requests if each == route]
