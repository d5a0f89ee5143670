"""Whose file it is: renames and transfers. G1."""

import pytest

from tests.db.harness.processes import wait_for
from tests.db.harness.site import refused
from tests.support import application, seed
from tests.support.application import statements

pytestmark = pytest.mark.any_version

CHANGES = {
    "rename": "update installations set account_login = 'renamed' where id = %(installation_id)s",
    "rename onto it": "update installations set account_login = 'Acme' where id = %(other)s",
    "uninstall": "delete from installations where id = %(installation_id)s",
    "delete repository": "delete from repositories where id = %(repository_id)s",
    "delete run": "delete from release_runs where id = %(run_id)s",
    "transfer": "update repositories set installation_id = %(other)s where id = %(repository_id)s",
    "move run": """
        update release_runs
        set repository_id = (select id from repositories where installation_id = %(other)s)
        where id = %(run_id)s
    """,
}


def change(connection, name, tenant, other):
    connection.execute(CHANGES[name], tenant._asdict() | {"other": other.installation_id})


def rename(site, tenant, login):
    application.rename(site.web, tenant, login)


def test_d11_a_hold_follows_renames_and_ignores_case_and_spaces(site):
    # The first login, the name in the hold, and the logins after it.
    histories = [
        ("acme", "acme", ["renamed"]),
        ("globex", "globex", ["GLOBEX"]),
        ("initech", "initech", ["second", "third", "Second"]),
        ("hooli", "hooli", [""]),
        ("Umbrella", "uMBRELLA", []),
        ("wonka", " wonka\t", []),
        (" stark ", "stark", []),
        ("Ünïcode", "üNÏCODE", []),
    ]
    held = []
    for login, in_hold, later in histories:
        held += site.queue(login)
        seed.add_hold(site.web, in_hold)
        for name in later:
            rename(site, held[-1].tenant, name)
    free = site.queue("acme2")

    site.drain()
    assert site.kept(held + free) == held


@pytest.mark.parametrize("news", ["uninstalled", "none", "blanked"])
@pytest.mark.parametrize("between", [[], ["between"], [""]], ids=["one", "two", "through a blank"])
def test_d11_a_hold_under_a_new_login_reaches_the_accounts_earlier_installation(
    site, between, news
):
    earlier, live, free = site.queue("acme"), site.queue("Acme"), site.queue("globex")
    if news == "uninstalled":
        statements.uninstall(site.web, earlier[0].tenant.installation_id)
    elif news == "blanked":
        rename(site, earlier[0].tenant, "")
    for login in [*between, "acme-corp"]:
        rename(site, live[0].tenant, login)
    seed.add_hold(site.web, "acme-corp")
    site.drain()
    assert site.causes(earlier + live + free) == ["legal_hold", "legal_hold", None]


def test_d11_so_does_one_after_a_rename_between_prepare_and_the_gate(prepared):
    site = prepared
    earlier, live = site.queue("acme"), site.tenant("acme")
    site.fence_db("prepare")
    rename(site, live, "acme-corp")
    site.migrate()
    seed.add_hold(site.web, "acme-corp")
    site.drain()
    assert site.causes(earlier) == ["legal_hold"]


def test_d11_a_hold_under_a_former_login_reaches_an_installation_made_after_the_rename(site):
    earlier = site.tenant("acme")
    seed.add_hold(site.web, "acme")
    rename(site, earlier, "acme-corp")
    statements.uninstall(site.web, earlier.installation_id)
    later, free = site.queue("acme-corp"), site.queue("globex")
    site.drain()
    assert site.kept(later + free) == later


@pytest.mark.parametrize("then", ["renamed again", "blanked", "deleted"])
def test_d11_a_former_login_outlasts_the_login_that_two_installations_shared(site, then):
    earlier = site.tenant("acme")
    seed.add_hold(site.web, "acme")
    rename(site, earlier, "acme-inc")
    statements.uninstall(site.web, earlier.installation_id)
    jobs = site.queue("acme-inc")
    if then == "deleted":
        site.web.execute("delete from installations where id = %s", [earlier.installation_id])
    else:
        rename(site, *((earlier, "") if then == "blanked" else (jobs[0].tenant, "acme-corp")))
    site.drain()
    assert site.causes(jobs) == ["legal_hold"]


