"""Whose file it is: renames, transfers and shared paths. G1."""

import pytest

from tests.db.harness.site import refused
from tests.support import seed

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
SPELLINGS = ["a/x", "a//x", "a/./x", "./a/x"]


def change(connection, name, tenant, other):
    connection.execute(CHANGES[name], tenant._asdict() | {"other": other.installation_id})


def rename(site, tenant, login):
    update = "update installations set account_login = %s where id = %s"
    site.web.execute(update, [login, tenant.installation_id])


def share(site, spelling, logins=("acme", "globex")):
    """Two tenants' jobs for one file. Each call has a directory of its own."""
    first, second = map(site.tenant, logins)
    seed.write_files(site.root, [f"{first.run_id}/a/x"])
    return (
        seed.add_job(site.web, first, f"{first.run_id}/a/x"),
        seed.add_job(site.web, second, f"{first.run_id}/{spelling}"),
    )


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
    odd = site.queue("") + site.queue("  ") + site.queue("x" * 300) + site.queue("sold")
    change(site.web, "transfer", odd[-1].tenant, site.tenant("buyer"))
    usual = site.queue("acme", 3)

    site.drain()
    assert site.kept(odd + usual) == odd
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


@pytest.mark.parametrize("hold_waits", [False, True])
def test_d12_the_owner_cannot_change_during_a_fence(site, hold_waits):
    (job,), other = site.queue(), site.tenant("globex")
    lease, editor = site.fence(job), site.connect("web")
    hold = site.begin_hold() if hold_waits else None

    for name in CHANGES:
        with refused(doing=name):
            change(editor, name, job.tenant, other)
    rename(site, job.tenant, "ACME")

    # Had a change queued behind the hold, the hold would have been refused by now.
    lease.finish()
    assert not hold or hold.result()
    for name in ("rename", "transfer", "uninstall"):
        change(editor, name, job.tenant, other)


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


def test_d12_a_batch_sees_a_rename_onto_a_held_name_that_commits_under_it(site):
    jobs = site.queue("globex")
    seed.add_hold(site.web, "acme")
    worker, go_on = site.park_worker("after claim")
    with site.web.transaction():
        rename(site, jobs[0].tenant, "acme")
        go_on()
        site.wait_until_worker_waits()
    worker.stop()
    assert site.kept(jobs) == jobs


def test_d13_a_shared_file_is_kept_while_either_owner_is_held(site):
    seed.add_hold(site.web, "held")
    pairs = [
        share(site, spelling, logins)
        for spelling in SPELLINGS
        for logins in [("free", "held"), ("held", "free")]
    ]
    site.drain()
    files = [first for first, _ in pairs]
    assert site.kept(files) == files
    assert site.fences() == []


def test_d13_a_dead_letter_of_a_held_owner_still_keeps_the_file(site):
    job, dead = share(site, "a/x")
    site.lease(dead).fail(retryable=False)
    seed.add_hold(site.web, "globex")
    site.drain()
    assert site.kept([job]) == [job]


def test_d13_a_file_is_kept_while_a_live_artifact_names_it(site):
    acme, globex = site.tenant("acme"), site.tenant("globex")
    jobs = []
    for number, spelling in enumerate([*SPELLINGS, "a/b/../x", "a/x/"]):
        jobs.append(seed.add_job(site.web, acme, f"{number}/a/x"))
        seed.add_artifact(site.web, globex, f"{number}/{spelling}")
    seed.write_files(site.root, [job.path for job in jobs])
    site.unlink_worker("storage", "adopt")
    site.drain()
    assert site.kept(jobs) == jobs

    site.web.execute("delete from artifacts")
    site.let_time_pass()
    site.drain()
    assert site.kept(jobs) == []


def test_d13_with_no_hold_and_no_artifact_the_file_goes_and_both_jobs_end(site):
    pairs = [share(site, spelling) for spelling in SPELLINGS]
    site.drain()
    for pair in pairs:
        assert (site.kept(pair), sorted(site.outcomes(pair))) == ([], ["deleted", "missing"])


@pytest.mark.parametrize("fenced_by", ["worker", "hand"])
def test_d13_the_other_owners_hold_waits_for_the_fence(site, fenced_by):
    job, other = share(site, "a//x")
    site.web.execute(
        "update artifact_deletion_jobs set available_at = 'infinity' where id = %s", [other.id]
    )
    finish = site.fence(job).finish if fenced_by == "hand" else site.park_worker("after begin")[1]

    hold = site.begin_hold("globex")
    finish()
    hold.result()
    assert site.unresolved() == []


def test_d13_the_other_owner_cannot_leave_or_be_renamed_during_the_fence(site):
    job, other = share(site, "a//x")
    site.fence(job)
    for name in ("uninstall", "rename"):
        with refused(doing=name):
            change(site.web, name, other.tenant, job.tenant)


def test_d13_nothing_can_be_registered_on_a_fenced_path(site):
    (job,), globex = site.queue(), site.tenant("globex")
    artifact = seed.add_artifact(site.web, globex, "elsewhere")
    lease = site.fence(job)

    for path in (job.path, job.path.replace("/", "//"), f"./{job.path}"):
        with refused():
            seed.add_artifact(site.web, globex, path)
    with refused():
        site.web.execute("update artifacts set storage_path = %s", [job.path])

    lease.finish()
    assert seed.add_artifact(site.web, globex, job.path) != artifact


def test_d13_an_owner_cannot_appear_during_a_fence_with_a_hold_that_it_ignores(site):
    (job,), globex = site.queue(), site.tenant("globex")
    site.fence(job)
    with refused():
        seed.add_job(site.web, globex, job.path)
        seed.add_hold(site.web, "globex")


def test_d13_an_artifact_that_is_being_registered_keeps_its_file(site):
    (job,) = site.queue()
    worker, go_on = site.park_worker("after claim")
    with site.web.transaction():
        seed.add_artifact(site.web, job.tenant, job.path)
        go_on()
        worker.stop()
    site.let_time_pass()
    site.drain()
    assert site.kept([job]) == [job]


def test_d13_a_registration_that_meets_an_uncommitted_fence_is_refused(site):
    (job,) = site.queue()
    lease, editor = site.lease(job), site.connect("web")
    with lease.connection.transaction():
        assert lease.begin() == "authorized"
        added = site.background.submit(seed.add_artifact, editor, job.tenant, job.path)
        site.wait_until_blocked(editor, added)
    with refused():
        added.result()
