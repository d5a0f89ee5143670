"""The application's migrations after 0104, which change what the worker calls."""

from tests.db.harness.databases import apply_later_migrations
from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import seed


def test_d17_after_a_later_migration_replaces_begin_their_checks_and_ours_hold(gated):
    site = gated
    (exported,), (renamed,), (shared,) = site.queue("a"), site.queue("b"), site.queue("c")
    free = site.queue(exported.tenant, 3)
    site.unlink_worker("storage", "adopt")
    worker, go_on = site.park_worker("after claim")

    apply_later_migrations(site)
    reserve = "insert into artifact_export_copy_reservations (storage_path) values (%s)"
    site.web.execute(reserve, [exported.path])
    seed.add_hold(site.web, "b")
    site.web.execute("update installations set account_login = 'b2' where account_login = 'b'")
    seed.add_artifact(site.web, shared.tenant, shared.path)
    go_on()
    worker.stop()

    assert site.kept([exported, renamed, shared, *free]) == [exported, renamed, shared]
    assert site.job(exported).last_error_class == "export_copy_in_progress"
    assert {site.job(job).attempt_count for job in (exported, renamed, shared)} == {0}
    # Their begin knows nothing of renames or shared paths, and still must not authorize these.
    for job in (renamed, shared):
        with refused():
            site.lease(job).begin()


def test_d17_a_later_check_that_raises_for_one_job_defers_that_job_alone(site):
    (odd,), usual = site.queue("odd"), site.queue("usual", 5)
    site.owner.execute("""
        create function object() returns trigger language plpgsql
            as $$ begin raise lock_not_available; end $$;
        create trigger object before insert on artifact_unlink_fences
            for each row when (new.tenant_key = 'odd') execute function object()
    """)
    site.drain()
    assert site.kept([odd, *usual]) == [odd]
    assert (site.job(odd).status, site.job(odd).attempt_count) == ("available", 0)


def test_d17_a_completion_that_a_later_trigger_refuses_is_sent_again_and_holds_up_nobody(site):
    (suspended,), usual = site.queue("suspended"), site.queue("usual", 5)
    site.owner.execute(f"""
        create function object() returns trigger language plpgsql
            as $$ begin raise 'not now'; end $$;
        create trigger object before insert on audit_events for each row
            when (new.installation_id = '{suspended.tenant.installation_id}')
            execute function object()
    """)
    worker = site.start_worker()
    worker.wait_event("settlement_delayed")
    wait_for(lambda: len(site.fences("outcome = 'deleted'")) == len(usual), "the others to settle")
    assert [fence.deletion_job_id for fence in site.unresolved()] == [suspended.id]

    site.owner.execute("drop trigger object on audit_events")
    site.wait_until_empty()
    assert site.outcomes([suspended]) == ["deleted"]


def test_d17_a_begin_that_is_wrapped_under_a_running_worker_is_called(site):
    (first,) = site.queue()
    worker = site.start_worker()
    site.wait_until_empty()
    site.owner.execute("""
        alter function boardreadyops_begin_artifact_unlink rename to former_begin;
        create function boardreadyops_begin_artifact_unlink(
            p_job_id text, p_worker_id text, p_token uuid
        ) returns text language sql return 'stale'
    """)
    (job,) = site.queue(first.tenant)
    wait_for(lambda: site.job(job).last_error_class or not site.kept([job]), "the job's turn")
    worker.stop()
    assert site.kept([job]) == [job]
