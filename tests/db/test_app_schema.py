"""The application's tables and queue functions, which must behave alike before and after."""

import pytest

from tests.db.harness.site import call, refused
from tests.support import seed

JOBS = "artifact_deletion_jobs"
EXPECTED_COLUMNS = {
    "cloud_schema_migrations": "version applied_at",
    "installations": """
        id github_installation_id account_login account_type plan_tier created_at suspended_at?""",
    "repositories": """
        id installation_id github_repo_id owner name private default_branch enabled_at disabled_at?
        current_setup_revision_id?""",
    "release_runs": """
        id repository_id idempotency_key? commit_sha ref pull_request_number? trigger_kind status
        decision? started_at completed_at? duration_ms? board_ready_ops_version? kicad_version?
        github_check_run_id? readiness_score? execution_attempt_id? execution_attempt_started_at?
        terminal_result_digest? version repository_setup_revision_id? trust_mode safe_mode_reasons
        delivery_id? base_commit_sha?""",
    "artifacts": """
        id run_id kind name storage_path sha256 bytes role uploaded_at execution_attempt_id?
        content_type retention_until?""",
    JOBS: """
        id artifact_id installation_id repository_id release_run_id storage_driver storage_path
        deletion_reason artifact_kind artifact_role artifact_sha256 artifact_bytes status
        available_at attempt_count max_attempts lease_owner? lease_expires_at? created_at
        completed_at? deletion_outcome? last_error_class? last_error_message?""",
    "legal_holds": """
        id tenant_id created_by reason scope scope_id? active created_at released_at?
        released_by?""",
    "runner_registrations": "id installation_id",
    "audit_events": """
        id installation_id event_type actor_type actor_id? actor_login? subject_type subject_id?
        repository_id? release_run_id? artifact_id? runner_registration_id? request_id? metadata
        created_at""",
}
FENCE_COLUMNS = "token deletion_job_id tenant_key worker_id started_at settled_at? outcome?"

BAD_JOB_VALUES = {
    "id": ["id = 'not-a-uuid'", "id = upper(gen_random_uuid()::text) || 'A'"],
    "artifact_id": ["artifact_id = ' padded'", "artifact_id = repeat('x', 257)"],
    "storage_driver": ["storage_driver = 'Local'", "storage_driver = 'a--b'"],
    "storage_path": [
        *(f"storage_path = '{path}'" for path in ["/a", "..", "a/../b", "a/..", "a\\b", ""]),
        "storage_path = repeat('x', 1025)",
    ],
    "reason": ["deletion_reason = ''"],
    "kind": ["artifact_kind = repeat('x', 129)"],
    "role": ["artifact_role = 'padded '"],
    "sha": ["artifact_sha256 = repeat('A', 64)"],
    "bytes": ["artifact_bytes = -1"],
    "status": ["status = 'done'"],
    "attempts": ["attempt_count = 9", "max_attempts = 101"],
    "lease": ["lease_owner = 'worker'", "lease_expires_at = now()"],
    "completion": ["completed_at = now()", "status = 'dead_letter'"],
    "outcome": ["deletion_outcome = 'deleted'"],
    "error": ["last_error_class = ''", "last_error_message = repeat('x', 1001)"],
}


@pytest.fixture(params=["baseline", "live"])
def either(request, open_site):
    site = open_site(request.param)
    site.web.execute("set deletion_cutover.worker = 'declared'")
    return site


def columns(site):
    query = """
        select table_name::text, array_agg(
            column_name || case when is_nullable = 'YES' then '?' else '' end
            order by ordinal_position
        ) from information_schema.columns where table_schema = 'public' group by table_name
    """
    return dict(site.rows(query))


def claim(site, limit=1, later="0 s"):
    query = """
        select * from boardreadyops_claim_artifact_deletions(
            'w', now() + %(later)s::interval, now() + %(later)s::interval + '2 min', %(limit)s
        )
    """
    return site.web.execute(query, {"later": later, "limit": limit}).fetchall()


def test_the_cutover_adds_only_the_fence_table_to_the_columns_of_public(baseline, prepared, gated):
    expected = {table: names.split() for table, names in EXPECTED_COLUMNS.items()}
    assert columns(baseline) == columns(prepared) == expected
    assert columns(gated) == expected | {"artifact_unlink_fences": FENCE_COLUMNS.split()}


def test_create_schema_refuses_a_database_in_use(baseline):
    assert "already" in baseline.fence_db("create-schema", login="owner", exits=1).text


