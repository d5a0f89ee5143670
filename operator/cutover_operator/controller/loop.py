"""One thread for each cutover: observe, decide, store the status, act, wait."""

import logging
import threading
import time
import traceback
from collections import deque
from dataclasses import replace

from cutover_operator import names
from cutover_operator.cluster import reads, writes
from cutover_operator.cluster.api import Api
from cutover_operator.cluster.client import KubeError
from cutover_operator.cluster.views import Pod
from cutover_operator.controller import events
from cutover_operator.controller.act import Actor
from cutover_operator.controller.cache import Cache
from cutover_operator.controller.inbox import Inbox, News
from cutover_operator.controller.logins import Logins
from cutover_operator.controller.observe import Observer
from cutover_operator.decision import actions as do
from cutover_operator.decision import matching
from cutover_operator.decision.blockers import Blockers
from cutover_operator.decision.decide import decide
from cutover_operator.decision.world import Failure, World
from cutover_operator.resources.cutover import DeletionCutover
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import CutoverStatus, Phase

_log = logging.getLogger(__name__)

# A watch can go silent and the database has none, so every wait ends by itself.
_BUSY_SECONDS = 3.0
_RESTING_SECONDS = 15.0
_RELIST_SECONDS = 60.0
_FIRST_RETRY_SECONDS = 0.05
# While pods stop, each of their events is answered from surroundings no older than this.
_REUSE_SECONDS = 5.0
_STUCK_SECONDS = 300.0
_WAITING_FOR_PEOPLE = (Reason.SIGNOFF_MISSING, Reason.DELETION_PAUSED)
_CHANGES_PODS = do.PodAction | do.OpenDesk
_SEEN_BY_WATCH = (do.KeepPod, do.DeletePod, do.ReleasePod, do.Scale, do.Nudge, do.RunPreflight)


