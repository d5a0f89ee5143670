"""An unresolved fence survives every edit, and is settled only with evidence: G3."""

import uuid

import pytest

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.protocol.batches import Attempt, Batches, Job
from tests.db.harness.site import refused
from tests.support import seed

JOBS, FENCES = "artifact_deletion_jobs", "artifact_unlink_fences"

COMPLETE_BY_HAND = f"""
    update {JOBS} set status = 'completed', completed_at = now(), deletion_outcome = 'deleted',
        lease_owner = null, lease_expires_at = null
"""

# Each statement, and the SQLSTATEs of the guards that may be the first to meet it.
EDITS = {
    f"delete from {FENCES}": "B4401",
    f"truncate {FENCES}": "B4401",
    f"update {FENCES} set token = gen_random_uuid()": "B4401",
    f"update {FENCES} set deletion_job_id = 'another'": "B4401",
    f"update {FENCES} set tenant_key = 'another'": "B4401",
    f"update {FENCES} set worker_id = 'another'": "B4401",
    f"update {FENCES} set started_at = now() + interval '1 day'": "B4401",
    f"update {FENCES} set settled_at = now(), outcome = 'deleted'": "B4401",
    f"update {FENCES} set settled_at = now(), outcome = 'failed'": "B4401",
    f"delete from {JOBS}": "B4401",
    f"truncate {JOBS}": "B4401",
    f"update {JOBS} set id = gen_random_uuid()": "B4401",
    f"update {JOBS} set artifact_id = 'another'": "B4401",
    f"update {JOBS} set storage_path = 'another'": "B4401",
    f"update {JOBS} set storage_driver = 's3'": "B4401",
    f"update {JOBS} set artifact_sha256 = repeat('f', 64)": "B4401",
    f"update {JOBS} set release_run_id = 'another'": "B4401",
    f"update {JOBS} set repository_id = 'another'": "B4401",
    f"update {JOBS} set installation_id = 'another'": "B4401",
    "delete from release_runs": "B4401",
    "delete from repositories": "B4401",
    "delete from installations": "B4401",
    "truncate release_runs cascade": "B4401 55000",
    "truncate repositories cascade": "B4401 55000",
    "truncate installations cascade": "B4401 55000",
    "delete from audit_events": "55000",
    "truncate audit_events": "55000",
    "update audit_events set metadata = '{}'": "55000",
}


def everything(site):
    tables = [FENCES, JOBS, "audit_events", "release_runs", "repositories", "installations"]
    return [site.rows(f"select * from {table}") for table in tables]


@pytest.mark.parametrize("mode", ["origin", "replica"])
def test_d09_no_edit_removes_or_changes_a_fence_its_job_or_its_audit(site, mode):
    site.wait_for_fences_up_to("100 ms")
    site.fence(*site.queue()).complete()
    before = everything(site)
    editor = site.connect("postgres")
    editor.execute(f"set session_replication_role = {mode}; set role owner")

    for statement, sqlstates in EDITS.items():
        with refused(*sqlstates.split(), doing=statement), editor.transaction():
            editor.execute(statement)
    assert everything(site) == before


@pytest.mark.parametrize(
    "statement", [f"delete from {JOBS}", "delete from release_runs", f"truncate {JOBS}"]
)
def test_d09_a_snapshot_from_before_the_fence_cannot_remove_its_job(site, statement):
    lease = site.lease(*site.queue())
    site.owner.execute("begin isolation level repeatable read; select 1")
    assert lease.begin() == "authorized"
    with refused("B4402"):
        site.owner.execute(statement)


def test_d09_not_even_its_owner_edits_a_fence_while_or_after_settling_it(site):
    lease = site.fence(*site.queue())
    lease.complete()
    site.owner.execute("select set_config('deletion_cutover.worker', %s, false)", [lease.worker])
    settle = f"update {FENCES} set settled_at = now(), outcome = 'deleted'"
    with refused():
        site.owner.execute(f"{settle}, tenant_key = 'another'")
    assert site.owner.execute(settle).rowcount == 1
    with refused():
        site.owner.execute(settle)


