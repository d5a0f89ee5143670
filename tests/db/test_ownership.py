"""Everyone who has or had a claim on a file owns it, until it is erased: G1."""

import itertools

import pytest

from tests.db.harness.processes import obeying_permissions, wait_for
from tests.support import application, seed

pytestmark = pytest.mark.any_version

# Each takes the held tenant's artifact away from the path, and queues no job.
DEPARTURES = {
    "delete": "delete from artifacts where run_id = %(run_id)s",
    "another path": "update artifacts set storage_path = 'elsewhere' where run_id = %(run_id)s",
    "another run": "update artifacts set run_id = %(other_run)s where run_id = %(run_id)s",
    "run moved": "update release_runs set repository_id = %(other_repo)s where id = %(run_id)s",
    "transfer": """
        update repositories set installation_id = %(other)s where id = %(repository_id)s
    """,
    "run deleted": "delete from release_runs where id = %(run_id)s",
    "run deleted after it": """
        with gone as (delete from artifacts where run_id = %(run_id)s returning run_id)
        delete from release_runs where id in (select run_id from gone)
    """,
    "repository deleted": "delete from repositories where id = %(repository_id)s",
    "installation deleted": "delete from installations where id = %(installation_id)s",
    "truncate": "truncate artifacts cascade",
    "truncate all": "truncate installations cascade",
}


def expire(site, artifacts=None):
    site.web.execute(
        "update artifacts set retention_until = uploaded_at where coalesce(id = any(%s), true)",
        [artifacts],
    )
    application.sweep(site.web)


def assert_kept_until_released(site, hold, paths):
    site.drain()
    assert [path for path in paths if not (site.root / path).exists()] == []
    seed.release_hold(site.web, hold)
    site.let_time_pass()
    site.drain()
    assert [path for path in paths if (site.root / path).exists()] == []
    claims = "select from deletion_cutover.former_claims where path_key = deletion_cutover.path_key"
    assert not any(site.rows(f"{claims}(%s)", path) for path in paths)


@pytest.mark.parametrize("statements", ["one", "several"])
def test_d39_a_sweep_of_a_shared_path_keeps_each_owner_in_any_order(site, statements):
    tenants = [site.tenant(login) for login in ("held", "acme", "globex")]
    orders = {f"shared/{n}": order for n, order in enumerate(itertools.permutations(tenants))}
    seed.write_files(site.root, orders)
    for path, order in orders.items():
        artifacts = [seed.add_artifact(site.web, tenant, path) for tenant in order]
        for artifact in artifacts if statements == "several" else []:
            expire(site, [artifact])
    expire(site)
    assert site.value("select count(*) from artifact_deletion_jobs") == len(orders)
    assert_kept_until_released(site, seed.add_hold(site.web, "held"), orders)


@pytest.mark.parametrize("departure", DEPARTURES)
def test_d39_an_owner_whose_row_left_before_the_path_was_shared_keeps_the_file(site, departure):
    held, other = site.tenant("held"), site.tenant("globex")
    seed.write_files(site.root, ["shared"])
    seed.add_artifact(site.web, held, "shared")
    elsewhere = dict(zip(["other", "other_repo", "other_run"], other[1:], strict=True))
    with site.admin.transaction():
        # The audit table refuses to be truncated, whatever takes it along.
        site.admin.execute("alter table audit_events disable trigger user")
        site.admin.execute(DEPARTURES[departure], held._asdict() | elsewhere)
        site.admin.execute("""
            alter table audit_events enable trigger user;
            select deletion_cutover.enable_triggers_always()
        """)
    site.web.execute("delete from artifacts")

    seed.add_job(site.web, site.tenant("acme"), "shared")
    assert_kept_until_released(site, seed.add_hold(site.web, "held"), ["shared"])


@pytest.mark.parametrize(
    "statement",
    [
        "delete from artifact_deletion_jobs",
        "truncate artifact_deletion_jobs",
        "update artifact_deletion_jobs set storage_path = 'elsewhere'",
    ],
)
def test_d39_an_owner_whose_job_left_keeps_the_file(site, statement):
    (job,) = site.queue("held")
    site.owner.execute(statement)
    seed.add_job(site.web, site.tenant("acme"), job.path)
    assert_kept_until_released(site, seed.add_hold(site.web, "held"), [job.path])


