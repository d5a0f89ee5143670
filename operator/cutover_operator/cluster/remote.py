"""Running a command in a container, as `kubectl exec` does.

The client library's own exec drops the impersonation headers, and so would act as the wrong user.
"""

import json
import ssl
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlencode

from kubernetes.stream.ws_client import websocket_proxycare
from websocket import ABNF, WebSocket, WebSocketBadStatusException, WebSocketException

from cutover_operator import names
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError, message_in
from cutover_operator.errors import Failure

_STDIN, _STDOUT, _STDERR, _STATUS = range(4)


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: str


def execute(
    api: Api,
    pod: str,
    launcher: list[str],
    command: list[str],
    timeout: float,
    tell: Callable[[str], None],
) -> Result:
    """`tell` gets each line of stderr as it comes. `timeout` is the longest silence."""
    channels: defaultdict[int, bytes] = defaultdict(bytes)
    try:
        with closing(_open(api, pod, launcher, timeout)) as socket:
            # By stdin, because the API's audit log keeps URLs, and it may name a tenant.
            socket.send_binary(bytes([_STDIN]) + f"{json.dumps(command)}\n".encode())
            while (frame := socket.recv_data())[0] != ABNF.OPCODE_CLOSE:
                if data := frame[1]:
                    channels[data[0]] += data[1:]
                *lines, channels[_STDERR] = channels[_STDERR].split(b"\n")
                for line in lines:
                    tell(line.decode(errors="replace"))
    except WebSocketBadStatusException as error:
        raise KubeError(error.status_code, message_in(error.resp_body or b"")) from error
    except (WebSocketException, OSError):
        pass  # Whether that matters depends on whether the status had come.
    if not channels[_STATUS]:
        raise Failure(f"lost the connection to pod {pod}; the command may or may not have run")
    return Result(_exit_code(channels[_STATUS]), channels[_STDOUT].decode(errors="replace"))


def _exit_code(raw_status: bytes) -> int:
    status = json.loads(raw_status)
    if status["status"] == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", []):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise Failure(status["message"])


def _open(api: Api, pod: str, launcher: list[str], timeout: float) -> WebSocket:
    settings = api.kube.settings
    _, url, headers, _, _ = api.kube.client.param_serialize(
        "GET", api.path("Pod", pod, "exec"), auth_settings=["BearerToken"]
    )
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), "true")
    query = urlencode({"container": names.WORKER_CONTAINER, "command": launcher} | streams, True)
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
