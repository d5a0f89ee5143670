"""The state row as the operator moves it, pauses, and drift."""

import threading

import pytest

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.facts import StoppedWorker, Ticket
from fence_db.install import cutover, routines
from fence_db.observe.state import observe
from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import logins, seed
from tests.support.application import apply_0104

OURS = Ticket("team/artifacts/1", 1, "digest")
THEIRS = Ticket("team/another/2", 1, "digest")


def connect(site, login="migrator"):
    return site.enter_context(Database(site.url(login), application_name="test"))


def refusal(step, *arguments):
    try:
        step(*arguments)
    except Refused as error:
        return error.reason
    return None


def test_only_the_owning_attempt_and_plan_moves_the_state(prepared):
    db = connect(prepared)
    cutover.prepare(db, OURS)
    assert refusal(cutover.prepare, db, THEIRS) == "OwnedByAnother"
    for ticket in (THEIRS, Ticket(OURS.owner, 2, OURS.digest), Ticket(OURS.owner, 1, "other")):
        assert refusal(cutover.gate, db, ticket, []) == "OwnedByAnother"
    cutover.abort(db, THEIRS)
    assert "DeletionCutover" in prepared.migrate(exits=1).text

    cutover.gate(db, OURS, [])
    gated = observe(db)
    cutover.gate(db, OURS, [])
    assert (gated.stage, gated.ticket, gated.has_0104, gated.paused) == ("gated", OURS, True, None)
    assert observe(db).gated_at == gated.gated_at
    assert refusal(cutover.abort, db, OURS) == "AlreadyGated"
    assert refusal(cutover.pause, db, THEIRS, "responder") == "OwnedByAnother"

    cutover.prepare(db, THEIRS, replacing=OURS.owner)
    assert (observe(db).ticket, observe(db).stage) == (THEIRS, "gated")


def test_an_aborted_attempt_never_gates_and_gives_0104_back_to_the_application(prepared):
    db = connect(prepared)
    cutover.prepare(db, OURS)
    cutover.abort(db, OURS)
    assert refusal(cutover.gate, db, OURS, []) == "NotPrepared"
    assert refusal(cutover.prepare, db, OURS) == "AttemptOver"
    with prepared.owner.transaction(force_rollback=True):
        apply_0104(prepared.owner)

    again = Ticket(OURS.owner, 2, OURS.digest)
    cutover.prepare(db, again)
    cutover.abort(db, OURS)
    with refused(), prepared.owner.transaction():
        apply_0104(prepared.owner)
    cutover.gate(db, again, [])


def test_of_a_gate_and_an_abort_at_once_exactly_one_wins(prepared):
    cutover.prepare(connect(prepared), OURS)
    together = threading.Barrier(2)

    def race(step, *arguments):
        db = connect(prepared)
        together.wait()
        return refusal(step, db, OURS, *arguments)

    gate = prepared.background.submit(race, cutover.gate, [])
    abort = prepared.background.submit(race, cutover.abort)
    ending = gate.result(), abort.result(), observe(connect(prepared)).stage
    assert ending in [(None, "AlreadyGated", "gated"), ("NotPrepared", None, "aborted")]


def test_the_gate_takes_live_leases_only_of_workers_proven_stopped(prepared):
    db, jobs = connect(prepared), prepared.queue(count=3)
    prepared.lease(jobs[0], "old-1", "web")
    prepared.lease(jobs[1], "old-2", "web")
    prepared.lease(jobs[2], "old-3", "web").complete()
    cutover.prepare(db, OURS)
    traces = [(w.worker_id, w.leases, bool(w.last_ended_at)) for w in observe(db).workers]
    assert traces == [("old-1", 1, False), ("old-2", 1, False), ("old-3", 0, True)]

    first, second = (
        StoppedWorker(w.worker_id, w.lease_expires_at) for w in observe(db).workers[:2]
    )
    assert refusal(cutover.gate, db, OURS, [first]) == "LiveLease"
    cutover.gate(db, OURS, [first, second])
    assert {fence.worker_id for fence in prepared.unresolved()} == {"old-1", "old-2"}


def test_c31_a_proof_covers_no_later_lease_and_a_guess_shows_no_owner_as_stopped(prepared):
    db, jobs = connect(prepared), prepared.queue(count=4)
    for job, worker in zip(jobs, ["certain", "guessed", "lapsed"], strict=False):
        prepared.lease(job, worker, "web")
    prepared.owner.execute(
        "update artifact_deletion_jobs set lease_expires_at = now() where lease_owner = 'lapsed'"
    )
    cutover.prepare(db, OURS)

    def proofs():
        traces = observe(db).workers[:2]
        return [StoppedWorker(w.worker_id, w.lease_expires_at, w is traces[0]) for w in traces]

    earlier = proofs()
    prepared.lease(jobs[3], "guessed", "web")
    assert refusal(cutover.gate, db, OURS, earlier) == "LiveLease"
    cutover.gate(db, OURS, proofs())

    listed = prepared.unlink_worker("fences", "list", "--json").json["workers"]
    owners = {each["worker_id"]: each["owner"] for each in listed}
    assert owners == {"certain": "stopped", "guessed": "unknown", "lapsed": "unknown"}
    assert "--stopped" in prepared.settle("guessed", "--yes", exits=1).text
    prepared.settle("guessed", "--yes", "--stopped")


