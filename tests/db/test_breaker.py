"""A fault of the site costs at most one batch and no attempt. One bad job stops no other: G14."""

import pytest

from tests.db.harness.databases import apply_roles
from tests.db.harness.processes import failing_syscall, obeying_permissions, wait_for
from tests.support import application, seed

pytestmark = pytest.mark.any_version

JOBS = "artifact_deletion_jobs"
FIRST_BATCH = 16

# What the application's own functions and triggers need, and whether it is needed after the unlink.
THEIR_TABLES = {
    "runner_registrations": True,
    "artifact_export_copy_reservations": False,
    "historical_user_snapshot_mutation_epochs": True,
}


def revoke(site, table):
    site.owner.execute(f"revoke all on {table} from deletion_cutover_worker")


def backlog(site, count=600):
    jobs = site.queue(count=count)
    application.suspend_as_user(site.web, jobs[0].tenant)
    site.unlink_worker("storage", "adopt")
    return jobs


def assert_finishes_by_itself(site, worker, jobs):
    site.wait_until_empty()
    attempts = site.rows(f"select distinct deletion_outcome, attempt_count from {JOBS}")
    assert (site.kept(jobs), attempts) == ([], [("deleted", 1)])
    wait_for(lambda: worker.why_not_ready() is None, "the worker to be ready")
    jobs = site.value(f"select count(*) from {JOBS}")
    wait_for(lambda: len(site.audit("artifact.object.deleted")) == jobs, "the audit rows")


@pytest.mark.parametrize("table", THEIR_TABLES)
def test_d34_a_worker_that_lacks_a_grant_begins_no_fence_and_names_it(site, table):
    jobs = backlog(site)
    revoke(site, table)
    worker = site.start_worker(lanes=2)
    wait_for(lambda: table in worker.get("/health/ready")[1], "the cause to show")
    assert (site.kept(jobs), site.fences()) == (jobs, [])

    apply_roles(site)
    assert_finishes_by_itself(site, worker, jobs)


@pytest.mark.parametrize("table", THEIR_TABLES)
def test_d34_a_need_that_arrives_in_mid_purge_costs_at_most_one_batch(site, table):
    jobs = backlog(site)
    worker, go_on = site.park_worker("after claim")
    revoke(site, table)
    go_on()
    wait_for(lambda: len(worker.events("waiting")) > 4, "the worker to probe")
    assert table in worker.get("/health/ready")[1]
    erased = len(jobs) - len(site.kept(jobs))
    owed = site.value("select count(*) from deletion_cutover.owed_audit")
    assert (erased, owed, site.unresolved()) == (FIRST_BATCH * THEIR_TABLES[table], erased, [])

    apply_roles(site)
    assert_finishes_by_itself(site, worker, jobs)


def test_d34_one_lanes_fault_stops_the_others(site):
    """Their rehearsal passes: the account that needs the grant has no job left to try."""
    (suspended,) = backlog(site, 1)
    worker, go_on = site.park_worker("after begin", lanes=3)
    site.owner.execute(f"""
        create table quota (used integer);
        create function charge() returns trigger language plpgsql
            as $$ begin insert into public.quota values (1); return new; end $$;
        create trigger charge before update on {JOBS} for each row
            when (new.id = '{suspended.id}' and new.status = 'completed') execute function charge()
    """)
    go_on()
    wait_for(lambda: "quota" in worker.get("/health/ready")[1], "the cause to show")
    jobs = seed.seed(site.url("web"), site.root, ["globex"], jobs=200)
    probes = len(worker.events("waiting"))
    wait_for(lambda: len(worker.events("waiting")) > probes + 3, "the worker to probe")
    assert site.kept(jobs) == jobs

    site.owner.execute("grant insert on quota to worker")
    assert_finishes_by_itself(site, worker, jobs)