def test_each_job_check_has_its_name(baseline):
    baseline.queue()
    for name, changes in BAD_JOB_VALUES.items():
        for change in changes:
            with pytest.raises(Exception, match=f'"{JOBS}_{name}_valid"'):
                baseline.web.execute(f"update {JOBS} set {change}")


def test_rows_must_belong_together_and_audit_rows_only_cascade(either):
    (job,), other = either.queue(), either.tenant("globex")
    for wrong in ({"run_id": other.run_id}, {"installation_id": other.installation_id}):
        with refused("23514"):
            seed.add_job(either.web, job.tenant._replace(**wrong), "path")
    with refused("23514"):
        either.web.execute(
            "insert into audit_events (installation_id, event_type, subject_type, repository_id) "
            "values (%s, 'some.event', 'thing', %s)",
            [job.tenant.installation_id, other.repository_id],
        )

    either.lease(job, login="web").complete()
    for statement in ("delete from audit_events", "update audit_events set request_id = 'r'"):
        with refused("55000"):
            either.web.execute(statement)
    either.web.execute("delete from installations")
    assert either.rows("select from audit_events") == []


def test_a_claim_leases_due_jobs_in_order_within_its_limit(either):
    jobs = either.queue(count=104)
    seed.add_jobs(either.web, [jobs[0].tenant], 1, due_in="1 hour")
    first = jobs[0]

    (row,) = claim(either, limit=0)
    assert row._asdict() == {
        "deletion_job_id": first.id,
        "artifact_id": either.job(first).artifact_id,
        "installation_id": first.tenant.installation_id,
        "repository_id": first.tenant.repository_id,
        "release_run_id": first.tenant.run_id,
        "storage_driver": "local",
        "storage_path": first.path,
        "deletion_reason": "retention_expired",
        "attempt_count": 1,
    }
    with either.owner.transaction():
        either.owner.execute(f"select from {JOBS} where id = %s for update", [jobs[1].id])
        assert {row.deletion_job_id for row in claim(either, 999)} == {j.id for j in jobs[2:102]}
    assert len(claim(either, 100)) == 3


def test_a_lapsed_lease_is_claimed_again_until_its_attempts_are_spent(either):
    (job,) = either.queue()
    either.web.execute(f"update {JOBS} set max_attempts = 2")
    assert len(claim(either)) == 1
    assert claim(either, later="1 min") == []
    assert [row.attempt_count for row in claim(either, later="3 min")] == [2]
    assert claim(either, later="6 min") == []

    row, (event,) = either.job(job), either.audit("artifact.object.deletion_failed")
    assert (row.status, row.last_error_class) == ("dead_letter", "lease_expired")
    assert (event.metadata["errorClass"], event.metadata["attemptCount"]) == ("lease_expired", 2)


def test_fail_retries_without_audit_or_gives_up_with_one(either):
    (job,) = either.queue()
    lease = either.lease(job, login="web")
    assert lease._replace(worker="another").fail() == "stale"
    assert (lease.fail(), lease.fail()) == ("retry", "stale")
    assert either.rows("select from audit_events") == []

    claim(either)
    details = ["now", "now", False, "c" * 200, "m" * 2000]
    assert call(either.web, "fail_artifact_deletion", job.id, "w", *details) == "dead_letter"
    row = either.job(job)
    assert (row.last_error_class, row.last_error_message) == ("c" * 100, "m" * 1000)
    assert len(either.audit("artifact.object.deletion_failed")) == 1


def test_the_worker_records_a_deletion_as_the_applications_own_function_does(site):
    by_hand, by_worker = site.queue(count=2)
    lease = site.fence(by_hand)
    assert lease._replace(worker="another").complete() == lease.complete("failed") == "stale"
    (site.root / by_hand.path).unlink()
    lease.finish()
    site.drain()

    events = {event.subject_id: event for event in site.audit("artifact.object.deleted")}
    workers = {fence.deletion_job_id: fence.worker_id for fence in site.fences()}
    for job in (by_hand, by_worker):
        row = site.job(job)
        event = events[row.artifact_id]
        assert (row.status, row.lease_owner, row.completed_at) == (
            "completed",
            None,
            event.created_at,
        )
        assert (event.actor_type, event.actor_id) == ("system", workers[job.id])
        assert (event.subject_type, event.artifact_id) == ("artifact", None)
        assert (event.installation_id, event.repository_id, event.release_run_id) == job.tenant[1:]
        assert event.metadata == {
            "reason": "retention_expired",
            "storageDriver": "local",
            "attemptCount": 1,
            "itemType": "report",
            "scope": "evidence",
            "outcome": "deleted",
            "bytes": 0,
            "sha256": "0" * 64,
        }