def test_only_the_tables_owner_migrates(prepared):
    assert "deletion_cutover_migrator" in prepared.migrate(login="worker", exits=1).text


def test_an_edited_or_newer_ledger_stops_a_migration(site):
    site.owner.execute("insert into deletion_cutover.migrations values ('9999_later', 'sum')")
    assert "newer release" in site.migrate(exits=1).text
    site.drain()
    site.owner.execute("delete from deletion_cutover.migrations where version = '9999_later'")
    site.owner.execute("update deletion_cutover.migrations set checksum = 'edited'")
    assert "differs" in site.migrate(exits=1).text


def test_a_pause_stops_every_new_fence_until_a_resume(site):
    *jobs, by_hand = site.queue(count=4)
    lease = site.lease(by_hand)
    worker, go_on = site.park_worker("after claim")
    site.fence_db("pause", "--by", "responder", login="worker")
    go_on()

    wait_for(lambda: site.outcomes(jobs) == ["available"] * 3, "the jobs to be given back")
    with refused():
        lease.begin()
    assert site.fences() == []
    assert site.fence_db("status", "--json").json["paused"] == "requested"
    assert worker.get("/health/ready")[0] == 200
    assert worker.metrics()["unlink_deletion_paused:requested"] == 1

    site.resume()
    wait_for(lambda: not site.kept(jobs), "deletion to resume")
    log = site.rows("select action, actor from deletion_cutover.pause_log order by at")
    assert log[-2:] == [("pause", "responder"), ("resume", "responder")]


def test_one_tenant_is_paused_and_resumed_and_a_resume_lifts_no_hold(site):
    paused, held, free = site.queue("acme"), site.queue("held"), site.queue("globex")
    seed.add_hold(site.web, "held")
    site.fence_db("pause", "--tenant", "acmee", "--by", "responder", login="worker", exits=1)
    site.fence_db("pause", "--tenant", "Acme", "--by", "responder", login="worker")
    site.drain()
    assert site.kept(paused + held + free) == paused + held

    site.resume("--tenant", "acme")
    site.resume("--tenant", "held")
    site.let_time_pass()
    site.drain()
    assert site.kept(paused + held) == held


DRIFT = [
    "drop trigger a_deletion_cutover_hold on legal_holds",
    "alter table artifact_deletion_jobs disable trigger a_deletion_cutover_lock_out",
    "alter table artifacts enable trigger a_deletion_cutover_artifact",
    "drop trigger boardreadyops_installation_unlink_guard on installations",
    """
    create or replace function deletion_cutover.admit_hold() returns trigger
    language plpgsql as $$ begin return new; end $$
    """,
    """
    create or replace function deletion_cutover.hold_wait() returns interval
    language sql immutable return interval '0'
    """,
    "alter function deletion_cutover.tenant_deferrals reset row_security",
    "create function deletion_cutover.tenant_name(int) returns text language sql return ''",
]


@pytest.mark.parametrize(
    "edit",
    DRIFT,
    ids=["dropped", "off", "not always", "theirs", "body", "sql body", "setting", "overload"],
)
def test_a_changed_guard_pauses_deletion_until_it_is_repaired_and_resumed(site, edit):
    db, lease = connect(site), site.lease(*site.queue())
    site.owner.execute(edit)
    facts = observe(db)
    assert (facts.paused, [p.reason for p in facts.problems]) == ("drift", ["SchemaDrift"])
    with refused():
        lease.begin()

    cutover.prepare(db, OURS)
    facts = observe(db)
    assert (facts.paused, facts.problems) == ("requested", ())
    cutover.resume(db, OURS, "responder")
    assert lease.begin() == "authorized"


def test_a_resume_is_refused_while_drift_stands(site):
    jobs = site.queue()
    site.owner.execute(DRIFT[1])
    assert "prepare" in site.resume(exits=1).text
    assert "drift" in site.drain(exits=1).text
    assert site.kept(jobs) == jobs


def test_the_loss_of_the_drift_check_itself_is_drift_and_is_repaired(site):
    jobs = site.queue()
    site.owner.execute("drop function deletion_cutover.drift")
    assert site.fence_db("status", "--json").json["paused"] == "drift"
    site.drain(exits=1)
    site.fence_db("prepare")
    site.resume()
    assert site.kept(jobs) == jobs
    site.drain()
    assert site.kept(jobs) == []


def test_the_roles_file_waits_while_a_prepare_replaces_the_functions(prepared):
    db, dba = connect(prepared), prepared.connect("dba")
    waiting = "select from pg_stat_activity where usename = 'dba' and wait_event_type = 'Lock'"
    with cutover.as_owner(db):
        routines.install(db)
        granting = prepared.background.submit(logins.apply_roles, dba)
        wait_for(lambda: prepared.rows(waiting), "the grants to wait")
    granting.result()
