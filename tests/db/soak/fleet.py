"""The workers, each behind a proxy of its own."""

import signal
import time

from tests.db.harness.processes import obeying_permissions, wait_for
from tests.support.proxy import Proxy

WORKERS = 2
_ANSWER_SECONDS = 10
_SESSIONS = "select from pg_stat_activity where application_name = 'unlink-worker'"


class Fleet:
    def __init__(self, site, history):
        self._site, self._history = site, history
        self.proxies = [site.enter_context(Proxy(site.server.port)) for _ in range(WORKERS)]
        self.workers = {}
        # Faults that still keep a request from the server.
        self.delayed = []

    def start(self):
        for slot, proxy in enumerate(self.proxies):
            if slot not in self.workers:
                url = proxy.route(self._site.url("worker"))
                self.workers[slot] = self._site.start_worker(
                    lanes=2, prefix=obeying_permissions(), DATABASE_URL=url
                )

    def stop(self):
        """Each finishes its batch. Afterwards nothing that one has sent is still under way."""
        self.deliver_delayed()
        for worker in self.workers.values():
            worker.wait_event("started")
            worker.signal(signal.SIGTERM)
        for slot, worker in list(self.workers.items()):
            worker.wait()
            self._bury(slot)
        wait_for(lambda: not self._site.rows(_SESSIONS), "the workers' sessions to end")

    def kill(self, slot):
        self.workers[slot].wait_event("started")
        self.workers[slot].kill()
        self._bury(slot)

    def end_sessions(self):
        self.deliver_delayed()
        self._site.rows(_SESSIONS.replace("select", "select pg_terminate_backend(pid)"))

    def deliver_delayed(self):
        while self.delayed:
            fault = self.delayed.pop()
            fault.deliver.set()
            if fault.when == "late":
                # No answer comes if the server had just ended that session.
                fault.finished.wait(_ANSWER_SECONDS)

    def expect_complaints(self):
        """A function that says whether, from now on, each worker has blamed the volume."""
        before = {worker: _complaints_of(worker) for worker in self.workers.values()}
        return lambda: all(_complaints_of(worker) > count for worker, count in before.items())

    def require_running(self):
        for worker in self.workers.values():
            assert worker.running, worker.log.read_text()[-3000:]

    def _bury(self, slot):
        self._history.deaths[self.workers.pop(slot).id] = time.time()


def _complaints_of(worker):
    return sum("Volume" in event["reason"] for event in worker.events("waiting"))
