"""Poolers, grants, row security, standbys and restores."""

import psycopg
import pytest

from hack.cluster.shell import run
from tests.db.harness.databases import apply_roles, serve
from tests.db.harness.pgbouncer import pgbouncer
from tests.db.harness.processes import wait_for
from tests.db.harness.site import Site, refused
from tests.support import old_worker, seed

TABLES = ["artifact_deletion_jobs", "artifact_unlink_fences", "legal_holds", "audit_events"]


def inventory(site, **options):
    return site.fence_db("inspect", login="observer", exits=None, **options)


def assert_unknown(result, reason):
    assert (result.status, result.json) == (2, {"status": "unknown", "reason": reason})


def in_use(site):
    """A history: an erased file, a hold on a renamed account, and an unresolved fence."""
    site.queue("erased")
    site.drain()
    held = site.queue("held")
    seed.add_hold(site.web, "held")
    site.web.execute("update installations set account_login = 'new' where account_login = 'held'")
    site.fence(*site.queue("fenced"))
    return held, site.queue("free", 2)


def contents(site):
    return [site.rows(f"select * from {table} order by 1") for table in TABLES]


def assert_paused_until_resumed(copy, held, free):
    assert inventory(copy).json["unresolvedCount"] == 1
    assert copy.fence_db("status", "--json").json["paused"] == "restored"
    assert "restored" in copy.drain(exits=1).text
    assert copy.kept(held + free) == held + free
    copy.place_hold("erased")
    with refused():
        copy.owner.execute("delete from artifact_unlink_fences")

    copy.resume("--restored")
    copy.vouch("restored-whole")
    copy.drain()
    assert copy.kept(held + free) == held
    assert len(copy.unresolved()) == 1


def test_d18_everything_works_through_pgbouncer_in_transaction_mode(baseline):
    site = baseline
    port = site.enter_context(pgbouncer(site.server))

    def pooled(login):
        url = site.url(login).replace(f":{site.server.port}/", f":{port}/")
        return {"DATABASE_URL": url}

    site.migrate(exits=1, **pooled("migrator"))
    apply_roles(site)
    site.migrate(**pooled("migrator"))
    held, free = site.queue("acme", 20), site.queue("globex", 300)
    site.place_hold(**pooled("migrator"))
    site.unlink_worker("preflight", **pooled("worker"))
    site.drain(BOARDREADYOPS_ARTIFACT_DELETION_CONCURRENCY=6, **pooled("worker"))
    assert site.kept(held + free) == held
    assert inventory(site, **pooled("observer")).json["unresolvedCount"] == 0

    # An old worker that shares the new one's pool inherits nothing from it.
    site.let_time_pass()
    url = pooled("worker")["DATABASE_URL"]
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        for _ in range(6):
            assert connection.execute(old_worker.CLAIM, ["old-1", 10]).fetchall() == []

    lease = site.fence(*site.queue("initech"))
    with psycopg.connect(pooled("web")["DATABASE_URL"], autocommit=True) as web:
        hold = site.background.submit(seed.add_hold, web, "initech")
        polling = "select from pg_stat_activity where wait_event = 'PgSleep'"
        wait_for(lambda: site.rows(polling), "the hold to wait")
        lease.finish()
        hold.result()


@pytest.mark.parametrize(
    ("revoked", "named"),
    [
        ("usage on schema deletion_cutover", "USAGE on schema deletion_cutover"),
        ("select on deletion_cutover.artifact_unlink_fences", "artifact_unlink_fences"),
        ("insert on deletion_cutover.former_names", "former_names"),
        ("update on deletion_cutover.refusal_7", "refusal_7"),
    ],
)
def test_d18_a_missing_grant_blocks_before_the_gate_by_name(prepared, revoked, named):
    prepared.admin.execute(f"revoke {revoked} from deletion_cutover_app")
    refusal = prepared.migrate(exits=1).text
    assert "role web" in refusal
    assert named in refusal
    assert prepared.rows("select from cloud_schema_migrations") == []


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("alter table artifacts enable row level security", "row security hides artifacts"),
        (
            "alter role web in database {} set default_transaction_isolation = 'serializable'",
            "READ COMMITTED",
        ),
    ],
    ids=["row security", "isolation"],
)
def test_d18_a_writer_that_the_guards_would_break_blocks_before_the_gate(prepared, change, named):
    prepared.admin.execute(change.format(prepared.database))
    refusal = prepared.migrate(exits=1).text
    assert "role web" in refusal
    assert named in refusal


