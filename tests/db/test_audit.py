"""An audit row never waits for the application, and is never lost: G3 and G15."""

import pytest

from tests.db.harness.processes import wait_for
from tests.support import application, seed

LOCKS = {
    "installation": "select from installations where id = %(installation_id)s for update",
    "repository": "update repositories set name = 'renamed' where id = %(repository_id)s",
    "run": "select from release_runs where id = %(run_id)s for update",
    "a table that its trigger reads": "lock runner_registrations",
}
ENDINGS = {
    "erased": ["artifact.object.deleted"],
    "rejected": ["artifact.object.deletion_failed", "artifact.unlink_fence.failed"],
}


def audited(site):
    return sorted(event for (event,) in site.rows("select event_type from audit_events"))


@pytest.mark.parametrize("order", [1, -1], ids=["ascending", "descending"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_g15_a_write_for_two_locked_accounts_meets_no_deadlock(site, ending, order):
    jobs = site.queue("acme") + site.queue("globex")
    for job in jobs:
        application.suspend_as_user(site.web, job.tenant)
        if ending == "rejected":
            (site.root / job.path).unlink()
            (site.root / job.path).mkdir()
    site.unlink_worker("storage", "adopt")
    first, second = [job.tenant for job in jobs][::order]
    _, go_on = site.park_worker("after claim")

    with site.web.transaction():
        seed.add_artifact(site.web, first, "first")
        go_on()
        # Only to write what it owes, with no other lock.
        site.wait_until_worker_waits()
        assert len(site.fences("outcome is not null")) == 2
        seed.add_artifact(site.web, second, "second")
    wait_for(lambda: audited(site) == sorted(2 * ENDINGS[ending]), "the audit rows")


@pytest.mark.parametrize("lock", LOCKS)
def test_d45_a_hold_lands_although_its_writer_has_a_lock_that_an_audit_row_needs(site, lock):
    (job,), writer = site.queue(), site.connect("owner")
    _, go_on = site.park_worker("after unlink")
    with writer.transaction():
        writer.execute(LOCKS[lock], job.tenant._asdict())
        hold = site.background.submit(seed.add_hold, writer, "acme")
        site.wait_until_blocked(writer, hold)
        go_on()
        hold.result()
        assert (site.outcomes([job]), audited(site)) == (["deleted"], [])

    (event,) = wait_for(lambda: site.audit("artifact.object.deleted"), "the audit row")
    assert (event.created_at, event.release_run_id) == (
        site.job(job).completed_at,
        job.tenant.run_id,
    )