@pytest.mark.parametrize("end", ["release", "resume"])
@pytest.mark.parametrize(
    "known_as", ["nobody", "a former login", "a bare installation", "one who left"]
)
def test_d11_a_hold_on_an_unknown_login_pauses_everyone_until_it_is_answered(site, known_as, end):
    site.let_the_trial_end()
    jobs = site.queue("acme")
    if known_as == "a former login":
        rename(site, site.tenant("acme-inc"), "acme-legacy")
    elif known_as == "one who left":
        statements.uninstall(site.web, site.tenant("acme-inc").installation_id)
    elif known_as == "a bare installation":
        statements.upsert_installation(site.web, "new", "acme-inc", "Organization")
    seed.add_hold(site.web, site.tenant("globex").login)
    hold = seed.add_hold(site.web, "acme-inc")
    # Neither another account under that login, nor another hold, nor a plain resume answers it.
    site.tenant("acme-inc")
    seed.add_hold(site.web, "acme-inc")
    assert "hold_unmatched" in site.resume().text
    site.drain()
    assert site.causes(jobs) == ["deletion_paused"]
    assert site.paused_tenants() == {"acme-inc": "hold_unmatched"}

    if end == "release":
        seed.release_hold(site.web, hold)
    else:
        site.resume("--tenant=acme-inc")
        site.web.execute("update legal_holds set active = active")
    site.drain()
    assert site.causes(jobs) == ["file_just_written"]


def test_d11_a_hold_on_an_unknown_login_waits_for_the_batches_under_way(site):
    site.let_the_trial_end()
    site.wait_for_fences_up_to("60 s")
    lease = site.fence(*site.queue("acme"))
    hold = site.begin_hold("acme-inc")
    lease.finish()
    assert hold.result()


def test_d11_a_begin_that_answers_late_erases_nothing_after_a_hold_on_an_unknown_login(site):
    jobs = site.queue("acme", 3)
    _, go_on = site.park_worker("after begin")
    site.let_the_trial_end()
    seed.add_hold(site.web, "acme-inc")
    go_on()
    wait_for(lambda: not site.unresolved(), "the fences to settle")
    assert site.kept(jobs) == jobs


def test_d11_a_file_waits_while_one_of_its_owners_has_never_had_a_login(site):
    jobs, buyer = site.queue("seller"), site.tenant("")
    application.transfer(site.web, jobs[0].tenant, buyer)
    site.drain()
    assert site.causes(jobs) == ["tenant_unknown"]
    rename(site, buyer, "buyer")
    site.let_time_pass()
    site.drain()
    assert site.outcomes(jobs) == ["deleted"]


@pytest.mark.parametrize("history", ["renamed", "reinstalled and renamed", "unchanged"])
def test_d11_the_gate_pauses_if_a_hold_names_no_account_in_use(prepared, history):
    site, renamed = prepared, "renamed" in history
    site.let_the_trial_end()
    (job,) = site.queue("acme-inc" if renamed else "acme")
    if "reinstalled" in history:
        statements.uninstall(site.web, (earlier := site.tenant("acme")).installation_id)
        application.transfer(site.web, earlier, job.tenant)
    seed.add_hold(site.web, "acme")
    assert ("paused" in site.migrate().text) == renamed
    site.drain()
    assert site.causes([job]) == ["deletion_paused" if renamed else "legal_hold"]


def test_a_hold_whose_row_is_deleted_leaves_its_tenant_paused_until_it_is_back(site):
    jobs, free = site.queue("acme"), site.queue("globex")
    seed.add_hold(site.web, "acme")
    seed.add_hold(site.web, "globex", active=False)
    site.web.execute("create temporary table saved as table legal_holds; delete from legal_holds")
    seed.release_hold(site.web, seed.add_hold(site.web, "acme"))
    site.drain()
    assert (site.kept(jobs + free), site.paused_tenants()) == (jobs, {"acme": "hold_deleted"})
    site.web.execute("insert into legal_holds table saved")
    assert site.paused_tenants() == {}
    site.web.execute("delete from legal_holds")
    site.resume("--tenant=acme")
    assert site.paused_tenants() == {}