@pytest.mark.parametrize("claim", ["job", "former artifact"])
@pytest.mark.parametrize("held", ["seller", "renamed seller", "middleman", "buyer", "new name"])
def test_d39_every_owner_of_a_transferred_repository_keeps_its_shared_file(site, claim, held):
    (job,) = site.queue()
    seller, middleman, buyer = map(site.tenant, ["seller", "middleman", "buyer"])
    if claim == "job":
        seed.add_job(site.web, seller, job.path)
    else:
        seed.add_artifact(site.web, seller, job.path)
        site.web.execute("delete from artifacts")
    for receiver in (middleman, buyer):
        application.transfer(site.web, seller, receiver)
    application.rename(site.web, seller, "renamed seller")
    application.rename(site.web, buyer, "new name")
    assert_kept_until_released(site, seed.add_hold(site.web, held), [job.path])


def test_d39_an_artifact_that_goes_while_a_batch_reads_its_claims_is_still_an_owner(site):
    (job,) = site.queue()
    seed.add_artifact(site.web, site.tenant("held"), job.path)
    seed.add_hold(site.web, "held")
    _, go_on = site.park_worker("after claim")
    # A begin reads the pauses after the claims.
    with site.owner.transaction():
        site.owner.execute("lock deletion_cutover.tenant_pauses")
        go_on()
        begin_waits = "select from pg_stat_activity where wait_event_type = 'Lock' and query ~ %s"
        wait_for(lambda: site.rows(begin_waits, "begin_batch"), "the begin to wait")
        site.web.execute("delete from artifacts")
    wait_for(lambda: site.outcomes([job]) != ["leased"], "the verdict")
    assert site.kept([job]) == [job]


@pytest.mark.parametrize(("erased", "kept"), [("d/Report", "d/report"), ("d/report", "d/Report")])
def test_d39_erasing_a_file_ends_no_claim_on_one_that_differs_in_case(site, erased, kept):
    acme, held = site.tenant(), site.tenant("held")
    seed.write_files(site.root, [erased, kept])
    seed.add_artifact(site.web, held, kept)
    seed.add_job(site.web, held, erased)
    site.web.execute("delete from artifacts")
    site.drain()
    assert not (site.root / erased).exists()
    seed.add_job(site.web, acme, kept)
    assert_kept_until_released(site, seed.add_hold(site.web, "held"), [kept])


def test_d39_a_transfer_between_prepare_and_the_gate_is_not_forgotten(prepared):
    site, seller = prepared, prepared.tenant("held")
    seed.write_files(site.root, ["shared"])
    seed.add_artifact(site.web, seller, "shared")
    site.fence_db("prepare")
    application.transfer(site.web, seller, site.tenant("buyer"))
    site.migrate()
    expire(site)
    assert_kept_until_released(site, seed.add_hold(site.web, "held"), ["shared"])


def test_d39_paths_that_differ_only_in_case_have_the_same_owners(site):
    """They are one file on a volume that ignores case."""
    seed.write_files(site.root, ["a/Report.pdf"])
    job = seed.add_job(site.web, site.tenant(), "a/Report.pdf")
    seed.add_artifact(site.web, site.tenant("held"), "A/report.PDF")
    site.drain()
    assert site.causes([job]) == ["storage_path_still_referenced"]


