"""The health port of the operator and of a worker: /metrics, /health/live and /health/ready."""

import json
import socket
import threading
from collections.abc import Callable
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from fence_db.facts import Problem

Question = Callable[[], Problem | None]


class Server(ThreadingHTTPServer):
    """Answers on IPv4 and IPv6, since a pod may have only one of them."""

    address_family = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # The base class would also look the host's name up, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


def serve(
    port: int, registry: CollectorRegistry, why_not_ready: Question, why_dead: Question
) -> Server:
    """Serves in the background."""
    questions = {"/health/live": why_dead, "/health/ready": why_not_ready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self.answer(200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(registry))
            elif path in questions:
                problem = questions[path]()
                body = json.dumps({"ok": not problem} | (asdict(problem) if problem else {}))
                self.answer(503 if problem else 200, "application/json", body.encode())
            else:
                self.send_error(404)

        def answer(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = Server(("", port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server
