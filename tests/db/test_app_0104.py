"""Migration 0104 as the application knows it, alone and with our guards around it."""

import uuid
from datetime import timedelta

import pytest

from tests.db.harness.site import call, refused
from tests.support import seed
from tests.support.application import apply_0104

SIGNATURES = {
    "hold_unlink_lock_key": "p_tenant text",
    "begin_artifact_unlink": "p_job_id text, p_worker_id text, p_token uuid",
    "settle_artifact_unlink": "p_job_id text, p_worker_id text, p_token uuid, p_outcome text",
}
TRIGGERS = {
    "legal_hold_admission_guard": "guard_legal_hold_admission",
    "installation_unlink_guard": "guard_installation_while_unlinking",
    "deletion_job_fence_guard": "guard_deletion_job_ownership",
    "deletion_job_truncate_guard": "guard_deletion_job_truncate",
}


@pytest.fixture(params=["alone", "gated", "live"])
def site(request, open_site):
    if request.param != "alone":
        return open_site(request.param)
    site = open_site("baseline")
    apply_0104(site.owner)
    site.owner.execute("grant all on all tables in schema public to web, worker")
    return site


def test_its_objects_have_their_names(site):
    assert site.value("select min(version) from cloud_schema_migrations") == (
        "0104_durable_artifact_unlink_fences"
    )
    for name, arguments in SIGNATURES.items():
        query = "select pg_get_function_arguments(%s::regproc)"
        assert site.value(query, f"boardreadyops_{name}") == arguments
    for trigger, function in TRIGGERS.items():
        query = "select tgfoid::regproc::text from pg_trigger where tgname = %s"
        assert site.value(query, f"boardreadyops_{trigger}") == f"boardreadyops_{function}"
    for name, ending in [("job", "(deletion_job_id)"), ("tenant", "(tenant_key)")]:
        query = "select pg_get_indexdef(%s::regclass)"
        definition = site.value(query, f"artifact_unlink_fences_active_{name}_idx")
        assert definition.endswith(f"{ending} WHERE (settled_at IS NULL)")
        assert ("UNIQUE" in definition) == (name == "job")
    assert call(site.web, "hold_unlink_lock_key", "Acme") == -1639634514505344304
    assert call(site.web, "hold_unlink_lock_key", None) is None


def test_begin_is_stale_without_this_workers_live_lease_of_a_local_file(site):
    job, unleased = site.queue("Acme", 2)
    lease = site.lease(job)
    assert lease._replace(job_id=str(uuid.uuid4())).begin() == "stale"
    assert lease._replace(job_id=unleased.id).begin() == "stale"
    assert lease._replace(worker="another").begin() == "stale"
    assert site.lease(seed.add_job(site.web, job.tenant, "x", driver="s3")).begin() == "stale"

    assert lease.begin() == "authorized"
    assert lease._replace(token=uuid.uuid4()).begin() == "stale"
    lapsed = site.lease(unleased)
    site.let_time_pass()
    assert lapsed.begin() == "stale"
    (fence,) = site.fences()
    assert fence[:4] == (lease.token, job.id, "acme", lease.worker)


def test_begin_defers_a_held_job_at_no_cost(site):
    (job,) = site.queue()
    seed.add_hold(site.web, "ACME")
    assert site.lease(job).begin() == "held"
    row = site.job(job)
    assert (row.status, row.attempt_count, row.last_error_class) == ("available", 0, "legal_hold")
    assert round((row.available_at - row.created_at) / timedelta(minutes=10)) == 3
    assert site.fences() == site.rows("select from audit_events") == []


def test_settle_needs_the_jobs_ending_and_works_once(site):
    erased, failed = map(site.fence, site.queue(count=2))
    with refused("22023"):
        erased.settle("gone")
    assert erased.settle("missing") == failed.settle("failed") == "stale"
    assert (erased.complete("missing"), failed.fail()) == ("completed", "retry")
    assert erased.settle("deleted") == failed.settle("missing") == "stale"
    assert erased.settle("missing") == failed.settle("failed") == "settled"
    assert erased.settle("missing") == failed.settle("failed") == "stale"


def test_a_claim_skips_fenced_jobs_in_both_steps(site):
    jobs = site.queue(count=3)
    site.fence(jobs[0])
    site.fence(jobs[1]).fail()
    site.let_time_pass()
    site.web.execute("set deletion_cutover.worker = 'w'")
    claimed = site.web.execute(
        "select deletion_job_id from boardreadyops_claim_artifact_deletions('w', now(), now(), 9)"
    )
    assert claimed.fetchall() == [(jobs[2].id,)]
    assert site.outcomes(jobs) == ["leased", "available", "leased"]


def test_its_triggers_refuse_with_their_sqlstates(site):
    if site.value("select to_regnamespace('deletion_cutover')"):
        site.wait_for_fences_up_to("100 ms")
    site.fence(*site.queue())
    for statement in [
        "update installations set account_login = 'renamed'",
        "delete from installations",
        "delete from release_runs",
        "update artifact_deletion_jobs set storage_path = 'another'",
        "truncate artifact_deletion_jobs",
    ]:
        with refused("B4401", doing=statement):
            site.web.execute(statement)
    site.web.execute("update installations set account_login = 'ACME'")
    with refused("B4401"):
        seed.add_hold(site.web, "Acme")
    site.web.execute("set default_transaction_isolation = 'repeatable read'")
    with refused("B4402"):
        seed.add_hold(site.web, "globex")
