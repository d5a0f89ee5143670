"""No job waits in silence, a long wait costs nothing, and a command ends each."""

import re
from datetime import timedelta

import pytest

from fence_db import scripts
from fence_db.observe.inventory import CAUSES
from hack.cluster.shell import REPOSITORY
from tests.db.harness.processes import wait_for
from tests.support import application, seed

pytestmark = pytest.mark.any_version

ROWS_READ = """
    select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
    where relnamespace in ('public'::regnamespace, 'deletion_cutover'::regnamespace)
"""


def due_in(site):
    return site.value("select min(available_at) - now() from artifact_deletion_jobs")


def waiting_jobs(site):
    """One job for each of some causes."""
    site.unlink_worker("storage", "adopt")
    causes = ["legal_hold", "deletion_paused", "storage_path_still_referenced", "file_differs"]
    jobs = {cause: site.queue(cause)[0] for cause in causes} | {"tenant_unknown": site.queue("")[0]}
    seed.add_hold(site.web, "legal_hold")
    site.fence_db("pause", "--tenant=deletion_paused", "--by=responder", login="worker")
    referenced = jobs["storage_path_still_referenced"]
    seed.add_artifact(site.web, referenced.tenant, referenced.path)
    (site.root / jobs["file_differs"].path).write_text("another upload")
    site.drain()
    return jobs


@pytest.mark.parametrize("protection", ["hold", "a co-owner's hold", "pause"])
def test_d48_protected_jobs_are_never_due_and_wake_by_themselves(site, protection):
    jobs = site.queue(count=3)
    if protection == "pause":
        site.fence_db("pause", "--tenant=acme", "--by=responder", login="worker")
    else:
        holder = site.tenant("globex") if "co-owner" in protection else jobs[0].tenant
        for job in jobs:
            seed.add_artifact(site.web, holder, job.path)
        site.web.execute("delete from artifacts")
        first, second = (seed.add_hold(site.web, holder.login) for _ in range(2))
    site.drain()
    assert due_in(site) > timedelta(days=3650)

    if protection == "pause":
        # As if `resume` was killed before it woke anything.
        site.connect("worker").execute("select deletion_cutover.resume('acme', 'responder')")
        site.drain()
        assert site.kept(jobs) == []
        return
    seed.release_hold(site.web, first)
    site.drain()
    assert due_in(site) > timedelta(days=3650)
    site.start_worker()
    seed.release_hold(site.web, second)
    wait_for(lambda: not site.rows("select from deletion_cutover.parked_jobs"), "the jobs to wake")
    assert timedelta(minutes=20) < due_in(site) < timedelta(minutes=30)


def test_d48_a_hold_reads_no_more_rows_among_thousands_of_tenants(site):
    def rows_read(login):
        with site.admin.transaction():
            before = site.value(ROWS_READ)
            site.rows(
                "select deletion_cutover.place_hold(gen_random_uuid(), %s, 'a', %s)",
                login,
                "x" * 10,
            )
            release = "select deletion_cutover.release_hold(id, 'a', null) from legal_holds"
            site.rows(f"{release} where active")
            return site.value(ROWS_READ) - before

    site.tenant("first")
    alone = rows_read("first")
    for tenant in seed.add_tenants(site.web, [f"tenant-{n}" for n in range(5000)])[:200]:
        application.rename(site.web, tenant, f"renamed-{tenant.login}")
    assert 0 < rows_read("tenant-777") < alone + 50


def test_each_wait_is_counted_and_listed_with_no_path_or_tenant(site):
    jobs = waiting_jobs(site)
    metrics = site.start_worker().metrics()
    counted = {cause: metrics[f"unlink_waiting_jobs:{cause}"] for cause in CAUSES}
    assert counted == {cause: cause in jobs for cause in CAUSES}
    assert all(metrics[f"unlink_waiting_oldest_age_seconds:{cause}"] > 0 for cause in jobs)

    listed = site.unlink_worker("jobs", "list", "--json").json["causes"]
    assert {row["cause"]: row["jobs"] for row in listed} == dict.fromkeys(jobs, 1)
    shown = site.unlink_worker("jobs", "list", "--cause", "file_differs").text
    assert jobs["file_differs"].id in shown
    assert jobs["file_differs"].path not in shown


def test_each_cause_that_the_routines_give_has_a_metric_and_a_runbook_entry(site):
    labels = "select unnest(enum_range(null::deletion_cutover.deferral))::text"
    given = {label for (label,) in site.rows(labels) if f"'{label}'" in scripts.routines()}
    given |= set(re.findall(r"'(file_[a-z_]+)'", scripts.routines())) | {"file_differs"}
    dead_letters = {"unsupported_storage_driver", "file_returned"}
    assert given - set(CAUSES) == {"unlink_not_attempted", *dead_letters}
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    assert [cause for cause in CAUSES if f"`{cause}`" not in runbook] == []


def test_a_dismissal_ends_any_wait_keeps_the_file_and_is_audited(site):
    jobs = waiting_jobs(site) | {"SomeError": site.queue("failed")[0]}
    site.lease(jobs["SomeError"]).fail(retryable=False)
    for cause in jobs:
        assert site.decide("dismiss", f"--cause={cause}").json["applied"] is False
        assert site.decide("dismiss", f"--cause= {cause}", "--yes").json["jobs"] == 1
    assert "jobs list" in site.decide("dismiss", "--cause=legal_hold", "--yes", exits=1).text

    assert site.outcomes(jobs.values()) == ["dead_letter"] * len(jobs)
    assert site.kept(jobs.values()) == list(jobs.values())
    events = site.audit("artifact.deletion_job.dismissed")
    assert {(e.actor_id, e.metadata["reason"], e.metadata["errorClass"]) for e in events} == {
        ("responder", "Checked with the storage team", cause) for cause in jobs
    }
    assert site.start_worker().metrics()["unlink_dead_letter_jobs"] == 0


def test_a_retry_overrides_no_check_and_revives_a_dead_letter(site):
    jobs, (dead, other) = waiting_jobs(site), site.queue(count=2)
    for job in (dead, other):
        site.lease(job).fail(retryable=False)
    for cause in jobs:
        site.decide("retry", f"--cause={cause}", "--yes")
    site.decide("retry", "--cause=SomeError", f"--job={dead.id.upper()}", "--yes")
    site.drain()
    assert site.causes(jobs.values()) == list(jobs)
    assert site.outcomes([dead, other]) == ["deleted", "dead_letter"]
    assert len(site.audit("artifact.deletion_job.retried")) == len(jobs) + 1


def test_a_fenced_job_is_left_to_its_settlement(site):
    (job,) = site.queue()
    site.fence(job).fail()
    left = site.decide("dismiss", "--cause=SomeError", "--yes", exits=1).json["left"]
    assert (left, site.outcomes([job])) == (1, ["available"])


def test_an_audit_row_that_is_owed_shows_in_a_metric(site):
    (job,) = site.queue()
    application.suspend_as_user(site.web, job.tenant)
    site.unlink_worker("storage", "adopt")
    age = "unlink_owed_audit_oldest_age_seconds"
    worker, go_on = site.park_worker("after claim")
    with site.web.transaction():
        application.begin_transfer(site.web, job.tenant)
        go_on()
        wait_for(lambda: worker.metrics().get(age), "the age to show")
    wait_for(lambda: worker.metrics().get(age) == 0, "the row to be written")