def test_d11_a_hold_under_the_former_name_reaches_a_renamed_account(site):
    (job,) = site.queue()
    rename(site, job.tenant, "renamed")
    lease = site.fence(job)
    hold = site.begin_hold("acme")
    lease.finish()
    hold.result()

    jobs = site.queue(job.tenant)
    site.drain()
    assert site.kept(jobs) == jobs


def test_d11_a_renamed_account_is_erased_once_its_hold_is_released(site):
    jobs = site.queue()
    hold = seed.add_hold(site.web, "acme")
    rename(site, jobs[0].tenant, "renamed")
    seed.release_hold(site.web, hold)
    site.drain()
    assert site.outcomes(jobs) == ["deleted"]


def test_d11_a_hold_of_any_scope_covers_both_installations(site):
    jobs = site.queue("acme") + site.queue("ACME")
    site.web.execute(
        "insert into legal_holds (id, tenant_id, created_by, reason, scope, scope_id) "
        "values ('hold', 'Acme', 'legal-team', 'Litigation is pending', 'repository', 'another')"
    )
    site.drain()
    assert site.kept(jobs) == jobs


def test_d11_a_hold_follows_a_repository_to_its_new_owner(site):
    (queued,), buyer = site.queue(), site.tenant("globex")
    seed.add_hold(site.web, "acme")
    change(site.web, "transfer", queued.tenant, buyer)
    (later,) = site.queue(queued.tenant._replace(installation_id=buyer.installation_id))
    free = site.queue(buyer)

    site.drain()
    assert site.kept([queued, later, *free]) == [queued, later]


def test_d11_an_odd_job_is_set_aside_and_its_batch_goes_on(site):
    odd = site.queue("once-named") + site.queue("") + site.queue("  ") + site.queue("x" * 300)
    rename(site, odd[0].tenant, "")
    usual = site.queue("acme", 3)

    site.drain()
    assert site.kept(odd + usual) == odd
    assert set(site.causes(odd)) == {"tenant_unknown"}
    assert {(row.status, row.attempt_count) for row in map(site.job, odd)} == {("available", 0)}
    assert site.unresolved() == []


def test_d11_a_transferred_job_whose_last_lease_lapses_does_not_stop_the_queue(site):
    (odd,) = site.queue("sold")
    site.web.execute("update artifact_deletion_jobs set max_attempts = 1")
    site.lease(odd)
    change(site.web, "transfer", odd.tenant, site.tenant("buyer"))
    site.let_time_pass()
    usual = site.queue()
    site.drain()
    assert site.kept([odd, *usual]) == [odd]


@pytest.mark.parametrize("name", CHANGES)
def test_d12_the_owner_cannot_change_during_a_fence(site, name):
    site.wait_for_fences_up_to("100 ms")
    (job,), other = site.queue(), site.tenant("globex")
    lease, editor = site.fence(job), site.connect("web")
    with refused():
        change(editor, name, job.tenant, other)
    rename(site, job.tenant, "ACME")
    lease.finish()
    change(editor, "rename", job.tenant, other)


@pytest.mark.parametrize("how", ["rename", "transfer", "rename after a reinstall"])
def test_d12_an_owner_with_a_blank_login_gets_no_name_during_a_fence(site, how):
    site.wait_for_fences_up_to("100 ms")
    (job,) = site.queue()
    nameless = site.tenant("acme" if "reinstall" in how else "initech")
    application.transfer(site.web, job.tenant, nameless)
    rename(site, nameless, "")
    site.fence(job)
    with refused():
        if how == "transfer":
            application.transfer(site.web, job.tenant, site.tenant("globex"))
        else:
            rename(site, nameless, "globex")