@pytest.mark.parametrize("row", ["live", "gone"])
@pytest.mark.parametrize(
    ("links", "path"),
    [
        ({"old": "real"}, "old/sub/x"),
        ({"a/b": "../real/sub"}, "a/b/x"),
        ({"x": "real/sub/x"}, "x"),
        ({"first": "second", "second": "real"}, "first/sub/x"),
        ({"outer": "box", "box/inner": "../real"}, "outer/inner/sub/x"),
        ({"current": "."}, "current/real/sub/x"),
        ({"old": "/mounted/elsewhere/real"}, "old/sub/x"),
        ({"old": "/mounted/elsewhere/artifacts"}, "old/real/sub/x"),
    ],
    ids=["directory", "relative", "file", "chain", "nested", "root", "absolute", "absolute root"],
)
def test_d41_a_path_through_a_symlink_keeps_its_target(site, links, path, row):
    seed.write_files(site.root, ["real/sub/x", "real/sub/y"])
    for link, target in links.items():
        (site.root / link).parent.mkdir(exist_ok=True)
        (site.root / link).symlink_to(target)
    acme = site.tenant()
    target, beside_it = (seed.add_job(site.web, acme, f"real/sub/{name}") for name in "xy")
    seed.add_artifact(site.web, site.tenant("held"), path)
    seed.add_hold(site.web, "held")
    if row == "gone":
        site.web.execute("delete from artifacts")
    site.drain()
    assert site.kept([target, beside_it]) == [target]


def test_d41_a_symlink_that_comes_after_adoption_is_found_and_outlasts_a_lost_mount(site):
    site.unlink_worker("storage", "adopt")
    (job,) = site.queue()
    (site.root / "link").symlink_to(job.path)
    seed.add_artifact(site.web, site.tenant("held"), "link")
    site.drain()
    (site.root / "link").unlink()
    site.let_time_pass()
    site.drain()
    assert site.kept([job]) == [job]

    site.unlink_worker("storage", "adopt", "--replace")
    site.let_time_pass()
    site.drain()
    assert site.kept([job]) == []


def test_d41_nothing_goes_while_a_directory_that_may_have_symlinks_cannot_be_listed(site):
    jobs, user = site.queue(count=3), {"prefix": obeying_permissions()}
    for name in ("closed", "lost+found"):
        (site.root / name).mkdir(mode=0o100)
        site.callback((site.root / name).chmod, 0o700)
    assert "--skip-unreadable" in site.drain(exits=1, **user).text
    site.unlink_worker("storage", "adopt", exits=1, **user)
    assert site.kept(jobs) == jobs
    site.unlink_worker("storage", "adopt", "--skip-unreadable", **user)
    site.drain(**user)
    assert site.kept(jobs) == []


def test_d39_a_file_that_was_taken_for_missing_keeps_its_owner(site):
    site.unlink_worker("storage", "adopt")
    first = seed.add_job(site.web, site.tenant("held"), "mount/x")
    site.drain()
    assert site.outcomes([first]) == ["missing"]
    seed.write_files(site.root, [first.path])
    seed.add_job(site.web, site.tenant(), first.path)
    assert_kept_until_released(site, seed.add_hold(site.web, "held"), [first.path])


@pytest.mark.parametrize("held", [False, True])
def test_d47_jobs_from_before_a_reinstall_end_with_their_audit_rows(site, held):
    jobs = site.queue(count=3)
    application.suspend_as_user(site.web, jobs[0].tenant)
    application.transfer(site.web, jobs[0].tenant, site.tenant("acme-again"))
    hold = seed.add_hold(site.web, "acme-again", active=held)
    if held:
        assert_kept_until_released(site, hold, [job.path for job in jobs])
    site.drain()
    assert site.outcomes(jobs) == ["deleted"] * 3
    audited = [event.installation_id for event in site.audit("artifact.object.deleted")]
    assert audited == [jobs[0].tenant.installation_id] * 3


def test_d47_a_blank_login_joins_nobody(site):
    (stuck,), jobs = site.queue("acme"), site.queue("globex")
    for tenant in (stuck.tenant, jobs[0].tenant):
        application.rename(site.web, tenant, "")
        application.rename(site.web, tenant, tenant.login)
        # As 0.1.0 recorded it.
        blank = "insert into deletion_cutover.former_names (subject_id, tenant) values (%s, '')"
        site.owner.execute(blank, [tenant.installation_id])
    site.wait_for_fences_up_to("1 ms")
    site.fence(stuck)
    site.drain()
    assert site.outcomes(jobs) == ["deleted"]
