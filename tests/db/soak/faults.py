"""Each public method is a fault. It begins and ends with a site that works."""

import signal
import threading
import time

from tests.db.harness.processes import PATIENCE, wait_for
from tests.db.harness.site import STAGES
from tests.db.soak.fleet import WORKERS
from tests.db.soak.history import new_id
from tests.support import seed
from tests.support.proxy import CUTS

_STEPS = ["claim_batch", "begin_batch", "complete_batch", "settle_batch"]
_ATTEMPTS_OF_A_JOB = 8
_ROUNDS_TO_FIRE = 20
_BACKLOG = """
    select status, last_error_class, count(*) from artifact_deletion_jobs
    where completed_at is null group by 1, 2
"""


class Faults:
    def __init__(self, world, chance):
        self._world, self._chance = world, chance
        self._site, self._fleet, self._volume = world.site, world.fleet, world.volume
        self._artifacts = world.artifacts

    def cut(self, steps=_STEPS, cuts=CUTS):
        _, fault = self._reach(self._chance.choice(steps), self._chance.choice(cuts))
        # A late request reaches the server only once its worker has moved on.
        self._fleet.deliver_delayed()
        self._fleet.delayed.append(fault)
        self._world.responder.settle_the_dead()

    def cut_begin(self):
        self.cut(["begin_batch"])

    def lose_begin(self):
        self.cut(["begin_batch"], ["before"])

    def kill(self, stage=None):
        slot, fault = self._park(stage)
        self._replace(slot)
        self._fleet.delayed.append(fault)

    def kill_before_unlink(self):
        self.kill("after begin")

    def kill_anywhere(self):
        slot, fault = self._park("after begin")
        fault.deliver.set()
        time.sleep(self._chance.uniform(0, 0.005))
        self._replace(slot)

    def freeze(self):
        """Meanwhile a hasty responder tries to settle its fences, which the oracle would notice."""
        slot, fault = self._park("after begin")
        worker = self._fleet.workers[slot]
        worker.signal(signal.SIGSTOP)
        self._site.let_time_pass()
        self._site.settle(worker.id, "--yes", "--stopped", exits=None)
        fault.deliver.set()
        worker.signal(signal.SIGCONT)

    def slow_batch(self):
        """Short enough for every write to wait it out."""
        self._write_while_parked(0.2)

    def stall(self):
        """Long enough for holds and writes to be refused."""
        self._write_while_parked(3)

    def end_sessions(self):
        _, fault = self._reach(self._chance.choice(_STEPS), "stall")
        self._fleet.delayed.append(fault)
        self._fleet.end_sessions()

    def expire_leases(self):
        _, fault = self._park()
        self._site.let_time_pass()
        time.sleep(0.15)
        fault.deliver.set()

    def crash_server(self):
        """The holds and pauses of that moment are left standing until the workers are back."""
        self._fleet.deliver_delayed()
        self._crash(self._park()[1])
        self._world.call_counsel()

    def refuse_hold(self, then_crash=False):
        with self._world.recess():
            slot, fault = self._park("after begin")
            its = f"worker_id = '{self._fleet.workers[slot].id}' and settled_at is null"
            # The worker's other lane goes on, so a hold on one of its tenants lands.
            for login in {fence.tenant_key for fence in self._site.fences(its)}:
                if not self._world.counsel.place(self._site.web, login):
                    break
            if then_crash:
                self._crash(fault)
            else:
                fault.deliver.set()
                wait_for(lambda: not self._site.fences(its), "the fences to be settled")
                self._world.wait_until_tried(self._world.queue())

    def crash_after_refusal(self):
        self.refuse_hold(then_crash=True)

    def restore_backup(self):
        """The backup lacks holds that the workers have seen.

        Every tenant is held, so nothing is erased meanwhile and the oracle loses no record.
        """
        world, site = self._world, self._site
        with world.recess():
            self._fleet.stop()
            world.responder.settle_the_dead()
            jobs = world.queue()
            backup = site.server.copy_data("backup")
            accounts = {repository.account for repository in world.accounts.repositories}
            # Padded, so that the application's own begin does not keep the files for us.
            spellings = {f" {list(account.names)[-1]} " for account in accounts}
            for spelling in spellings:
                world.counsel.place(site.web, spelling)
            self._fleet.start()
            world.wait_until_tried(jobs)

            site.server.put_back(backup)
            site.restart_server()
            world.wait_until_tried(jobs, unless=world.responder.sees_all_paused)
            for spelling in spellings:
                seed.add_hold(site.web, spelling)
            # 0.1.0 knows no such flag, and needs none.
            if site.resume(exits=None).status:
                site.resume("--restored")
            world.responder.resume_tenants()
            world.responder.decide_on_waiting_jobs()

    def upload_over_job(self):
        with self._world.recess():
            self._world.wait_until_tried(self._artifacts.upload_over_queued())

    def read_only_volume(self):
        """For as long as it would take to use up a job's attempts."""
        with self._world.recess():
            files = self._artifacts.upload(20, attempt=new_id())
            have_complained = self._fleet.expect_complaints()
            with self._volume.read_only(files):
                jobs = self._artifacts.sweep()
                for _ in range(_ATTEMPTS_OF_A_JOB):
                    self._world.wait_until_tried(jobs, unless=have_complained)
                    self._site.wake_jobs()

    def absent_subtree(self):
        with self._world.recess():
            repository = self._chance.choice(self._world.accounts.active)
            count = self._chance.randint(1, 20)
            files = self._artifacts.upload(count, [repository], attempt=new_id())
            with self._volume.without_subtree_of(files):
                self._world.wait_until_tried(self._artifacts.sweep())
            self._site.wake_jobs()

    def absent_volume(self):
        """It goes while a batch is under way."""
        with self._world.recess():
            _, fault = self._park()
            self._fleet.delayed.append(fault)
            self._run_on(self._volume.empty_directory())

    def stale_volume(self):
        """A copy can be told from the volume only once a worker has erased something since."""
        with self._world.recess():
            copy = self._volume.copy()
            files = self._artifacts.upload(20)
            self._artifacts.sweep()
            wait_for(lambda: not all(map(self._volume.has, files)), "a file to be erased")
            self._run_on(copy)

    def _run_on(self, wrong_root):
        """A worker keeps the root that it opened, so it takes new ones to meet another."""
        with self._volume.replaced_by(wrong_root):
            self._fleet.stop()
            jobs = self._world.queue()
            self._fleet.start()
            self._world.wait_until_tried(jobs, unless=self._fleet.expect_complaints())
            self._fleet.stop()
        self._fleet.start()

    def _write_while_parked(self, seconds):
        _, fault = self._park("after begin")
        threading.Timer(seconds, fault.deliver.set).start()
        self._world.change_an_owner()
        while not fault.deliver.wait(seconds / 20):
            self._world.meddle()

    def _crash(self, parked):
        self._site.server.stop(signal.SIGQUIT)
        parked.deliver.set()
        self._world.counsel.stop()
        self._site.restart_server()
        self._world.wait_until_tried(self._world.queue())
        self._world.lift_protections()
        self._world.responder.resume_tenants()

    def _replace(self, slot):
        self._fleet.kill(slot)
        self._fleet.start()
        self._world.responder.settle_the_dead()

    def _park(self, stage=None):
        return self._reach(*STAGES[stage or self._chance.choice(list(STAGES))])

    def _reach(self, step, when):
        """Keep work coming until one of the workers meets the fault. Returns its slot too."""
        slot = self._chance.randrange(WORKERS)
        proxy, deadline = self._fleet.proxies[slot], time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            fault = proxy.inject(step, when)
            for _ in range(_ROUNDS_TO_FIRE):
                self._world.work()
                if fault.fired.wait(0.15):
                    return slot, fault
                self._world.responder.settle_the_dead()
            # A session that the server had just ended may have taken the fault with it.
            proxy.disarm()
            fault.deliver.set()
        raise TimeoutError(f"no {step} came, with this backlog: {self._site.rows(_BACKLOG)}")
