"""No guard fails or stalls a write that gives no fenced file a new owner or name: G15."""

import psycopg
import pytest

from fence_db.protocol.batches import PROTOCOL
from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import application, seed


@pytest.fixture
def impatient(site):
    """A connection of the application's that fails where it would wait for a lock."""
    connection = site.connect("web")
    connection.execute("set lock_timeout = '50ms'")
    return connection


def test_d45_a_sweep_lands_over_a_quarantined_fence_on_a_live_artifacts_path(prepared):
    site = prepared
    (job,), globex = site.queue(), site.tenant("globex")
    seed.add_artifact(site.web, globex, job.path)
    seed.add_artifacts(site.web, [globex], 3)
    site.lease(job, login="web")
    site.let_time_pass()
    site.migrate()
    assert len(site.unresolved()) == 1

    site.web.execute("update artifacts set retention_until = uploaded_at")
    application.sweep(site.web)
    assert site.value("select count(*) from artifact_deletion_jobs") == 5


def test_d45_a_stuck_fence_refuses_no_write_that_gives_its_file_no_new_name(site):
    (job,), sibling, globex = site.queue(), site.tenant("acme"), site.tenant("globex")
    artifact = seed.add_artifact(site.web, job.tenant, "elsewhere")
    site.fence(job)

    seed.add_job(site.web, job.tenant, job.path)
    seed.add_artifacts(site.web, [job.tenant], 3)
    site.web.execute("update artifacts set storage_path = storage_path, run_id = run_id")
    site.web.execute("update release_runs set id = id, status = 'completed'")
    site.web.execute("update artifact_deletion_jobs set id = id, storage_path = storage_path")
    site.web.execute("delete from artifacts where id = %s", [artifact])
    application.rename(site.web, job.tenant, "ACME")
    application.transfer(site.web, sibling, globex)
    application.transfer(site.web, globex, job.tenant)
    # A reinstall.
    application.transfer(site.web, job.tenant, sibling)
    site.web.execute("delete from repositories where id = %s", [globex.repository_id])

    site.refuse_a_hold("acme")
    with refused():
        application.transfer(site.web, job.tenant, globex)


@pytest.mark.parametrize("row", [seed.add_artifact, seed.add_job])
def test_d45_a_new_owner_of_a_fenced_path_waits_and_lands(site, row):
    (job,), globex, writer = site.queue(), site.tenant("globex"), site.connect("web")
    site.wait_for_fences_up_to("60 s")
    _, go_on = site.park_worker("after begin")
    added = site.background.submit(row, writer, globex, job.path)
    site.wait_until_blocked(writer, added)
    assert not added.done()
    go_on()
    added.result()


def test_d45_every_rename_lands_in_a_healthy_purge(site):
    tenant = site.queue(count=4000)[0].tenant
    site.wait_for_fences_up_to("60 s")
    site.start_worker(lanes=2)
    wait_for(site.unresolved, "a batch to be under way", interval=0.002)
    for number in range(40):
        application.rename(site.web, tenant, f"acme-{number}")
    assert site.value("select account_login from installations") == "acme-39"


def test_a_fence_that_has_lost_its_path_lock_in_a_crash_still_keeps_new_owners_out(lone_site):
    site = lone_site
    (job,), globex = site.queue(), site.tenant("globex")
    site.fence(job)
    site.crash_server()
    with refused():
        seed.add_artifact(site.web, globex, job.path)


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
def test_g15_an_import_under_an_old_snapshot_lands_unless_it_meets_a_fence(site, isolation):
    (job,), globex = site.queue(), site.tenant("globex")
    with site.web.transaction():
        site.web.execute(f"set transaction isolation level {isolation}; select 1")
        site.fence(job)
        seed.add_artifacts(site.web, [globex], 3)
        seed.add_jobs(site.web, [globex], 3)
        site.web.execute("delete from artifacts")
        with refused("40001"), site.web.transaction():
            seed.add_artifact(site.web, globex, job.path)
    with refused("40001"), site.web.transaction():
        site.web.execute(f"set transaction isolation level {isolation}")
        seed.add_artifact(site.web, globex, job.path)


@pytest.mark.parametrize("deferred", [0, 1])
def test_a_path_stays_locked_while_either_of_a_batchs_jobs_on_it_is_fenced(site, deferred):
    (job,), globex = site.queue(), site.tenant("globex")
    ids = sorted([job.id, seed.add_job(site.web, job.tenant, job.path).id])
    other_upload = "update artifact_deletion_jobs set artifact_bytes = 1 where id = %s"
    site.owner.execute(other_upload, [ids[deferred]])
    with site.web.transaction(force_rollback=True):
        site.web.execute("set transaction isolation level repeatable read; select 1")
        _, go_on = site.park_worker("after unlink")
        with refused("40001"):
            seed.add_artifact(site.web, globex, job.path)
    go_on()
    wait_for(lambda: not site.rows("select from deletion_cutover.path_locks"), "the lock to go")


