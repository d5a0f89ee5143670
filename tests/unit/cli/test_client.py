"""The client against a loopback server that answers as a busy or an old API server does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kubernetes.client.configuration import Configuration

from cutover_operator.cluster.client import Kube, KubeError


@pytest.fixture
def answering():
    def serve(*statuses):
        left = list(statuses)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(left.pop(0))
                self.end_headers()
                self.wfile.write(json.dumps({"message": f"{len(left)} left"}).encode())

        server.RequestHandlerClass = Handler
        settings = Configuration(f"http://127.0.0.1:{server.server_port}")
        settings.proxy = None
        return Kube(settings)

    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield serve
        server.shutdown()


def test_c27_a_request_that_was_told_to_wait_is_sent_again(answering):
    assert answering(429, 201).send("POST", "/", {"a": 1}) == {"message": "0 left"}


def test_a_write_that_may_have_landed_is_not_sent_again(answering):
    with pytest.raises(KubeError, match="1 left"):
        answering(500, 201).send("POST", "/", {"a": 1})
