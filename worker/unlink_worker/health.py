"""The health port: /metrics, /health/live and /health/ready."""

import json
import socket
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from unlink_worker.breaker import Fault
from unlink_worker.errors import WorkerError
from unlink_worker.storage import error_name


def serve(port: int, registry: CollectorRegistry, why_not_ready: Callable[[], Fault | None]) -> int:
    """Serve in the background, and return the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self.answer(200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(registry))
            elif path in ("/health/live", "/health/ready"):
                # A stuck database or disk is no reason for a kill, which would strand fences.
                fault = why_not_ready() if path == "/health/ready" else None
                cause = {"reason": fault.reason, "message": str(fault)} if fault else {}
                body = json.dumps({"ok": not fault} | cause).encode()
                self.answer(503 if fault else 200, "application/json", body)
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

    both = socket.has_dualstack_ipv6()
    try:
        listener = socket.create_server(
            ("", port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both
        )
    except OSError as error:
        message = f"BOARDREADYOPS_WORKER_HEALTH_PORT {port} cannot be used: {error_name(error)}"
        raise WorkerError("BadSetting", message) from None
    server = ThreadingHTTPServer(("", port), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
    return int(listener.getsockname()[1])
