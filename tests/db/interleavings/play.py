"""One order of a scenario: its own tenants and files, and the sessions that act on them."""

from uuid import uuid4

import psycopg

from fence_db.protocol import pauses
from fence_db.protocol.batches import Batches
from tests.db.interleavings import timeless, writes
from tests.db.interleavings.batch import begin, erase, write_owed_audit
from tests.db.interleavings.guarantees import Guarantees, Paused
from tests.db.interleavings.stepper import A_FENCE, NOTHING, Session

_LET_TIME_PASS = """
    update artifact_deletion_jobs
    set available_at = least(available_at, now()),
        lease_expires_at = lease_expires_at - interval '1 day'
    where id = any(array(
        select id from artifact_deletion_jobs
        where installation_id = any(%s) and completed_at is null for update skip locked
    ))
"""
_SHELVE = """
    with jobs as (
        update artifact_deletion_jobs
        set available_at = 'infinity', lease_expires_at = lease_expires_at + interval '1 year'
        where installation_id = any(%s) and completed_at is null
    )
    update artifacts set retention_until = null where run_id = any(%s)
"""


class Play:
    def __init__(self, stage):
        self._stage, self._site = stage, stage.site
        self._web = stage.client("web", "web")
        self._tenants = []
        self.guarantees = Guarantees(stage.site)

    def new_name(self):
        return f"n{uuid4().hex}"

    def tenant(self):
        tenant = self._site.tenant(self.new_name())
        self._tenants.append(tenant)
        return tenant

    def held_tenant(self):
        tenant = self.tenant()
        self.given(writes.hold(tenant.login))
        return tenant

    def queued_file(self, tenant):
        path = self.new_name()
        self.given(writes.add_job(tenant, path))
        return path

    def co_owner(self, path):
        """A tenant that had an artifact there. The application's own guards overlook it."""
        tenant = self.tenant()
        self.given(writes.add_artifact(tenant, path), writes.delete_artifacts(path))
        return tenant

    def given(self, *earlier):
        for write in earlier:
            write.send(self._site.web)
            self._acknowledge(write)

    def batch(self, name="worker", *, size=10, late=False, then=erase, may_wait_for=NOTHING):
        """A `late` one claims when every lease has run out. `then` follows its fences."""
        client = self._stage.client(name, "worker")
        batches = Batches(client.connection, name)

        def steps():
            yield "claim"
            if late:
                self._site.admin.execute(_LET_TIME_PASS, [self._installations])
            if jobs := batches.claim(size):
                self.guarantees.claimed(jobs)
                yield from begin(batches, jobs, self.guarantees, then)

        return Session(client, steps(), may_wait_for)

    def application(self, *transaction, may_wait_for=A_FENCE, **options):
        return Session(self._web, self._write(self._web, transaction, **options), may_wait_for)

    def responder(self, write, may_wait_for=A_FENCE):
        client = self._stage.client("responder", "migrator")
        return Session(client, self._write(client, [write]), may_wait_for)

    def finish(self):
        """Time passes, and a last batch has its chance at every job."""
        last = self.batch(late=True)
        last.skip_to(None)
        write_owed_audit(last.client.connection)
        self.guarantees.check_end(self._installations)

    def clear_away(self):
        """So that no later order claims a job of this one, sweeps its files, or is paused by it."""
        runs = [tenant.run_id for tenant in self._tenants]
        self._site.admin.execute(_SHELVE, [self._installations, runs])
        worker = self._stage.client("worker", "worker").connection
        pauses.record_refusals(worker)
        if Paused(None) in self.guarantees.facts:
            pauses.lift(worker, None, "responder")

    @property
    def _installations(self):
        return [tenant.installation_id for tenant in self._tenants]

    def _write(self, client, transaction, *, gives_up=False, may_fail_with=None):
        connection, write = client.connection, transaction[0]
        yield write.name
        try:
            with connection.transaction():
                if gives_up:
                    connection.execute(timeless.GIVE_UP_AT_ONCE)
                write.send(connection)
                for write in transaction[1:]:
                    yield write.name
                    write.send(connection)
                yield "commit"
        except psycopg.Error as error:
            self.guarantees.refused(write, error.sqlstate, may_fail_with)
        else:
            self._acknowledge(writes.together(*transaction))

    def _acknowledge(self, write):
        self.guarantees.facts = (self.guarantees.facts | set(write.makes)) - set(write.ends)
