"""Whose file it is, when an account installs again or its repositories move unseen. G1."""

import pytest

from fence_db.connection import Database
from fence_db.install import cutover
from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import application, seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version


def audit(site, tenant, repository):
    site.web.execute(
        "insert into audit_events (installation_id, repository_id, event_type, subject_type) "
        "values (%s, %s, 'run.created', 'run')",
        [tenant.installation_id, repository],
    )


@pytest.mark.parametrize("held", ["acme", "acme-inc"])
def test_d11_an_account_that_was_renamed_while_uninstalled_is_held_under_either_login(site, held):
    (fenced, left_behind), moved = site.queue("acme", 2), site.tenant("acme")
    application.transfer(site.web, moved, left_behind.tenant)
    statements.uninstall(site.web, left_behind.tenant.installation_id)
    later, lease = site.tenant("acme-inc"), site.fence(fenced)
    with refused():
        application.transfer(site.web, moved, later)
    lease.finish()
    application.transfer(site.web, moved, later)
    jobs = [left_behind, *site.queue(later)]
    seed.add_hold(site.web, held)
    site.drain()
    assert site.causes(jobs) == ["legal_hold"] * 2


@pytest.mark.parametrize("first_news", ["uninstall", "repository"])
def test_d11_a_hold_reaches_back_through_two_reinstalls_under_new_logins(site, first_news):
    jobs, moved = site.queue("acme"), site.tenant("acme")
    application.transfer(site.web, moved, earlier := jobs[0].tenant)
    for later in site.tenant("acme-2"), site.tenant("acme-3"):
        if first_news == "repository":
            application.transfer(site.web, moved, later)
        statements.uninstall(site.web, earlier.installation_id)
        application.transfer(site.web, moved, earlier := later)
    seed.add_hold(site.web, "acme-3")
    site.drain()
    assert site.causes(jobs) == ["legal_hold"]


def test_d11_a_reinstall_from_before_the_cutover_is_traced_from_the_jobs(prepared):
    site = prepared
    left_behind, moved = site.queue("acme"), site.tenant("acme")
    application.transfer(site.web, moved, earlier := left_behind[0].tenant)
    site.queue(moved._replace(installation_id=earlier.installation_id))
    statements.uninstall(site.web, earlier.installation_id)
    application.transfer(site.web, moved, site.tenant("acme-inc"))
    site.migrate()
    seed.add_hold(site.web, "acme-inc")
    site.drain()
    assert site.causes(left_behind) == ["legal_hold"]


@pytest.mark.parametrize("first", ["transfer", "uninstall"])
def test_d47_an_uninstall_and_a_reinstall_at_one_moment_still_share_their_logins(site, first):
    (job,), later = site.queue(), site.tenant("newco")
    earlier, other = job.tenant.installation_id, site.connect("web")
    statements.upsert_repository(site.web, "moved", earlier, "acme")
    writes = [
        lambda web: statements.upsert_repository(web, "moved", later.installation_id, "newco"),
        lambda web: statements.uninstall(web, earlier),
    ][:: 1 if first == "transfer" else -1]
    with site.web.transaction():
        writes[0](site.web)
        second = site.background.submit(writes[1], other)
        site.wait_until_blocked(other, second)
    second.result()
    seed.add_hold(site.web, "newco")
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


@pytest.mark.parametrize("held", ["acme", "newco"])
def test_d47_a_hold_keeps_both_accounts_files_until_each_is_seen_to_go_on(site, held):
    jobs = site.queue() + site.queue("newco")
    with site.past_the_trial():
        for job in jobs:
            statements.upsert_repository(site.web, "moved", job.tenant.installation_id, "any")
    seed.add_hold(site.web, held)
    site.drain()
    assert site.causes(jobs) == ["legal_hold"] * 2

    site.admin.execute("update deletion_cutover.possible_reinstalls set until = now()")
    for job, kept in zip(jobs[::-1], (["acme", "newco"], [held]), strict=True):
        statements.add_run(site.web, f"of {job.tenant.login}", job.tenant.repository_id)
        site.wake_jobs()
        site.drain()
        assert [job.tenant.login for job in site.kept(jobs)] == kept


def test_d11_a_hold_reaches_an_account_that_returns_under_its_former_login(site):
    first = site.tenant("acme")
    application.rename(site.web, first, "acme-inc")
    seed.add_hold(site.web, "acme-inc")
    statements.uninstall(site.web, first.installation_id)
    jobs = site.queue("acme")
    site.drain()
    assert site.causes(jobs) == ["legal_hold"]


def test_d11_a_former_login_reaches_a_reinstall_after_an_event_that_named_no_account(site):
    first = site.tenant("old")
    seed.add_hold(site.web, "old")
    for login in "acme", "":
        application.rename(site.web, first, login)
    statements.uninstall(site.web, first.installation_id)
    jobs = site.queue("acme")
    site.drain()
    assert site.causes(jobs) == ["legal_hold"]


def test_d47_a_possible_reinstall_waits_for_the_fences_that_it_gives_a_name(site):
    (job,), later = site.queue(), site.tenant("newco")
    statements.upsert_repository(site.web, "moved", job.tenant.installation_id, "acme")
    site.fence(job)
    site.let_the_trial_end()
    site.wait_for_fences_up_to("100 ms")
    with refused():
        statements.upsert_repository(site.web, "moved", later.installation_id, "newco")


