"""Lists a namespace's pods, once for all of its cutovers where a recent list will do."""

import time
from concurrent.futures import ThreadPoolExecutor

from cutover_operator.controller.api import Api
from cutover_operator.decision.world import Pod
from cutover_operator.inventory.pods import read_pod


class PodList:
    def __init__(self, api: Api) -> None:
        self._api = api
        # malloc keeps freed pages for the thread that used them, so only one thread lists.
        self._lister = ThreadPoolExecutor(1)
        self._began = float("-inf")
        self._pods: list[Pod] = []

    def since(self, moment: float) -> list[Pod]:
        """A list that began no earlier than this monotonic time. A watch is only ever a hint."""
        return self._lister.submit(self._list, moment).result()

    def _list(self, moment: float) -> list[Pod]:
        if self._began < moment:
            began = time.monotonic()
            self._pods = [read_pod(body) for body in self._api.items("Pod")]
            self._began = began
        return self._pods
