"""Reading what a cutover must know. Nothing here writes."""

from contextlib import suppress
from dataclasses import replace
from hashlib import md5

from fence_db.connection import Database
from fence_db.errors import DatabaseError, Refused
from fence_db.facts import DatabaseFacts, PauseNote, Problem, Ticket, WorkerTrace
from fence_db.observe import evidence, inventory, schema

_SERVER = """
    select now(), pg_is_in_recovery() as standby,
        (
            select system_identifier || '/' || oid
            from pg_control_system(), pg_database where datname = current_database()
        ) as origin,
        current_setting('server_version_num')::integer as version,
        current_setting('transaction_isolation') as isolation
"""

_STATE = "select identity, stage, owner, attempt, digest, gated_at from deletion_cutover.state"

_PAUSE = """
    select deletion_cutover.pause_reason() as paused,
        array(select deletion_cutover.drift() order by 1) as drift
"""

# The audit table has no index on time alone, so each installation gives its latest events.
_WORKERS = """
    set local row_security = off;
    set local jit = off;
    select worker, count(expires) as leases, max(expires) as expires, max(ended) as ended from (
        select lease_owner, lease_expires_at, null from public.artifact_deletion_jobs
        where status = 'leased'
        union all
        select actor_id, null, event.created_at from public.installations installation,
            unnest(array['artifact.object.deleted', 'artifact.object.deletion_failed']) kind,
            lateral (
                select actor_id, created_at from public.audit_events
                where installation_id = installation.id and event_type = kind
                    and created_at > now() - interval '15 minutes'
                order by created_at desc limit 200
            ) event
        where actor_id is not null
    ) trace (worker, expires, ended)
    group by worker order by worker
"""

_LAPSED = """
    select count(*) from public.artifact_deletion_jobs where last_error_class = 'lease_expired'
"""

_UNMATCHED_HOLDS = """
    select count(*) from public.legal_holds where active and lower(btrim(tenant_id))
        not in (select lower(btrim(account_login)) from public.installations)
"""

_LAST_PAUSE = """
    select actor, reason from deletion_cutover.pause_log where action = 'pause' and tenant is null
    order by at desc limit 1
"""

_SCHEMA_PROBLEMS = ("Partial0104", "NewerSchema", "ChecksumMismatch")


def reach(db: Database) -> None:
    db.run("select")


def observe(db: Database) -> DatabaseFacts:
    """What matters only to the gate is read only before it."""
    facts = observe_schema(db)
    if facts.stage == "gated":
        return _with_progress(db, facts)
    if facts.problems:
        return facts
    return replace(
        facts,
        workers=tuple(WorkerTrace(*row) for row in db.run(_WORKERS)),
        lapsed_attempts=db.one(_LAPSED, timeout=30).count,
        unmatched_holds=db.one(_UNMATCHED_HOLDS).count,
    )


def observe_schema(db: Database, *, newer_is_fine: bool = False) -> DatabaseFacts:
    server = db.one(_SERVER)
    facts = DatabaseFacts(_identity(server.origin), server.now)
    # An unusable server has no stage to report: "unprepared" would be a guess.
    if server.standby:
        raise Refused("ReadOnlyDatabase", "the database is a standby; connect to the primary")
    if server.version < 150000:
        raise Refused("OldServer", "PostgreSQL 15 or later is needed")
    if server.isolation != "read committed":
        raise Refused(
            "WrongIsolation", "set this login's default_transaction_isolation to READ COMMITTED"
        )
    if missing := schema.missing_tables(db):
        message = f"table public.{missing[0]} is missing; is this the application's database?"
        return replace(facts, problems=(Problem("SchemaMissing", message),))
    try:
        if schema.is_installed(db):
            facts = _with_state(db, facts)
            outdated = schema.is_outdated(db, newer_is_fine=newer_is_fine)
            facts = replace(facts, outdated=outdated)
        return replace(facts, has_0104=schema.has_0104(db))
    except Refused as refusal:
        if refusal.reason not in _SCHEMA_PROBLEMS:
            raise
        return replace(facts, problems=(*facts.problems, Problem(refusal.reason, str(refusal))))


def _with_progress(db: Database, facts: DatabaseFacts) -> DatabaseFacts:
    """No guarantee rests on these, so a slow count or a missing grant must hide nothing else."""
    with suppress(DatabaseError):
        for row in db.run(_LAST_PAUSE):
            facts = replace(facts, last_pause=PauseNote(*row))
    with suppress(DatabaseError):
        facts = replace(facts, recorded_image=evidence.last_image(db))
    with suppress(DatabaseError):
        facts = replace(facts, activity=inventory.activity(db))
    return facts


def _identity(origin: str) -> str:
    """The same on a standby and after a failover. Preparing stores it, so a restore keeps it."""
    # Not in SQL, where a server in FIPS mode refuses MD5.
    return md5(origin.encode(), usedforsecurity=False).hexdigest()[:16]


def _with_state(db: Database, facts: DatabaseFacts) -> DatabaseFacts:
    state = db.one(_STATE)
    try:
        paused, drift = db.one(_PAUSE)
    except Refused as refusal:
        if refusal.reason != "SchemaMissing":
            raise
        paused, drift = "drift", ["a function that checks for drift"]
    return replace(
        facts,
        identity=state.identity,
        stage=state.stage,
        ticket=Ticket(state.owner, state.attempt, state.digest) if state.owner else None,
        gated_at=state.gated_at,
        paused=paused,
        problems=tuple(
            Problem("SchemaDrift", f"{changed} is missing or changed") for changed in drift
        ),
    )