@pytest.mark.parametrize("tenants", [1, 40])
def test_d34_a_check_that_refuses_every_completion_costs_one_batch(site, tenants):
    logins = [f"tenant-{number}" for number in range(tenants)]
    jobs = seed.seed(site.url("web"), site.root, logins, jobs=200 // tenants)
    worker, go_on = site.park_worker("after claim")
    site.owner.execute(f"alter table {JOBS} add constraint never check (deletion_outcome is null)")
    go_on()
    wait_for(lambda: len(worker.events("settlement_delayed")) > min(tenants, 16) + 1, "retries")
    assert len(site.kept(jobs)) == len(jobs) - FIRST_BATCH

    site.owner.execute(f"alter table {JOBS} drop constraint never")
    site.let_time_pass()
    wait_for(lambda: site.wake_jobs() or not site.kept(jobs), "the files to go")
    assert_finishes_by_itself(site, worker, jobs)


def test_a_volume_that_turns_read_only_costs_no_attempt(site):
    jobs = backlog(site, 50)
    worker, go_on = site.park_worker("after begin", prefix=obeying_permissions())
    folders = list(site.root.glob("**/"))
    for folder in folders:
        folder.chmod(0o555)
    go_on()
    wait_for(lambda: worker.why_not_ready() == "VolumeNotWritable", "the breaker")
    assert (site.unresolved(), site.value(f"select max(attempt_count) from {JOBS}")) == ([], 0)

    for folder in reversed(folders):
        folder.chmod(0o755)
    assert_finishes_by_itself(site, worker, jobs)


@pytest.mark.parametrize("error", ["EIO", "EACCES"])
def test_a_volume_on_which_every_unlink_fails_costs_one_batch(site, error):
    backlog(site, 100)
    worker = site.start_worker(prefix=failing_syscall("unlinkat", f"error={error}"))
    worker.wait_event("waiting", reason="VolumeNotWritable")
    probes = len(worker.events("waiting"))
    wait_for(lambda: len(worker.events("waiting")) > probes, "another probe")
    assert (len(site.unresolved()), worker.why_not_ready()) == (FIRST_BATCH, "VolumeNotWritable")


def test_directories_that_are_all_unwritable_cost_no_attempt(site):
    jobs = backlog(site, 50)
    folders = {(site.root / job.path).parent for job in jobs}
    for folder in folders:
        folder.chmod(0o555)
    worker = site.start_worker(prefix=obeying_permissions())
    wait_for(lambda: "not writable" in worker.get("/health/ready")[1], "the cause to show")

    for folder in folders:
        folder.chmod(0o755)
    assert_finishes_by_itself(site, worker, jobs)


def test_a_lock_that_every_completion_meets_stops_the_worker(site):
    jobs = seed.seed(site.url("web"), site.root, [f"tenant-{n}" for n in range(3)], jobs=6)
    later = seed.add_jobs(site.web, [site.tenant("later")], 20)
    seed.write_files(site.root, [job.path for job in later])
    worker, go_on = site.park_worker("after begin")
    with site.owner.transaction():
        site.owner.execute(f"select from {JOBS} where status = 'leased' for update")
        go_on()
        wait_for(lambda: worker.why_not_ready() == "Busy", "the breaker")
        assert len(site.kept(jobs + later)) == len(jobs + later) - FIRST_BATCH
    assert_finishes_by_itself(site, worker, jobs + later)


def test_a_trigger_that_denies_one_tenant_stops_no_other_and_is_not_quoted(site):
    denied, others = site.queue("marked"), site.queue("globex", 3)
    site.owner.execute("""
        create function deny() returns trigger language plpgsql
            as $$ begin raise insufficient_privilege using message = new.tenant_key; end $$;
        create trigger deny before insert on artifact_unlink_fences
            for each row when (new.tenant_key = 'marked') execute function deny()
    """)
    assert "marked" not in site.drain().text
    assert site.kept(denied + others) == denied


@pytest.mark.parametrize("status", ["available", "leased"])
def test_d38_a_job_with_no_attempt_left_stops_no_other_even_if_its_audit_is_locked(site, status):
    (spent,), others = site.queue("suspended"), site.queue("globex", 150)
    application.suspend_as_user(site.web, spent.tenant)
    site.unlink_worker("storage", "adopt")
    if status == "leased":
        site.lease(spent)
    site.web.execute(f"update {JOBS} set attempt_count = max_attempts where id = %s", [spent.id])
    site.let_time_pass()
    with site.web.transaction():
        application.begin_transfer(site.web, spent.tenant)
        site.start_worker()
        wait_for(lambda: not site.kept(others), "the others to go")
    site.wait_until_empty()


def test_d38_a_job_that_cannot_be_written_at_all_stops_no_other_and_is_reported(site):
    stuck, *others = site.queue(count=150)
    site.owner.execute(f"alter table {JOBS} add check (id <> '{stuck.id}') not valid")
    worker = site.start_worker()
    wait_for(lambda: site.kept([stuck, *others]) == [stuck], "the others to go")
    wait_for(lambda: worker.why_not_ready() == "ClaimRefused", "the cause to show")
    later = site.queue("globex")
    wait_for(lambda: not site.kept(later), "a later job to go")
