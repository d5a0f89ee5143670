"""A database in which nothing depends on the machine's speed. No lock or check is changed."""

from fence_db.connection import Database
from tests.db.harness.processes import PATIENCE
from tests.db.interleavings.routines import rewrite

# For one transaction, in which a guard's wait has run out as soon as it begins.
GIVE_UP_AT_ONCE = "set local interleavings.hold_wait = '-1 second'"
_HOLD_WAIT = """
    create or replace function deletion_cutover.hold_wait() returns interval language sql stable
    return coalesce(nullif(current_setting('interleavings.hold_wait', true), ''), '1 day')::interval
"""

# In place of its sleep, a poll queues for a lock that the stepper has.
_NAP = "pg_advisory_lock(0, pg_backend_pid()), pg_advisory_unlock(0, pg_backend_pid())"

_LONG_TIMEOUT = r"SET lock_timeout TO '\d+s'"
# This only tries a lock. The connection's name shows it, or it could be taken for a wait.
_SHORT_TIMEOUT = r"(SET|set local) lock_timeout (?:TO|=) '1ms'(;?)"

_WAITS = """
    select pid, waitstart, case
        when (locktype, classid, objid, objsubid) = ('advisory', 0, pid, 2) then 'a fence'
        else 'a lock'
    end
    from pg_locks
    where not granted and waitstart is not null and pid = any(%s)
        and (select application_name from pg_stat_get_activity(pid)) <> 'trying'
    order by pid
"""

_TABLES = """
    select oid::regclass::text from pg_class where relkind = 'r'
        and relnamespace in ('deletion_cutover'::regnamespace, 'public'::regnamespace)
"""


class PatientDatabase(Database):
    """The product's connection, without its time limits."""

    def run(self, query, values=None, timeout=None):
        return self.run_bare(query, values, PATIENCE)

    def transaction(self):
        return super().transaction(idle_limit=0)


class Waits:
    """Shows which connections wait, and lets one that polls for a fence look again."""

    def __init__(self, site):
        self._admin = site.connect("postgres")

    def watch(self, pid):
        self._admin.execute("select pg_advisory_lock(0, %s)", [pid])

    def of(self, pids):
        """What each waits for, or None unless all wait."""
        seen = self._admin.execute(_WAITS, [pids]).fetchall()
        # Locks and names are read apart. Only between two sights of one wait is its name certain.
        if len(seen) == len(pids) and seen == self._admin.execute(_WAITS, [pids]).fetchall():
            return {pid: cause for pid, _, cause in seen}
        return None

    def poll_once(self, pid):
        self._admin.execute("select pg_advisory_unlock(0, %s), pg_advisory_lock(0, %s)", [pid, pid])

    def disconnect(self, pid):
        self._admin.execute("select pg_terminate_backend(%s, %s)", [pid, 1000 * PATIENCE])


def stop_clocks(site):
    """For the connections that are opened afterwards."""
    admin = site.admin
    admin.execute(_HOLD_WAIT)
    rewrite(admin, ".*", r"pg_sleep\([\d.]+\)", _NAP)
    rewrite(admin, ".*", _LONG_TIMEOUT, "set lock_timeout = 0 set application_name = 'waiting'")
    rewrite(admin, ".*", _SHORT_TIMEOUT, r"\g<0> \1 application_name = 'trying'\2")
    # The stepper finds deadlocks itself, also those that pass through a poll.
    admin.execute(f"alter database {site.database} set deadlock_timeout = '1 d'")
    # What arranges a scenario is not stepped, and must not poll for ever if that goes wrong.
    site.web.execute(f"set statement_timeout = '{PATIENCE}s'")
    # A vacuum's lock would fail a try at random.
    for (table,) in site.rows(_TABLES):
        admin.execute(f"alter table {table} set (autovacuum_enabled = off)")