@pytest.mark.parametrize("table", ["legal_holds", "artifact_unlink_fences"])
def test_d19_row_security_on_holds_or_fences_stops_unlinks(site, table):
    jobs = site.queue()
    site.unlink_worker("storage", "adopt")
    site.owner.execute(f"""
        alter table {table} enable row level security;
        create policy writes on {table} for insert with check (true)
    """)
    site.drain(exits=1)
    with refused("B4401", "42501"):
        site.lease(*jobs).begin()
    assert site.kept(jobs) == jobs


def test_d19_row_security_hides_no_fence_from_a_hold_or_from_the_inventory(site):
    site.fence(*site.queue())
    site.owner.execute("alter table artifact_unlink_fences enable row level security")
    with refused("B4401", "42501"):
        seed.add_hold(site.web, "acme")
    assert_unknown(inventory(site), "row_security_unverified")
    metrics = site.start_worker().metrics()
    assert metrics["unlink_fence_observation_success"] == 0
    assert "unlink_fences_unresolved" not in metrics


def test_d19_row_security_hides_no_live_artifact(site):
    (job,) = site.queue()
    seed.add_artifact(site.web, job.tenant, job.path)
    site.unlink_worker("storage", "adopt")
    site.owner.execute("alter table artifacts enable row level security")
    assert "must see every row" in site.drain(exits=1).text
    assert site.kept([job]) == [job]
    # The worker's own look at the uploads fails first, so the routines are tried by hand.
    with refused("42501"):
        site.lease(job).begin()


def test_d19_outside_read_committed_nothing_is_fenced_held_or_counted(site):
    by_hand, job = site.queue(count=2)
    lease = site.lease(by_hand)
    for level in ("repeatable read", "serializable"):
        for connection in (site.web, lease.connection):
            connection.execute(f"set default_transaction_isolation = '{level}'")
        with refused("B4402"):
            seed.add_hold(site.web, "acme")
        with refused("B4402"):
            lease.begin()
        with refused("B4402"):
            lease.connection.execute("select deletion_cutover.claim_batch('worker', 1)")

    site.admin.execute(
        f"alter database {site.database} set default_transaction_isolation = 'repeatable read'"
    )
    assert "READ COMMITTED" in site.drain(exits=1).text
    assert site.kept([job]) == [job]
    assert_unknown(inventory(site), "observation_failed")


def test_d19_d20_a_standby_erases_nothing_and_once_promoted_waits_for_a_resume(version, tmp_path):
    with serve(version) as databases, databases.site("live", tmp_path) as site:
        held, free = in_use(site)
        with site.server.standby() as standby, Site(standby, site.database, tmp_path) as copy:
            assert "standby" in copy.drain(exits=1).text
            assert_unknown(inventory(copy), "observation_failed")

            standby.promote()
            assert contents(copy) == contents(site)
            assert_paused_until_resumed(copy, held, free)


@pytest.mark.parametrize("by", ["dump", "template"])
def test_d20_a_restored_database_opens_whole_and_waits_for_a_resume(site, open_site, by):
    held, free = in_use(site)
    before, programs = contents(site), site.server.bin
    if by == "dump":
        database, dump = open_site("empty").database, site.folder / "dump"
        target = site.server.url(database)
        run(programs / "pg_dump", "--format=custom", "--file", dump, site.url("postgres"))
        run(programs / "pg_restore", "--exit-on-error", "--dbname", target, dump)
    else:
        site.close()
        database = site.server.create_database(template=site.database, owner="owner")

    with Site(site.server, database, site.folder) as copy:
        assert contents(copy) == before
        assert_paused_until_resumed(copy, held, free)
