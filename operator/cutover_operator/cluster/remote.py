"""Running a command in a container, as `kubectl exec` does.

The client library's own exec drops the impersonation headers, and so would act as the wrong user.
"""

import json
import ssl
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlencode

from kubernetes.stream.ws_client import websocket_proxycare
from websocket import ABNF, WebSocket, WebSocketBadStatusException, WebSocketException

from cutover_operator import names
from cutover_operator.cluster.api import Api
from cutover_operator.errors import Failure

_STDIN, _STDOUT, _STDERR, _STATUS = range(4)
# The command goes by stdin, because the API's audit log keeps URLs, and it may name a tenant.
_LAUNCHER = ["python3", "-c", "import json, os; c = json.loads(input()); os.execvp(c[0], c)"]


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: str
    stderr: str


def execute(api: Api, pod: str, command: list[str], timeout: float) -> Result:
    channels: defaultdict[int, bytes] = defaultdict(bytes)
    try:
        with closing(_open(api, pod, timeout)) as socket:
            socket.send_binary(bytes([_STDIN]) + f"{json.dumps(command)}\n".encode())
            while (frame := socket.recv_data())[0] != ABNF.OPCODE_CLOSE:
                if data := frame[1]:
                    channels[data[0]] += data[1:]
    except WebSocketBadStatusException as error:
        status = error.status_code
        raise Failure(f"exec into pod {pod} was refused with HTTP {status}") from error
    except (WebSocketException, OSError):
        pass  # Whether that matters depends on whether the status had come.
    if not channels[_STATUS]:
        raise Failure(f"lost the connection to pod {pod}; the command may or may not have run")
    stdout, stderr = (channels[each].decode(errors="replace") for each in (_STDOUT, _STDERR))
    return Result(_exit_code(channels[_STATUS]), stdout, stderr)


def _exit_code(raw_status: bytes) -> int:
    status = json.loads(raw_status)
    if status["status"] == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", []):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise Failure(status["message"])


def _open(api: Api, pod: str, timeout: float) -> WebSocket:
    settings = api.kube.settings
    _, url, headers, _, _ = api.kube.client.param_serialize(
        "GET", api.path("Pod", pod, "exec"), auth_settings=["BearerToken"]
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), "true")
    query = urlencode({"container": names.WORKER_CONTAINER, "command": _LAUNCHER} | streams, True)
    tls = {
        "cert_reqs": ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE,
        "ca_certs": settings.ssl_ca_cert,
        "certfile": settings.cert_file,
        "keyfile": settings.key_file,
        "server_hostname": settings.tls_server_name,
    }
    options = {"header": headers, "subprotocols": ["v4.channel.k8s.io"], "timeout": timeout or None}
    socket = WebSocket(sslopt={key: value for key, value in tls.items() if value is not None})
    socket.connect(
        f"ws{url.removeprefix('http')}?{query}",
        **websocket_proxycare(options, settings, url, headers),
    )
    return socket