def test_d09_a_settled_fence_cannot_be_rewritten_and_frees_its_job(site):
    site.fence(*site.queue()).finish()
    for change in ("outcome = 'missing'", "outcome = null, settled_at = null"):
        with refused(doing=change):
            site.owner.execute(f"update {FENCES} set {change}")
    assert site.web.execute("delete from installations").rowcount == 1
    assert site.owner.execute(f"delete from {FENCES}").rowcount == 1


def test_d09_a_fence_protects_only_its_own_rows(site):
    site.fence(*site.queue())
    (other,) = site.queue("globex")
    site.web.execute("delete from release_runs where id = %s", [other.tenant.run_id])
    site.web.execute("delete from installations where account_login = 'globex'")
    site.web.execute("update release_runs set status = 'completed'")
    site.web.execute("update installations set plan_tier = 'team'")
    assert site.value(f"select count(*) from {JOBS}") == 1


def test_d10_a_wrong_token_worker_job_or_outcome_settles_nothing(site):
    lease, other = map(site.fence, site.queue(count=2))
    assert lease.settle() == lease.settle("failed") == "stale"
    assert lease.complete() == other.complete() == "completed"

    assert lease._replace(token=uuid.uuid4()).settle() == "stale"
    assert lease._replace(token=other.token).settle() == "stale"
    assert lease._replace(worker="another").settle() == "stale"
    assert lease.settle("missing") == lease.settle("failed") == "stale"
    assert len(site.unresolved()) == 2

    assert lease.settle() == "settled"
    assert [fence.token for fence in site.unresolved()] == [other.token]


def test_d10_a_batch_settles_only_its_own_fences_with_the_audited_outcome(site):
    lease = site.fence(*site.queue())
    lease.complete()

    def settle(worker, token, outcome):
        job = Job(lease.job_id, *[None] * 8, str(token))
        with Database(site.url("worker"), application_name="test") as db:
            Batches(db, worker).settle([Attempt(job, outcome)])

    settle(lease.worker, uuid.uuid4(), "deleted")
    for worker, outcome in (
        ("another", "deleted"),
        (lease.worker, "missing"),
        (lease.worker, "untried"),
    ):
        with pytest.raises(Refused, match="only its owner, after an audited outcome"):
            settle(worker, lease.token, outcome)
    assert len(site.unresolved()) == 1


def test_d10_a_job_marked_completed_by_hand_settles_nothing(site):
    lease = site.fence(*site.queue())
    site.owner.execute(COMPLETE_BY_HAND)
    with refused():
        lease.settle()
    assert len(site.unresolved()) == 1


def test_d10_a_fence_cannot_be_inserted_by_hand_past_a_hold(site):
    lease = site.lease(*site.queue())
    seed.add_hold(site.web, "acme")
    insert = f"insert into {FENCES} (token, deletion_job_id, tenant_key, worker_id) values "
    for tenant in ("acme", "globex"):
        with refused():
            lease.connection.execute(
                insert + "(%s, %s, %s, %s)", [lease.token, lease.job_id, tenant, lease.worker]
            )


def test_the_roles_allow_no_more_than_their_jobs(site):
    site.fence(*site.queue())
    forbidden = {
        "worker": [
            "update legal_holds set active = false",
            "delete from legal_holds",
            "delete from artifacts",
            f"update {JOBS} set storage_path = 'another'",
            f"alter table {FENCES} disable trigger user",
            "set session_replication_role = replica",
        ],
        "web": [
            f"update {FENCES} set settled_at = now(), outcome = 'failed'",
            "delete from deletion_cutover.former_names",
            "update deletion_cutover.state set paused = false",
        ],
        "observer": [f"select tenant_key from {FENCES}", f"select storage_path from {JOBS}"],
    }
    for login, statements in forbidden.items():
        connection = site.connect(login)
        for statement in statements:
            with refused("42501", doing=f"{login}: {statement}"):
                connection.execute(statement)
    assert site.rows("select proname from pg_proc where prosecdef") == []
