"""One soak. The seed fixes which faults come in which order; their timing is the machine's."""

import math
import random
import signal
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass

from tests.db.harness.processes import PATIENCE
from tests.db.harness.site import STAGES
from tests.db.soak import oracle
from tests.db.soak.tenants import Counsel, Supplier
from tests.db.soak.witness import Witness
from tests.support.proxy import CUTS, Proxy

STEPS = ["claim_batch", "begin_batch", "complete_batch", "settle_batch"]
WORKERS, COUNSELS = 2, 3
_LIVE = "storage_path_still_referenced"

# How many of each in a deck, which is shuffled and dealt until enough faults have happened.
DECK = {
    "cut": 20, "cut_begin": 4, "kill": 4, "kill_before_unlink": 1, "kill_anywhere": 2,
    "freeze": 2, "stall": 1, "end_sessions": 2, "expire_leases": 3, "crash_server": 1,
}  # fmt: skip


@dataclass
class Report:
    faults: Counter
    files: int
    holds: int
    refusals: int
    renames: int
    settled_by_person: int
    violations: dict[str, int]


class Soak:
    def __init__(self, site, seed, *, faults, files, deck=DECK):
        self.site, self.seed, self.history = site, seed, oracle.History()
        self.chance = random.Random(seed)
        self._plan = []
        while len(self._plan) < faults:
            cards = list(Counter(deck).elements())
            self._plan += self.chance.sample(cards, min(len(cards), faults - len(self._plan)))
        self._wanted, self._supplied = files, 0
        self._proxies = [site.enter_context(Proxy(site.server.port)) for _ in range(WORKERS)]
        self._workers, self._delayed = {}, []

    def run(self, progress=lambda done: None):
        site, stopping = self.site, threading.Event()
        site.admin.execute(oracle.INSTALL)
        # Each lapsed lease costs an attempt, and no job here should be given up.
        site.owner.execute("alter table artifact_deletion_jobs alter max_attempts set default 100")
        (site.folder / "links").mkdir()
        witness = Witness(site.root, site.folder / "links")
        self._supplier = Supplier(site, self.history, witness, random.Random(self.seed))
        numbered = list(enumerate(self._supplier.tenants))
        counsels = [
            Counsel(site, self.history, dict(numbered[n::COUNSELS]), self.seed + n)
            for n in range(COUNSELS)
        ]
        site.callback(stopping.set)
        advising = [site.background.submit(counsel.work, stopping) for counsel in counsels]
        site.unlink_worker("storage", "adopt")
        for slot in range(WORKERS):
            self._start(slot)

        for done, fault in enumerate(self._plan, 1):
            self._due = self._wanted * done // len(self._plan)
            getattr(self, fault)(self.chance.randrange(WORKERS))
            for worker in self._workers.values():
                assert worker.running, worker.log.read_text()[-3000:]
            progress(done)

        stopping.set()
        for future in advising:
            future.result()
        self._finish()
        return Report(
            faults=Counter(self._plan),
            files=self._supplied,
            holds=sum(map(len, self.history.holds.values())),
            refusals=sum(map(len, self.history.refusals.values())),
            renames=sum(counsel.renames for counsel in counsels),
            settled_by_person=len(site.audit("artifact.unlink_fence.reconciled")),
            violations=oracle.judge(site.admin, self.history, witness.testify()),
        )

    def cut_begin(self, slot):
        self.cut(slot, ["begin_batch"])

    def cut(self, slot, steps=STEPS):
        fault = self._reach(slot, self.chance.choice(steps), self.chance.choice(CUTS))
        # A late request reaches the server only once its worker has moved on.
        self._deliver_delayed()
        self._delayed.append(fault)

    def kill_before_unlink(self, slot):
        self.kill(slot, ["after begin"])

    def kill(self, slot, stages=STAGES):
        fault = self._reach(slot, *STAGES[self.chance.choice(list(stages))])
        self._kill(slot)
        self._delayed.append(fault)

    def kill_anywhere(self, slot):
        self._reach(slot, *STAGES["after begin"]).deliver.set()
        time.sleep(self.chance.uniform(0, 0.005))
        self._kill(slot)

    def freeze(self, slot):
        """Meanwhile a responder tries to settle its fences, which the oracle would notice."""
        worker, fault = self._workers[slot], self._reach(slot, *STAGES["after begin"])
        worker.signal(signal.SIGSTOP)
        fault.deliver.set()
        self.site.let_time_pass()
        self.site.settle(worker.id, "--yes", "--stopped", exits=None)
        worker.signal(signal.SIGCONT)

    def stall(self, slot):
        """Long enough for holds to be refused."""
        fault = self._reach(slot, *STAGES["after begin"])
        time.sleep(3)
        fault.deliver.set()
        self._supply()

    def end_sessions(self, slot):
        self._reach(slot, self.chance.choice(STEPS), "stall").deliver.set()
        self.site.rows(
            "select pg_terminate_backend(pid) from pg_stat_activity "
            "where datname = current_database() and application_name = 'unlink-worker'"
        )

    def expire_leases(self, slot):
        fault = self._reach(slot, *STAGES[self.chance.choice(list(STAGES))])
        self.site.let_time_pass()
        time.sleep(0.15)
        fault.deliver.set()

    def crash_server(self, slot):
        fault = self._reach(slot, *STAGES[self.chance.choice(list(STAGES))])
        self.site.server.stop(signal.SIGQUIT)
        fault.deliver.set()
        self.site.server.start()
        self.site.admin = self.site.connect("postgres")

    def _reach(self, slot, step, when):
        """Keep work coming until that worker meets the fault."""
        fault = self._proxies[slot].inject(step, when)
        deadline = time.monotonic() + PATIENCE
        while True:
            self._supply()
            if fault.fired.wait(0.25):
                return fault
            assert time.monotonic() < deadline, self._workers[slot].log.read_text()[-3000:]

    def _supply(self):
        self._supplied += self._supplier.supply(max(self._due - self._supplied, 0) + 40)
        self.site.wake_jobs(but=_LIVE)

    def _start(self, slot):
        url = self._proxies[slot].route(self.site.url("worker"))
        self._workers[slot] = self.site.start_worker(lanes=2, DATABASE_URL=url)

    def _kill(self, slot):
        worker = self._workers[slot]
        worker.kill()
        self.history.kills[worker.id] = time.time()
        self._start(slot)
        self._settle_the_dead()

    def _settle_the_dead(self):
        owners = {fence.worker_id for fence in self.site.unresolved()}
        for owner in owners & self.history.kills.keys():
            self.site.settle(owner, "--yes", exits=None)

    def _deliver_delayed(self):
        while self._delayed:
            self._delayed.pop().deliver.set()
        self._settle_the_dead()

    def _finish(self):
        """With the faults over, all that may be erased must be. The oracle counts what is not."""
        unfinished = """
            select concat_ws(' ', status, last_error_class), count(*) from artifact_deletion_jobs
            where deletion_outcome is null and last_error_class is distinct from %s group by 1
        """
        fewest, progressed = math.inf, time.monotonic()
        # A backlog may take any time on a busy machine. Only a queue that stands still is given up.
        while time.monotonic() < progressed + PATIENCE:
            self._deliver_delayed()
            left = Counter(dict(self.site.rows(unfinished, _LIVE)))
            if not left and not self.site.unresolved():
                break
            if left.total() < fewest:
                fewest, progressed = left.total(), time.monotonic()
                self.site.wake_jobs(but=_LIVE)
            else:
                self.site.let_time_pass(but=_LIVE)
            time.sleep(0.5)
        else:
            print(f"the queue stood still with {dict(left)}", file=sys.stderr)
        for worker in self._workers.values():
            worker.stop()