@pytest.mark.parametrize("second_is", ["acme", "acme-inc"])
def test_d47_a_reinstall_reaches_all_the_accounts_earlier_installations(site, second_is):
    (job,), second, third = site.queue(), site.tenant(second_is), site.tenant("newco")
    statements.uninstall(site.web, job.tenant.installation_id)
    givers = [second] if second_is == "acme" else [job.tenant, second]
    if second_is != "acme":
        statements.uninstall(site.web, second.installation_id)
    with site.past_the_trial():
        for giver in givers:
            for home in giver, third:
                statements.upsert_repository(site.web, giver.login, home.installation_id, "any")
    seed.add_hold(site.web, "newco" if second_is == "acme" else second_is)
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


def test_d47_a_reinstall_is_linked_although_both_logins_are_blank_at_the_time(site):
    earlier, (job,) = site.tenant(), site.queue("newco")
    seed.add_hold(site.web, "acme")
    for tenant in earlier, job.tenant:
        application.rename(site.web, tenant, "")
    statements.uninstall(site.web, earlier.installation_id)
    for tenant in earlier, job.tenant:
        statements.upsert_repository(site.web, "moved", tenant.installation_id, "any")
    application.rename(site.web, job.tenant, "newco")
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


@pytest.mark.parametrize("held", ["acme", "acme-inc"])
@pytest.mark.parametrize("gate", ["first", "last"])
def test_d47_a_reinstall_is_linked_although_its_repository_has_moved_on(prepared, gate, held):
    site = prepared
    buyer, jobs = site.tenant("globex"), site.queue("acme") + site.queue("acme-inc")
    if gate == "first":
        site.migrate()
    for home in jobs[0].tenant, jobs[1].tenant, buyer:
        statements.upsert_repository(site.web, "moved", home.installation_id, "any")
        audit(site, home, "moved")
    statements.uninstall(site.web, jobs[0].tenant.installation_id)
    site.migrate()
    seed.add_hold(site.web, held)
    site.drain()
    assert site.causes(jobs) == ["legal_hold"] * 2


def test_d11_the_gate_traces_a_repository_that_came_and_went_since_prepare(prepared):
    site = prepared
    seller = site.tenant("acme")
    site.fence_db("prepare")
    jobs = site.queue("globex")
    application.transfer(site.web, jobs[0].tenant, seller)
    audit(site, seller, jobs[0].tenant.repository_id)
    application.transfer(site.web, jobs[0].tenant, jobs[0].tenant)
    with Database(site.url("migrator"), application_name="test") as db:
        cutover.gate(db, None, [])
    seed.add_hold(site.web, "acme")
    site.drain()
    assert site.causes(jobs) == ["legal_hold"]


def test_d47_a_rename_that_commits_beside_a_reinstall_reaches_the_earlier_installation(site):
    (job,), later = site.queue("acme"), site.tenant("acme-inc")
    statements.upsert_repository(site.web, "moved", job.tenant.installation_id, "acme")
    statements.uninstall(site.web, job.tenant.installation_id)
    other = site.connect("web")
    with site.web.transaction():
        statements.upsert_repository(site.web, "moved", later.installation_id, "acme-inc")
        renaming = site.background.submit(application.rename, other, later, "acme-corp")
        site.wait_until_blocked(other, renaming)
    renaming.result()
    seed.add_hold(site.web, "acme-corp")
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


def test_d47_a_reinstall_is_linked_by_a_repository_that_comes_back_from_a_buyer(site):
    buyer, (job,) = site.tenant("globex"), site.queue("acme")
    for home in job.tenant, buyer:
        statements.upsert_repository(site.web, "moved", home.installation_id, "any")
    statements.uninstall(site.web, job.tenant.installation_id)
    statements.upsert_repository(site.web, "moved", site.tenant("newco").installation_id, "any")
    seed.add_hold(site.web, "newco")
    site.drain()
    assert site.causes([job]) == ["legal_hold"]


@pytest.fixture
def linked(site):
    """A job of acme's, and a young installation that has taken one of its repositories."""
    (job,), later = site.queue("acme"), site.tenant("newco")
    with site.past_the_trial():
        for home in job.tenant, later:
            statements.upsert_repository(site.web, "moved", home.installation_id, "any")
    return job, later


def test_d47_a_rename_waits_for_the_fences_of_a_linked_installation(site, linked):
    job, later = linked
    site.fence(job)
    site.wait_for_fences_up_to("100 ms")
    with refused():
        application.rename(site.web, later, "newer")


def test_d47_an_open_rename_keeps_the_files_of_a_linked_installation(site, linked):
    job, later = linked
    # The application's own guard locks only the logins before and after.
    application.rename(site.web, later, "")
    with site.web.transaction():
        application.rename(site.web, later, "newer")
        site.start_worker()
        wait_for(lambda: site.causes([job]) == ["tenant_busy"], "the job to be put off")
        assert site.kept([job]) == [job]


@pytest.mark.parametrize("gate", ["first", "last"])
@pytest.mark.parametrize("seller", ["silent", "active"])
def test_d47_an_old_installation_is_linked_to_a_silent_former_home(prepared, seller, gate):
    site = prepared
    (job,), later = site.queue("acme"), site.tenant("newco")
    site.admin.execute(
        "update installations set created_at = now() - interval '10 days' * "
        "case account_login when 'acme' then 2 else 1 end"
    )
    if seller == "silent":
        site.admin.execute(
            "update release_runs set started_at = now() - interval '15 days' where id = %s",
            [job.tenant.run_id],
        )
    if gate == "first":
        site.migrate()
    for home in job.tenant, later:
        statements.upsert_repository(site.web, "moved", home.installation_id, "any")
        audit(site, home, "moved")
    site.migrate()
    seed.add_hold(site.web, "newco")
    # A trial again, so that the file need not wait.
    site.admin.execute("update installations set created_at = now()")
    site.drain()
    assert site.kept([job]) == [job] * (seller == "silent")
