"""The cell's end of the agent protocol, one message at a time."""
import base64
import hashlib
import json
import re
import socket
import struct

from .lab import free_port

HELLO, WELCOME, START, INPUT, OUTPUT, ERROR_OUTPUT, CREDIT, EXIT, CLOSE = range(1, 10)
WINDOW = 512 << 10
_BINARY, _PING, _PONG, _FINAL = 2, 9, 10, 0x80


class MockCell:
    """Starts an agent, and takes its connection."""

    def __init__(self, lab, *argv, env=None):
        port = free_port()
        with socket.create_server(("127.0.0.1", port)) as listener:
            listener.settimeout(60)
            self.agent = lab.start(*argv, "-url", f"http://127.0.0.1:{port}", "-secret", "a-mock-token", env=env)
            self.socket, _ = listener.accept()
        self.socket.settimeout(60)
        self.reader = self.socket.makefile("rb")
        lab.cleanups += [self.reader.close, self.socket.close]

        head = b"".join(iter(self.reader.readline, b"\r\n"))
        key = re.search(rb"Sec-WebSocket-Key: (\S+)", head)[1]
        proof = base64.b64encode(hashlib.sha1(key + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest())
        self.socket.sendall(b"HTTP/1.1 101 Switching Protocols\r\nSec-WebSocket-Accept: %s\r\n\r\n" % proof)
        kind, _, hello = self.receive()
        assert kind == HELLO
        self.hello = json.loads(hello)
        self.send(WELCOME, 0, {"protocol": 1, "heartbeatMs": 60000})

    def send_frame(self, first, payload):
        size = len(payload)
        length = (
            bytes([size])
            if size < 126
            else struct.pack(">BH", 126, size)
            if size < 65536
            else struct.pack(">BQ", 127, size)
        )
        self.socket.sendall(bytes([first]) + length + payload)

    def send(self, kind, channel, payload=b""):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_frame(_FINAL | _BINARY, struct.pack(">BI", kind, channel) + payload)

    def receive(self):
        """Returns a message's type, channel and payload. A pong has the type None."""
        first, size = self.reader.read(2)
        size &= 0x7F
        size = size if size < 126 else int.from_bytes(self.reader.read(2 if size == 126 else 8), "big")
        mask = int.from_bytes((self.reader.read(4) * size)[:size], "big")
        payload = (int.from_bytes(self.reader.read(size), "big") ^ mask).to_bytes(size, "big")
        if first == _FINAL | _PONG:
            return None, 0, payload
        return *struct.unpack(">BI", payload[:5]), payload[5:]

    def sends_nothing_more(self):
        self.send_frame(_FINAL | _PING, b"still there?")
        return self.receive() == (None, 0, b"still there?")

    def collect(self):
        """Gives credit until a process ends. Returns its EXIT message, its output and its error output."""
        streams = {OUTPUT: b"", ERROR_OUTPUT: b""}
        while True:
            kind, channel, payload = self.receive()
            if kind == EXIT:
                return json.loads(payload), streams[OUTPUT], streams[ERROR_OUTPUT]
            if kind in streams:
                streams[kind] += payload
                self.send(CREDIT, channel, struct.pack(">I", len(payload)))

    def run(self, *argv):
        self.send(START, 1, {"argv": argv})
        return self.collect()
