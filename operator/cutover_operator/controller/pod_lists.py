"""Lists a namespace's pods, once for all of its cutovers where a recent list will do."""

import threading
import time

from cutover_operator.controller.api import Api
from cutover_operator.decision.world import Pod
from cutover_operator.inventory.pods import read_pod


class PodList:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._began = float("-inf")
        self._pods: list[Pod] = []

    def since(self, moment: float) -> list[Pod]:
        """A list that began no earlier than this monotonic time. A watch is only ever a hint."""
        with self._lock:
            if self._began < moment:
                began = time.monotonic()
                self._pods = [read_pod(body) for body in self._api.items("Pod")]
                self._began = began
            return self._pods