@pytest.mark.parametrize("hold_waits", [False, True])
@pytest.mark.parametrize("name", CHANGES)
def test_d45_a_change_of_owner_waits_for_a_healthy_fence_and_lands(site, name, hold_waits):
    (job,), other, editor = site.queue(), site.tenant("globex"), site.connect("web")
    site.wait_for_fences_up_to("60 s")
    _, go_on = site.park_worker("after begin")
    hold = site.begin_hold() if hold_waits else None
    changed = site.background.submit(change, editor, name, job.tenant, other)
    site.wait_until_blocked(editor, changed)
    assert not changed.done()

    go_on()
    changed.result()
    assert not hold or hold.result()
    assert ([fence.outcome for fence in site.fences()], site.kept([job])) == (["deleted"], [])


@pytest.mark.parametrize("name", CHANGES)
def test_d12_a_change_that_meets_a_completion_is_refused_without_deadlock(site, name):
    (job,), other = site.queue(), site.tenant("globex")
    lease, editor = site.fence(job), site.connect("web")

    # A completion locks its jobs first, and their parents only when it writes its audit rows.
    with lease.connection.transaction():
        lease.connection.execute("select from artifact_deletion_jobs for update")
        changed = site.background.submit(change, editor, name, job.tenant, other)
        site.wait_until_blocked(editor, changed)
        assert lease.complete() == "completed"
    with refused():
        changed.result()


@pytest.mark.parametrize("name", ["rename", "transfer", "uninstall", "delete run"])
def test_d12_a_change_that_meets_an_uncommitted_fence_is_refused(site, name):
    (job,), other = site.queue(), site.tenant("globex")
    lease, editor = site.lease(job), site.connect("web")
    with lease.connection.transaction():
        assert lease.begin() == "authorized"
        changed = site.background.submit(change, editor, name, job.tenant, other)
        site.wait_until_blocked(editor, changed)
    with refused():
        changed.result()


def test_d12_a_rename_that_commits_as_a_batch_reads_its_names_is_seen(site):
    jobs, co_owner = site.queue("globex"), site.tenant("initech")
    # The application's own begin knows only the job's tenant, so it cannot keep the file for us.
    shared = seed.add_job(site.web, co_owner, jobs[0].path)
    site.owner.execute(
        "update artifact_deletion_jobs set available_at = 'infinity' where id = %s", [shared.id]
    )
    seed.add_hold(site.web, "acme")
    # The begin stops after it has first read the names, and before it locks any.
    site.owner.execute("""
        alter function deletion_cutover.try_owner rename to try_at_once;
        create function deletion_cutover.try_owner(owner text) returns boolean language sql as $$
            select pg_advisory_xact_lock_shared(1); select deletion_cutover.try_at_once(owner)
        $$;
        select deletion_cutover.record_catalog()
    """)
    _, go_on = site.park_worker("after claim")
    with site.owner.transaction():
        site.owner.execute("select pg_advisory_xact_lock(1)")
        go_on()
        site.wait_until_worker_waits()
        rename(site, co_owner, "acme")
    wait_for(lambda: site.outcomes(jobs) != ["leased"], "the verdict")
    assert site.kept(jobs) == jobs


@pytest.mark.parametrize("name", ["rename", "uninstall", "transfer", "delete run"])
def test_d12_an_open_change_keeps_its_own_files_and_stalls_nobody_else(site, name):
    (job,), other, free = site.queue(), site.tenant("globex"), site.queue("initech", 3)
    worker, go_on = site.park_worker("after claim")
    with site.web.transaction(force_rollback=True):
        change(site.web, name, job.tenant, other)
        go_on()
        wait_for(lambda: site.outcomes(free) == ["deleted"] * 3, "the other tenant's files")
        site.fence_db("pause", "--by", "responder", login="worker")
        assert site.kept([job]) == [job]
    assert worker.events("waiting") == []


def test_d12_one_tenants_locked_row_does_not_get_anothers_hold_refused(site):
    (job,), others = site.queue(), site.queue("globex", 3)
    worker, go_on = site.park_worker("after unlink")
    with site.web.transaction():
        site.web.execute("select from artifact_deletion_jobs where id = %s for update", [job.id])
        hold = site.begin_hold("globex")
        go_on()
        hold.result()
        assert site.outcomes([job, *others]) == ["leased"] + ["deleted"] * 3
    site.wait_until_empty()
    worker.stop()
