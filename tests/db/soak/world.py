"""A site with everyone who acts on it, and what goes on there between faults."""

import math
import random
import time
from contextlib import contextmanager

from tests.db.harness.processes import wait_for
from tests.db.soak.accounts import Accounts
from tests.db.soak.artifacts import Artifacts
from tests.db.soak.counsel import Counsel
from tests.db.soak.fleet import Fleet
from tests.db.soak.history import History, every
from tests.db.soak.responder import Responder
from tests.db.soak.volume import Volume
from tests.db.soak.writer import Writer

_ROUND = 30
_DUE = """
    select from artifact_deletion_jobs
    where id = any(%s) and completed_at is null and available_at <= now() limit 1
"""


class World:
    """A calm one has no holds and no writes but uploads and sweeps, unless a fault brings them."""

    def __init__(self, site, seed, *, calm, volume_ms):
        self.site, self.history, self._calm = site, History(), calm
        self._chance = random.Random(seed)
        self.volume = Volume(site, volume_ms)
        self.writer = Writer(site, self.history, self._chance)
        self.accounts = Accounts(self.writer, self.history, self._chance)
        self.artifacts = Artifacts(
            self.writer, self.accounts, self.volume, self.history, self._chance
        )
        self.counsel = Counsel(site, self.history, seed)
        self.responder = Responder(site, self.history)
        self.fleet = Fleet(site, self.history)
        self.files_due = 0

    def start(self):
        self.site.unlink_worker("storage", "adopt")
        self.fleet.start()
        # Two files that went with their directories may pass as missing before a run is
        # recognised. These use that allowance up, so that the oracle need grant none.
        self.artifacts.upload_and_lose(2, attempt="lost")
        self.wait_until_tried(self.artifacts.sweep())
        self.call_counsel()

    def work(self):
        """One round of the application's writes, after which no deferred job need wait."""
        self.artifacts.upload(max(self.files_due - len(self.history.files), _ROUND))
        self.artifacts.sweep()
        self.site.wake_jobs(but="file_missing")
        self.meddle()

    def meddle(self):
        """One of the application's rarer writes."""
        if self._calm:
            return
        weights = {
            self.artifacts.upload_shared: 10,
            self.artifacts.share_queued: 6,
            self.artifacts.replace_result: 6,
            self.artifacts.upload_over_queued: 3,
            self.artifacts.upload_and_lose: 1,
            self.artifacts.begin_import: 1,
            self.accounts.rename: 4,
            self.accounts.transfer: 2,
            self.accounts.reinstall: 1,
        }
        self.writer.follow_up(share=0.2)
        self._chance.choices(list(weights), list(weights.values()))[0]()

    def change_an_owner(self):
        accounts = self.accounts
        writes = [accounts.rename, accounts.transfer, accounts.reinstall]
        self._chance.choice([*writes, self.artifacts.share_queued])()

    def queue(self):
        """New jobs, as a rule for every tenant."""
        for repository in self.accounts.active:
            self.artifacts.upload(2, [repository])
        return self.artifacts.sweep()

    def wait_until_tried(self, jobs, unless=lambda: False):
        """Until each has ended or was put off."""
        wait_for(lambda: not self.site.rows(_DUE, jobs) or unless(), "the workers to try the jobs")

    def call_counsel(self):
        if not self._calm:
            self.counsel.start()

    @contextmanager
    def recess(self):
        """Nothing is held, paused or half written, so a fault's own files meet only that fault."""
        self.come_to_rest()
        yield
        self.lift_protections()
        self.call_counsel()

    def come_to_rest(self):
        self.fleet.deliver_delayed()
        self.responder.settle_the_dead()
        self.counsel.stop()
        self.lift_protections()
        self.writer.follow_up()

    def lift_protections(self):
        self.volume.witness.catch_up()
        for hold in every(self.history.holds):
            hold.close()
        self.site.web.execute(
            "update legal_holds set active = false, released_at = now() where active"
        )
        if self.responder.knows_of_a_refusal():
            self.responder.resume_tenants()

    def drain(self, patience):
        """With the faults over, everything must end. The oracle counts what does not."""
        self.come_to_rest()
        self.site.let_time_pass()
        self.artifacts.expire_all()
        fewest, progressed = math.inf, time.monotonic()
        # A backlog may take any time on a busy machine. Only one that stands still is given up.
        while (left := self._work_left()) and time.monotonic() < progressed + patience:
            if left < fewest:
                fewest, progressed = left, time.monotonic()
                self.site.wake_jobs()
            else:
                self.responder.settle_the_dead()
                self.responder.decide_on_waiting_jobs()
                self.writer.follow_up()
                self.artifacts.expire_all()
                self.site.let_time_pass()
            time.sleep(0.5)
        self.fleet.require_running()
        # A worker that is asked to stop would write what it owes, and so hide that it had not.
        for slot in list(self.fleet.workers):
            self.fleet.kill(slot)

    def _work_left(self):
        tables = [
            "artifacts",
            "artifact_deletion_jobs where completed_at is null"
            " or status = 'dead_letter' and last_error_class = 'lease_expired'",
            "artifact_unlink_fences where settled_at is null",
        ]
        if self.site.value("select to_regclass('deletion_cutover.owed_audit')"):
            tables.append("deletion_cutover.owed_audit")
        counts = " + ".join(f"(select count(*) from {table})" for table in tables)
        return self.site.value(f"select {counts}") + len(self.writer.follow_ups)