class Loop(threading.Thread):
    def __init__(self, api: Api, name: str, uid: str, cache: Cache, two_people: bool) -> None:
        super().__init__(name=f"{api.namespace}/{name}", daemon=True)
        say = Blockers(api.namespace, name)
        self.namespace, self.cutover_name, self._uid = api.namespace, name, uid
        self.inbox = Inbox()
        self.logins = Logins(api, say)
        self.cutover: DeletionCutover | None = None
        self.is_current = False
        self.finished = False
        self._api = api
        self._observer = Observer(api, say, cache, self.logins, two_people)
        self._actor = Actor(api, say, self.logins, lambda: self.inbox.put(News.OTHER))
        self._deadline = time.monotonic() + _STUCK_SECONDS
        self._departed: deque[Pod] = deque()
        self._surroundings: World | None = None
        self._reuse_until = 0.0
        self._done: list[do.Action] = []
        self._failure: Failure | None = None
        self._last_actions: list[do.Action] = []
        self._announced: CutoverStatus | None = None
        self._retry = _FIRST_RETRY_SECONDS

    @property
    def is_stuck(self) -> bool:
        return not self.finished and (time.monotonic() > self._deadline or not self.is_alive())

    def notice_pod(self, pod: Pod, departed: bool) -> None:
        """Called by the watch, for every pod of the namespace."""
        cutover = self.cutover
        # Its last state may be the only proof that it stopped.
        if departed and not (cutover and cutover.status.gated_at):
            self._departed.append(pod)
        if not cutover:
            return
        status, claim = cutover.status, cutover.spec.storage.claim_name
        old = status.plan.terms.old_workloads if status.plan else []
        is_tracked = any(each.uid == pod.uid for each in status.pods)
        is_old = is_tracked or matching.old_workload_of(pod, old, claim)
        if pod.labels.get(names.CUTOVER_LABEL) == self.cutover_name:
            matters = pod.trouble is not None or pod.exit_code is not None
        elif is_old:
            # A pod on its way out says nothing new until it has stopped.
            matters = departed or not pod.deadline or bool(pod.proof) or pod.abandoned
            matters &= not any(p.uid == pod.uid and p.proof for p in status.pods)
        else:
            matters = pod.writes(claim)
        if matters:
            self.inbox.put(News.PODS)

    def run(self) -> None:
        news = {News.OTHER}
        while not self.finished:
            self._deadline = time.monotonic() + _STUCK_SECONDS
            try:
                wait = self._pass(news)
            except KubeError as error:
                wait = self._back_off()
                if error.status != 409:
                    self.is_current = False
                    _log.warning("%s: %s", self.name, error)
            except Exception as error:
                # An unforeseen error's text may quote a credential. Where it happened cannot.
                where = "".join(traceback.format_tb(error.__traceback__))
                _log.error("%s: unexpected %s\n%s", self.name, type(error).__name__, where)
                self.is_current, wait = False, self._back_off()
            news = self.inbox.wait(wait)
        self._actor.preparation.cancel()
        self.logins.close()

    def _pass(self, news: set[News]) -> float:
        """Returns how long to wait for news."""
        reuse = news == {News.PODS} and time.monotonic() < self._reuse_until
        reuse_until, self._reuse_until = self._reuse_until, 0
        if not reuse:
            cutover = reads.cutover(self._api, self.cutover_name)
            if not cutover or cutover.metadata.uid != self._uid:
                self.finished = True
                return 0
            self.cutover = cutover
            self._surroundings = self._observer.surroundings(self.cutover)
            reuse_until = time.monotonic() + _REUSE_SECONDS
        assert self.cutover
        assert self._surroundings
        earlier = self.cutover.status
        self._announced = self._announced or earlier
        world = replace(self._surroundings, cutover=self.cutover)
        world = self._observer.complete(world, self._pods_age(earlier, news))
        departed = list(self._departed)
        decision = decide(replace(world, departed=departed, done=self._done, failure=self._failure))
        actions = decision.actions + decision.chores

        if decision.status != earlier or actions:
            self.cutover = writes.store_status(self._api, self.cutover, decision.status)
            self.inbox.expect_echo(self.cutover.metadata.resource_version)
        for _ in departed:
            self._departed.popleft()
        self.is_current = True
        self._done, self._failure = self._actor.run(self.cutover, decision)

        watched = not self._failure and all(isinstance(a, _SEEN_BY_WATCH) for a in actions)
        if watched and decision.status.phase == Phase.QUIESCING and decision.status.locked_at:
            self._reuse_until = reuse_until
        events.announce(self._api, self.cutover, self._announced)
        self._announced = decision.status
        return self._next_wait(decision.status, actions, watched)

    def _pods_age(self, status: CutoverStatus, news: set[News]) -> float:
        """Where no proof rests on it, an earlier list will do until the watch says otherwise."""
        quiet = News.PODS not in news if status.gated_at else not (news or status.database_identity)
        if not quiet or any(isinstance(action, _CHANGES_PODS) for action in self._last_actions):
            return 0
        return _RELIST_SECONDS if _is_resting(status) else _RESTING_SECONDS

    def _next_wait(self, status: CutoverStatus, actions: list[do.Action], watched: bool) -> float:
        repeated = list(map(type, actions)) == list(map(type, self._last_actions))
        self._last_actions = actions
        if self._failure or (actions and repeated and not watched):
            return self._back_off()
        self._retry = _FIRST_RETRY_SECONDS
        if not watched:
            return 0
        return _RESTING_SECONDS if _is_resting(status) and not actions else _BUSY_SECONDS

    def _back_off(self) -> float:
        self._retry = min(self._retry * 2, _BUSY_SECONDS)
        return self._retry


def _is_resting(status: CutoverStatus) -> bool:
    settled = status.phase in (Phase.AWAITING_APPROVAL, Phase.ABORTED, Phase.ACTIVE, Phase.PAUSED)
    return settled and all(blocker.reason in _WAITING_FOR_PEOPLE for blocker in status.blockers)
