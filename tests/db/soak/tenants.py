"""The application during a soak: it queues files, places and releases holds, and renames."""

import random
import time

import psycopg

from tests.db.soak.oracle import File, Span
from tests.support import application, seed

TENANTS = 12


class Supplier:
    """Most files are plain. A few are shared, still live, or were never there."""

    def __init__(self, site, history, witness, chance):
        self._site, self._history, self._witness, self._chance = site, history, witness, chance
        self.tenants = seed.add_tenants(site.web, [f"Tenant-{n}" for n in range(TENANTS)])
        for tenant in self.tenants[:3]:
            application.suspend_as_user(site.web, tenant)

    def supply(self, count):
        with psycopg.connect(self._site.url("web")) as connection:
            jobs = seed.add_jobs(connection, self.tenants, -(-count // TENANTS))
            present = []
            for job in jobs:
                file = File([self.tenants.index(job.tenant)], [job.id])
                other, luck = self._chance.randrange(TENANTS), self._chance.random()
                alias = job.path.replace("/", self._chance.choice(["/", "//", "/./"]))
                if luck < 0.03:
                    file.owners.append(other)
                    file.jobs.append(seed.add_job(connection, self.tenants[other], alias).id)
                elif luck < 0.035:
                    file.live = bool(seed.add_artifact(connection, self.tenants[other], alias))
                if luck < 0.99:
                    present.append(job.path)
                self._history.files[job.path] = file
            seed.write_files(self._site.root, present)
            self._witness.watch(present)
        return len(present)


class Counsel:
    """Looks after some tenants, one action at a time, so that it always knows their state."""

    def __init__(self, site, history, tenants, seed_value):
        self._site, self._history, self._tenants = site, history, tenants
        self._chance = random.Random(seed_value)
        self._logins = {number: [tenant.login] for number, tenant in tenants.items()}
        self.renames = 0

    def work(self, stopping):
        while True:
            try:
                with psycopg.connect(self._site.url("web"), autocommit=True) as self._web:
                    self._clear_up()
                    while not stopping.is_set():
                        self._hold(self._chance.choice(list(self._tenants)))
                    self._clear_up()
                    return
            except psycopg.OperationalError as error:
                if error.sqlstate and error.diag.severity_nonlocalized == "ERROR":
                    raise
                time.sleep(0.1)

    def _hold(self, number):
        login = self._chance.choice(self._logins[number])
        spelling = self._chance.choice([login, login.upper(), f" {login} "])
        sent = time.time()
        try:
            hold = seed.add_hold(self._web, spelling)
        except psycopg.Error as error:
            if error.sqlstate != "B4401":
                raise
            refused = time.time()
            self._history.refusals[number].append(Span(sent, refused))
            time.sleep(self._chance.uniform(1.5, 2.5))
            self._history.pauses[number].append(Span(refused, time.time()))
            self._resume([login])
            return

        acknowledged = time.time()
        try:
            if self._chance.random() < 0.1:
                self._rename(number)
            time.sleep(self._chance.uniform(0.05, 0.4))
        finally:
            self._history.holds[number].append(Span(acknowledged, time.time()))
        seed.release_hold(self._web, hold)

    def _rename(self, number):
        login = f"Tenant-{number}-{self._chance.getrandbits(32)}"
        try:
            application.rename(self._web, self._tenants[number], login)
        except psycopg.Error as error:
            if error.sqlstate != "B4401":
                raise
        else:
            self._logins[number].append(login)
            self.renames += 1

    def _clear_up(self):
        """After a lost connection, a hold or a pause may stand that we never heard of."""
        logins = [login.lower() for names in self._logins.values() for login in names]
        self._web.execute(
            "update legal_holds set active = false "
            "where active and lower(btrim(tenant_id)) = any(%s)",
            [logins],
        )
        self._resume(logins)

    def _resume(self, logins):
        with psycopg.connect(self._site.url("worker")) as responder:
            responder.execute(
                "select deletion_cutover.resume(login, 'responder') from unnest(%s::text[]) login",
                [logins],
            )
