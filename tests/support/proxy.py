"""A loopback TCP proxy for PostgreSQL without TLS, which delays and cuts connections.

It reads the wire protocol just far enough to know where a request ends and a commit happens.
As a program it only adds latency, away from the caller's interpreter lock:

    python -m tests.support.proxy UPSTREAM_PORT LATENCY_SECONDS    # prints its own port
"""

import re
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

# before:  the server never sees the request.
# during:  the server runs the request, but its client is gone before any reply.
# after:   the server commits, and the reply is dropped.
# late:    the client is cut at once; the server gets the request only on `deliver.set()`.
# stall:   nothing is cut; the request waits for `deliver.set()`.
# linger:  nothing is cut; the server commits, and its reply waits for `deliver.set()`.
CUTS = ("before", "during", "after", "late")
ENCRYPTION_REQUESTS = (80877103, 80877104)
READY = b"Z\0\0\0\5I"


@dataclass
class Fault:
    pattern: bytes
    when: str
    skip: int = 0
    fired: threading.Event = field(default_factory=threading.Event)
    deliver: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)


class Proxy:
    """`latency` is added to each round trip. While `refusing`, new connections are closed."""

    def __init__(self, upstream_port, latency=0.0):
        self.upstream_port, self.latency, self.refusing = upstream_port, latency, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._faults, self._sockets, self._lock = [], set(), threading.Lock()
        _spawn(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _close(self._listener)
        self.cut_all()

    def route(self, url):
        """The same URL, by way of this proxy."""
        return url.replace(f":{urlsplit(url).port}/", f":{self.port}/")

    def inject(self, pattern, when, skip=0):
        """Arm one fault for the commit of the next transaction whose text matches `pattern`."""
        fault = Fault(pattern.encode(), when, skip)
        with self._lock:
            self._faults.append(fault)
        return fault

    def disarm(self):
        with self._lock:
            self._faults.clear()

    def cut_all(self):
        for connection in list(self._sockets):
            _close(connection)

    def _accept(self):
        with suppress(OSError):
            while True:
                _spawn(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with client, socket.socket() as server, suppress(OSError, EOFError):
            if self.refusing:
                return
            server.connect(("127.0.0.1", self.upstream_port))
            self._sockets |= {client, server}
            for connection in (client, server):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                _Session(self, client, server).run()
            finally:
                self._sockets -= {client, server}
                _close(client)
                _close(server)

    def _take_fault(self, transaction):
        with self._lock:
            for fault in self._faults:
                if re.search(fault.pattern, transaction):
                    fault.skip -= 1
                    if fault.skip < 0:
                        self._faults.remove(fault)
                        return fault
        return None


class _Session:
    def __init__(self, proxy, client, server):
        self.proxy, self.client, self.server = proxy, client, server
        self.requests, self.statements = client.makefile("rb"), {}
        self.muted, self.answered, self.lingering = False, threading.Event(), None

    def run(self):
        with self.requests:
            self._start_up()
            _spawn(self._relay_replies)
            transaction, in_block = b"", False
            while True:
                request, text = self._read_request()
                transaction += text
                for word in re.findall(rb"(?i)(?:^|[\0;])\s*(begin|commit|rollback)\b", text):
                    in_block = word.lower() == b"begin"
                fault = None
                if not in_block:
                    fault, transaction = self.proxy._take_fault(transaction), b""
                if self.proxy.latency:
                    time.sleep(self.proxy.latency)
                if fault:
                    self._apply(fault, request)
                else:
                    self.server.sendall(request)

    def _apply(self, fault, request):
        if fault.when in ("before", "during", "late"):
            _close(self.client)
        if fault.when in ("late", "stall"):
            fault.fired.set()
            fault.deliver.wait(120)
        if fault.when == "linger":
            self.lingering = fault
        if fault.when in ("stall", "linger"):
            self.server.sendall(request)
            return
        if fault.when != "before":
            self.muted = True
            self.answered.clear()
            self.server.sendall(request)
        if fault.when in ("after", "late"):
            self.answered.wait(120)
        _close(self.client)
        fault.fired.set()
        fault.finished.set()
        raise EOFError

    def _start_up(self):
        while True:
            header = self._read(8)
            length, code = struct.unpack("!ii", header)
            if code not in ENCRYPTION_REQUESTS:
                self.server.sendall(header + self._read(length - 8))
                return
            self.client.sendall(b"N")

    def _read_request(self):
        """Messages up to one that asks for a reply, and the SQL that they run."""
        request = text = b""
        while True:
            header = self._read(5)
            kind, body = header[:1], self._read(int.from_bytes(header[1:]) - 4)
            request += header + body
            if kind == b"Q":
                text += body
            elif kind == b"P":
                name, statement, _ = body.split(b"\0", 2)
                self.statements[name] = statement + b"\0"
            elif kind == b"B":
                text += self.statements.get(body.split(b"\0", 2)[1], b"")
            if kind not in b"PBDEC":
                return request, text

    def _read(self, size):
        if len(data := self.requests.read(size)) < size:
            raise EOFError
        return data

    def _relay_replies(self):
        with suppress(OSError):
            withheld = b""
            while data := self.server.recv(1 << 16):
                withheld += data
                if (self.muted or self.lingering) and not withheld.endswith(READY):
                    continue
                if self.muted:
                    break
                if fault := self.lingering:
                    self.lingering = None
                    fault.fired.set()
                    fault.deliver.wait(120)
                self.client.sendall(withheld)
                withheld = b""
        self.answered.set()
        _close(self.client)


def _spawn(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()


def _close(connection):
    # A shutdown wakes the threads that are blocked on the socket; a close alone would not.
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


if __name__ == "__main__":
    with Proxy(int(sys.argv[1]), float(sys.argv[2])) as running:
        print(running.port, flush=True)
        threading.Event().wait()
