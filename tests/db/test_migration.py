"""Prepare and gate, and what an old worker can do afterwards: G6 to G8 in the database."""

import pytest

from fence_db import scripts
from tests.db.harness.databases import prepare
from tests.db.harness.processes import BIN, PATIENCE, wait_for
from tests.db.harness.site import refused
from tests.support import old_worker, seed
from tests.support.application import apply_0104

LEDGER_ROW = f"insert into cloud_schema_migrations values ('{scripts.VERSION_0104}')"


def old_claim(connection):
    return connection.execute(old_worker.CLAIM, ["old-1", 10]).fetchall()


def start_migration(site, **env):
    return site.start([BIN / "fence-db", "migrate", "--old-workers-stopped"], "migrator", **env)


def gate_at_its_commit(site, when):
    fault = site.proxy.inject("quarantine_leases\\('", when)
    migration = start_migration(site, DATABASE_URL=site.proxy.route(site.url("migrator")))
    assert fault.fired.wait(PATIENCE), migration.log.read_text()
    return migration, fault


def assert_applied_once_and_working(site, version=scripts.VERSION_0104):
    assert site.rows("select version from cloud_schema_migrations") == [(version,)]
    assert site.rows("select from pg_index where not indisvalid") == []
    held, free = site.queue("held"), site.queue("free")
    seed.add_hold(site.web, "held")
    site.drain()
    assert site.kept(held + free) == held


def test_d15_an_old_worker_polls_on_with_no_job_and_no_error(site):
    jobs = site.queue(count=3)
    worker = site.start_old_worker()
    worker.wait_event("idle")
    worker.stop()
    assert site.kept(jobs) == jobs
    assert {(row.status, row.attempt_count) for row in map(site.job, jobs)} == {("available", 0)}


def test_d15_an_old_claim_gets_nothing_by_any_route(site):
    lapsed, _ = site.queue(count=2)
    site.lease(lapsed)
    site.let_time_pass()
    before = site.rows("select * from artifact_deletion_jobs order by id")

    # A pooled connection keeps no declaration from a new worker's transaction.
    site.web.execute("select set_config('deletion_cutover.worker', 'new-1', true)")
    site.admin.execute("set session_replication_role = replica")
    assert old_claim(site.web) == old_claim(site.admin) == []
    assert site.rows("select * from artifact_deletion_jobs order by id") == before


def test_d15_a_claim_that_waited_for_the_gate_gets_nothing(prepared):
    # Its plans are cached from before the gate.
    for _ in range(10):
        assert old_claim(prepared.web) == []
    jobs = prepared.queue(count=3)
    migration, commit = gate_at_its_commit(prepared, "stall")
    claim = prepared.background.submit(old_claim, prepared.web)
    prepared.wait_until_blocked(prepared.web, claim)
    assert not claim.done()

    commit.deliver.set()
    assert (claim.result(), migration.wait()) == ([], 0)
    assert prepared.outcomes(jobs) == ["available"] * 3


def test_preparing_leaves_old_workers_working_and_new_ones_waiting(prepared):
    jobs = prepared.queue(count=3)
    assert "0104" in prepared.drain(exits=1).text
    assert prepared.kept(jobs) == jobs
    prepared.start_old_worker().wait_event("idle")
    assert prepared.outcomes(jobs) == ["deleted"] * 3


def test_the_gate_refuses_a_live_lease_and_quarantines_a_lapsed_one(prepared, tmp_path):
    held, free = prepared.queue("acme") + prepared.queue("globex")
    worker = prepared.start_old_worker(
        OLD_WORKER_STALL_UNTIL=tmp_path / "never", BOARDREADYOPS_WORKER_ID="old-1"
    )
    worker.wait_event("stalled")
    seed.add_hold(prepared.web, "acme")
    prepared.fence_db("migrate", exits=2)
    assert "old-1" in prepared.migrate(exits=1).text

    worker.kill()
    (prepared.root / free.path).unlink()
    prepared.let_time_pass()
    assert "Unresolved fences: 2" in prepared.migrate().text
    prepared.unlink_worker("storage", "adopt")
    prepared.drain()
    assert len(prepared.unresolved()) == 2

    prepared.settle("old-1", "--yes")
    prepared.drain()
    assert prepared.outcomes([held, free]) == ["available", "missing"]
    assert prepared.kept([held]) == [held]


def test_a_lapsed_lease_in_a_transferred_repository_can_be_settled(prepared):
    """The application's own trigger refuses that job's completion, so its lease tends to stay."""
    (job,), buyer = prepared.queue(), prepared.tenant("globex")
    prepared.lease(job, "old-1", "web")
    prepared.web.execute(
        "update repositories set installation_id = %s where id = %s",
        [buyer.installation_id, job.tenant.repository_id],
    )
    (prepared.root / job.path).unlink()
    prepared.let_time_pass()
    prepared.migrate()
    prepared.unlink_worker("storage", "adopt")

    prepared.settle("old-1", "--yes")
    prepared.place_hold()


