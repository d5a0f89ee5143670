"""The loops of all cutovers, and which of them an event concerns."""

from weakref import WeakValueDictionary

from cutover_operator import names
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import Kube
from cutover_operator.cluster.pods import read_pod
from cutover_operator.cluster.workloads import read_workers
from cutover_operator.controller.cache import Cache
from cutover_operator.controller.inbox import News
from cutover_operator.controller.loop import Loop
from cutover_operator.resources.base import Json


class Fleet:
    def __init__(self, kube: Kube, two_people: bool) -> None:
        self._kube = kube
        self._two_people = two_people
        self._loops: dict[str, Loop] = {}
        self._caches: WeakValueDictionary[str, Cache] = WeakValueDictionary()

    @property
    def loops(self) -> list[Loop]:
        return [loop for loop in list(self._loops.values()) if not loop.finished]

    def on_cutover(self, body: Json, removed: bool) -> None:
        metadata = body["metadata"]
        self._loops = {uid: loop for uid, loop in self._loops.items() if not loop.finished}
        if loop := self._loops.get(metadata["uid"]):
            loop.inbox.put_version(metadata["resourceVersion"])
        elif not removed:
            api = Api(self._kube, metadata["namespace"])
            cache = self._caches.setdefault(api.namespace, Cache())
            loop = Loop(api, metadata["name"], metadata["uid"], cache, self._two_people)
            loop.start()
            self._loops[metadata["uid"]] = loop

    def on_signoff(self, body: Json, removed: bool) -> None:
        for loop in self._near(body):
            if loop.cutover_name == body["spec"]["cutoverName"]:
                loop.inbox.put(News.OTHER)

    def on_pod(self, body: Json, removed: bool) -> None:
        if loops := self._near(body):
            pod = read_pod(body)
            for loop in loops:
                loop.notice_pod(pod, removed)

    def on_deployment(self, body: Json, removed: bool) -> None:
        name = body["metadata"]["name"]
        for loop in self._near(body):
            if not (cutover := loop.cutover):
                continue
            status = cutover.status
            if name == names.workers_name(loop.cutover_name):
                workers = read_workers(body)
                ready = status.workers.ready if status.workers else 0
                is_off = removed or workers.trouble or not workers.revision
                matters = bool(is_off) or workers.rolled_out or workers.ready != ready
            else:
                is_old = f"Deployment/{name}" in map(str, cutover.spec.old_workers.workloads)
                # While its pods stop, only they matter. Afterwards, only a wish for more does.
                returning = status.gated_at and (body["spec"]["replicas"] or status.warnings)
                matters = is_old and bool(not status.locked_at or returning)
            if matters:
                loop.inbox.put(News.OTHER)

    def _near(self, body: Json) -> list[Loop]:
        return [loop for loop in self.loops if loop.namespace == body["metadata"]["namespace"]]