def test_a_job_whose_run_had_another_owner_is_new_to_a_fence(site):
    (job,), former = site.queue(), site.tenant("globex")
    move = "update release_runs set repository_id = %s where id = %s"
    site.web.execute(move, [job.tenant.repository_id, former.run_id])
    site.fence(job)
    with refused():
        seed.add_job(site.web, job.tenant._replace(run_id=former.run_id), job.path)


def test_g15_a_former_namesakes_stuck_fence_refuses_no_rename(site):
    (job,), stranger = site.queue("shared-name"), site.tenant("shared-name")
    application.rename(site.web, job.tenant, "acme")
    application.rename(site.web, stranger, "globex")
    site.fence(job)
    application.rename(site.web, stranger, "initech")


def test_g15_an_export_that_has_one_paths_lock_stalls_no_batch(site):
    exported, *others = site.queue(count=5)
    with site.web.transaction():
        lock = "select pg_advisory_xact_lock(boardreadyops_artifact_path_lock_key(%s))"
        site.web.execute(lock, [exported.path])
        worker = site.start_worker()
        wait_for(lambda: not site.kept(others), "the other files to go")
        assert (site.kept([exported]), worker.events("begin_refused")) == ([exported], [])
        wait_for(lambda: site.causes([exported]) == ["tenant_busy"], "the job to be put off")


def test_g15_no_fence_begins_on_a_run_between_its_guard_and_its_cascade(site):
    (job,), editor = site.queue(), site.connect("web")
    site.owner.execute("""
        create function linger() returns trigger language plpgsql
            as $$ begin perform pg_advisory_xact_lock(1); return old; end $$;
        create trigger linger before delete on release_runs for each row execute function linger()
    """)
    with site.owner.transaction():
        site.owner.execute("select pg_advisory_xact_lock(1)")
        deleted = site.background.submit(editor.execute, "delete from release_runs")
        site.wait_until_blocked(editor, deleted)
        claim = f"select from deletion_cutover.claim_batch('by-hand', 1, {PROTOCOL})"
        assert site.connect("worker").execute(claim).fetchall() == []
    assert (deleted.result().rowcount, site.kept([job])) == (1, [job])


def test_g15_a_migration_can_alter_a_table_that_it_has_just_written(site):
    tenant = site.tenant()
    with site.owner.transaction():
        seed.add_artifacts(site.owner, [tenant], 3)
        site.owner.execute("alter table artifacts add note text")
    assert site.value("select count(*) from artifacts") == 3


def test_d46_an_open_import_keeps_only_its_own_paths_and_those_count_as_backlog(site):
    shared, *unrelated = site.queue(count=200)
    site.owner.execute("update artifact_deletion_jobs set created_at = now() - interval '1 hour'")
    importer = site.tenant("globex")
    with site.web.transaction():
        paths = seed.add_artifacts(site.web, [importer], 3000)
        seed.add_artifact(site.web, importer, shared.path)
        # A job that is queued after the import wrote its path.
        seed.write_files(site.root, paths[:1])
        later = seed.add_job(site.connect("web"), shared.tenant, paths[0])
        worker = site.start_worker()
        wait_for(lambda: not site.kept(unrelated), "the unrelated files to go")
        wait_for(lambda: worker.metrics().get("unlink_backlog_jobs") == 2, "the backlog")
        age = "unlink_backlog_oldest_age_seconds"
        wait_for(lambda: worker.metrics().get(age, 0) > 3600, "the backlog's age")
    wait_for(
        lambda: site.causes([shared, later]) == ["storage_path_still_referenced"] * 2, "the verdict"
    )
    assert site.kept([shared, later]) == [shared, later]


def test_d46_eighty_bulk_writers_of_the_same_paths_take_no_lock_each_and_do_not_meet(site):
    tenant = site.tenant()
    paths = seed.add_artifacts(site.web, [tenant], 300)
    copy = """
        insert into artifacts (run_id, storage_path, kind, name, sha256, bytes, role)
        select run_id, storage_path, kind, name, sha256, bytes, role from artifacts
    """
    for _ in range(80):
        writer = site.enter_context(psycopg.connect(site.url("web")))
        writer.execute("set lock_timeout = '1s'")
        assert writer.execute(copy).rowcount == len(paths)
    assert site.rows("select from pg_locks where locktype = 'advisory'") == []


def test_d46_an_unrelated_write_does_not_wait_for_a_begin(site, impatient):
    jobs, globex = site.queue(count=300), site.tenant("globex")
    worker = site.connect("worker")
    site.wait_for_fences_up_to("60 s")
    with worker.transaction():
        for job in jobs:
            site.fence(job, connection=worker)
        seed.add_artifacts(impatient, [globex, jobs[0].tenant], 1000)
        seed.add_jobs(impatient, [globex], 1000)
        application.rename(impatient, globex, "renamed")
        with refused("55P03"):
            seed.add_artifact(impatient, globex, jobs[0].path)


def test_g15_an_open_transfer_keeps_no_hold_and_no_other_transfer_waiting(site, impatient):
    first, second, buyer = site.tenant("acme"), site.tenant("acme"), site.tenant("globex")
    with site.web.transaction():
        application.transfer(site.web, first, buyer)
        application.transfer(impatient, second, buyer)
        assert seed.add_hold(impatient, "acme")