def test_d11_a_rename_between_prepare_and_gate_is_followed(prepared):
    jobs = prepared.queue()
    seed.add_hold(prepared.web, "acme")
    seed.add_hold(prepared.web, "renamed-long-ago")
    prepared.fence_db("prepare")
    prepared.web.execute("update installations set account_login = 'renamed'")

    assert "protect nothing: 1" in prepared.migrate().text
    prepared.drain()
    assert prepared.kept(jobs) == jobs


def test_the_gate_sees_a_claim_that_commits_while_it_tries_for_its_locks(prepared):
    prepared.queue()
    trying = "select from pg_stat_activity where usename = 'migrator' and wait_event = 'PgSleep'"
    with prepared.web.transaction():
        assert len(old_claim(prepared.web)) == 1
        migration = start_migration(prepared)
        wait_for(lambda: prepared.rows(trying), "the gate to try for its locks")
        # The application's writes do not queue behind it.
        seed.add_tenants(prepared.owner, ["globex"])
    assert migration.wait() == 1
    assert "live lease" in migration.log.read_text()


@pytest.mark.parametrize("number", [scripts.VERSION_0104, "0094_draft"])
def test_the_applications_runner_cannot_apply_0104_once_prepared(prepared, number):
    with refused():
        apply_0104(prepared.owner, number)
    prepared.owner.execute("insert into cloud_schema_migrations values ('0105_another')")


@pytest.mark.parametrize("when", ["stall", "after"])
def test_d16_a_gate_killed_at_its_commit_is_applied_once(prepared, when):
    migration, _ = gate_at_its_commit(prepared, when)
    migration.kill()
    prepared.proxy.cut_all()
    applied = prepared.value("select count(*) from cloud_schema_migrations")
    assert applied == (1 if when == "after" else 0)

    prepared.migrate()
    assert_applied_once_and_working(prepared)


def test_d16_a_prepare_killed_at_its_commit_leaves_nothing_behind(baseline):
    fault = baseline.proxy.inject("create schema deletion_cutover", "stall")
    migration = start_migration(baseline, DATABASE_URL=baseline.proxy.route(baseline.url("owner")))
    assert fault.fired.wait(PATIENCE)
    migration.kill()
    baseline.proxy.cut_all()

    prepare(baseline)
    baseline.migrate()
    assert_applied_once_and_working(baseline)


def test_d16_an_index_build_that_was_killed_is_done_again(prepared):
    prepared.owner.execute("drop index deletion_cutover_job_file_idx")
    building = """
        select pg_terminate_backend(pid) from pg_stat_activity
        where query like 'create index concurrently%' and wait_event_type = 'Lock'
    """
    with prepared.web.transaction():
        prepared.web.execute("lock artifact_deletion_jobs in row exclusive mode")
        migration = start_migration(prepared)
        wait_for(lambda: prepared.rows(building), "the build to wait for a writer")
        assert migration.wait() == 1
    assert len(prepared.rows("select from pg_index where not indisvalid")) == 1

    prepared.migrate()
    assert_applied_once_and_working(prepared)


def test_d16_migrations_at_once_apply_it_once(baseline):
    # With no other writer there is no grant to wait for, so each can run from start to end.
    baseline.owner.execute("revoke all on all tables in schema public from web")
    migrations = [start_migration(baseline) for _ in range(3)]
    endings = [(migration.wait(), migration.log.read_text()) for migration in migrations]
    assert endings == [(0, "0104 is applied.\n")] * 3
    assert baseline.value("select count(*) from cloud_schema_migrations") == 1
    assert baseline.fence_db("status", "--json").json["problems"] == []


@pytest.mark.parametrize(
    "half",
    [
        LEDGER_ROW,
        scripts.application("0104_table"),
        scripts.application("0104_table", "0104_functions"),
    ],
    ids=["ledger row", "table", "no triggers"],
)
def test_d16_a_half_applied_0104_is_refused(baseline, half):
    baseline.owner.execute(half)
    assert "half applied" in baseline.migrate(exits=1).text
    assert baseline.value("select to_regnamespace('deletion_cutover')") is None


@pytest.mark.parametrize("number", [scripts.VERSION_0104, "0094_draft"])
def test_d17_d38_their_0104_is_kept_under_any_number_with_its_fences(baseline, number):
    apply_0104(baseline.owner, number)
    baseline.owner.execute("grant all on artifact_unlink_fences to web")
    lease = baseline.fence(*baseline.queue(), login="web")
    baseline.let_time_pass()
    functions = "select oid, prosrc from pg_proc where proname like 'boardreadyops%' order by oid"
    theirs = baseline.rows(functions)

    prepare(baseline)
    baseline.migrate()
    assert baseline.rows(functions) == theirs
    assert [fence.token for fence in baseline.unresolved()] == [lease.token]
    with refused():
        baseline.owner.execute("delete from artifact_unlink_fences")
    assert_applied_once_and_working(baseline, number)


def test_d38_a_0104_that_came_unrecorded_after_prepare_is_the_one_that_is_guarded(prepared):
    prepared.owner.execute(scripts.application(*scripts.PARTS_OF_0104))
    prepare(prepared)
    prepared.migrate()
    prepared.fence(*prepared.queue())
    with refused():
        prepared.owner.execute("delete from public.artifact_unlink_fences")
