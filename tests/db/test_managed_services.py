"""What hosted PostgreSQL does differently. Each service's documented behaviour is reproduced on a
real server; none of the services themselves is run.
"""

import psycopg
import pytest

from tests.db.harness.databases import QUICK, apply_later_migrations, apply_roles, prepare
from tests.db.harness.pgbouncer import pgbouncer
from tests.db.harness.processes import BIN, wait_for
from tests.db.harness.site import Site
from tests.support import application, logins, seed
from tests.support.postgres import Postgres


def assert_erases_and_holds(site):
    held, free = site.queue("held"), site.queue("free", 3)
    site.fence_db("hold", "place", "held", "--by", "legal", "--reason", "Litigation", login="owner")
    site.drain()
    assert site.kept(held + free) == held


def make_raise(site, function, result, sqlstate):
    """A built-in function is called by its number, so it must be moved aside, not replaced."""
    site.admin.execute(f"""
        alter function pg_catalog.{function} rename to moved_aside_{sqlstate};
        create function pg_catalog.{function} returns {result} language plpgsql
            as $$ begin raise sqlstate '{sqlstate}'; end $$
    """)


def test_d23_the_only_admin_is_a_createrole_login_that_owns_the_tables(version, tmp_path):
    with Postgres(version, settings=QUICK) as server:
        for login in ("owner", *logins.GROUPS):
            server.create_login(login)
        with Site(server, server.create_database(owner="owner"), tmp_path) as site:
            site.admin.execute("alter role owner createrole")
            site.dba = site.owner
            site.fence_db("create-schema", login="owner")
            logins.grant_to_application(site.owner)
            apply_roles(site)
            site.fence_db("rehearse", login="owner")
            prepare(site, login="owner")
            assert site.fence_db("rehearse", "--json", login="owner").json["skipped"] == []
            site.migrate(login="owner")
            apply_later_migrations(site)
            assert_erases_and_holds(site)


def test_d24_a_server_with_no_wal_position_and_no_md5_works(baseline):
    site = baseline
    make_raise(site, "pg_current_wal_lsn()", "pg_lsn", "55000")
    make_raise(site, "md5(text)", "text", "XX000")
    site.fence_db("rehearse")
    prepare(site)
    site.lease(*site.queue("fenced"), "old-1", "web")
    site.let_time_pass()
    site.migrate()
    apply_later_migrations(site)
    assert_erases_and_holds(site)
    assert site.settle("old-1", "--yes").json["settled"] == 1
    site.resume("--restored")


def test_a_database_that_gives_public_no_functions_works(baseline):
    site = baseline
    site.owner.execute("alter default privileges revoke execute on functions from public")
    application.apply_0104(site.owner)
    site.owner.execute("grant execute on all functions in schema public to web, worker")
    assert "USAGE on schema" in site.fence_db("prepare", exits=1).text
    prepare(site)
    site.migrate()
    assert_erases_and_holds(site)


@pytest.fixture
def with_anon(prepared):
    """As on Supabase: a role that a gateway becomes, with every grant on every table."""
    name = f"anon_{prepared.database}"
    prepared.admin.execute(f"""
        create role {name} nologin; create role gateway_{name} login noinherit in role {name};
        grant all on all tables in schema public to {name}
    """)
    prepared.owner.execute("revoke all on all tables in schema public from web")
    return name


def test_d27_a_role_that_row_security_keeps_from_writing_blocks_nothing(prepared, with_anon):
    for (table,) in prepared.rows("select tablename from pg_tables where schemaname = 'public'"):
        prepared.owner.execute(f"""
            alter table {table} enable row level security;
            create policy reads on {table} for select using (true)
        """)
    prepared.migrate()


@pytest.mark.parametrize(
    "change",
    [
        "select",
        "alter table artifacts enable row level security",
        "alter table artifacts enable row level security; create policy p on artifacts",
    ],
    ids=["none", "some tables", "with a policy"],
)
def test_d27_no_message_advises_more_rights_for_a_role_that_may_never_write(
    prepared, with_anon, change
):
    prepared.owner.execute(change)
    refusal = prepared.migrate(exits=1).text
    assert f"role {with_anon}" in refusal
    assert "If it never writes" in refusal
    assert "BYPASSRLS" not in refusal + prepared.fence_db("rehearse", exits=1).text

    prepared.owner.execute(f"""
        revoke insert, update, delete on all tables in schema public from {with_anon}
    """)
    prepared.migrate()


@pytest.mark.parametrize("force", ["no force", "force"])
def test_d32_after_a_repair_no_worker_erases_until_it_sees_every_hold(site, force):
    held, free = site.queue("held"), site.queue("free")
    seed.add_hold(site.web, "held")
    site.owner.execute(f"""
        alter table legal_holds enable row level security, {force} row level security;
        create policy hides on legal_holds for select using (false)
    """)
    assert site.fence_db("status", "--json").json["paused"] == "drift"
    site.fence_db("prepare", exits=None)
    site.resume("--restored", exits=None)
    worker = site.start_worker()
    wait_for(lambda: worker.why_not_ready() == "RowSecurity", "the cause to show")
    site.drain(exits=1, login="worker" if force == "no force" else "owner")
    assert site.kept(held + free) == held + free

    site.owner.execute("""
        alter table legal_holds no force row level security, disable row level security
    """)
    site.fence_db("prepare")
    site.resume("--restored")
    wait_for(lambda: site.kept(held + free) == held, "deletion to go on")


@pytest.mark.parametrize("route", ["direct", "pooled"])
def test_d29_prepare_outlasts_every_timeout_of_the_server_and_the_role(prepared, route):
    site, url = prepared, prepared.url("migrator")
    limits = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"]
    limits += ["transaction_timeout"] * (site.server.version >= 17)
    for limit in limits:
        site.admin.execute(f"alter role migrator in database {site.database} set {limit} = '1s'")
    if route == "pooled":
        url = url.replace(
            f":{site.server.port}/", f":{site.enter_context(pgbouncer(site.server))}/"
        )
    site.owner.execute("drop index deletion_cutover_job_file_idx")

    outlasted = """
        select from pg_stat_activity
        where query like 'create index concurrently%' and query_start < now() - interval '2 s'
            and state = 'active'
    """
    with site.web.transaction():
        site.web.execute("lock artifact_deletion_jobs in row exclusive mode")
        preparing = site.start([BIN / "fence-db", "prepare"], "migrator", DATABASE_URL=url)
        wait_for(lambda: site.rows(outlasted) or not preparing.running, "the build to wait")
    assert (preparing.wait(), preparing.log.read_text()) == (0, "Prepared.\n")
    assert site.rows("select from pg_index where not indisvalid") == []

    # No connection of the pool has kept our setting.
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        shown = [connection.execute("show statement_timeout").fetchone()[0] for _ in range(6)]
    assert set(shown) == {"1s"}
