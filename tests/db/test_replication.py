"""A copy made by logical replication, as in a blue-green upgrade."""

from hack.cluster.shell import run
from tests.db.harness.databases import serve
from tests.db.harness.processes import wait_for
from tests.db.harness.site import Site, refused
from tests.support import application, seed

_TABLES = """
    select format('%I.%I', nspname, relname) from pg_class
    join pg_namespace on pg_namespace.oid = relnamespace
    where nspname in ('public', 'deletion_cutover') and relkind = 'r' and relpersistence = 'p'
"""


def contents(site):
    return {t: site.rows(f"select t::text from {t} t order by 1") for (t,) in site.rows(_TABLES)}


def subscribe(site):
    """The copy gets the whole schema first, our guards included, and then the rows."""
    server, dump = site.server, site.folder / "schema"
    copy = Site(server, server.create_database(owner="owner"), site.folder)
    run(server.bin / "pg_dump", "--schema-only", "-Fc", "--file", dump, site.url("postgres"))
    run(server.bin / "pg_restore", "--exit-on-error", "--dbname", copy.url("postgres"), dump)
    site.admin.execute("create publication blue for all tables")
    # Within one server, the slot must be made beforehand.
    site.admin.execute("select pg_create_logical_replication_slot('green', 'pgoutput')")
    copy.admin.execute(
        f"create subscription green connection '{site.url('postgres')}' publication blue "
        "with (create_slot = false)"
    )
    return copy


def live_a_little(site, name):
    """Erasures, a refused hold, a hold, a rename, a cascade, and a fence that stays."""
    site.queue(f"erased-{name}", 20)
    site.drain()
    stuck = site.fence(*site.queue(f"refused-{name}"))
    site.refuse_a_hold(f"refused-{name}")
    stuck.finish()
    held = site.queue(f"held-{name}", 3)
    site.place_hold(f"held-{name}")
    application.rename(site.web, held[0].tenant, f"renamed-{name}")
    site.web.execute("delete from installations where account_login = %s", [f"erased-{name}"])
    site.fence(*site.queue(f"fenced-{name}"))
    site.drain()
    return held


def test_d25_every_row_reaches_a_guarded_subscriber_which_then_waits_for_a_resume(
    version, tmp_path
):
    settings = {"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}
    with serve(version, **settings) as databases, databases.site("live", tmp_path) as site:
        held = live_a_little(site, "before")
        with subscribe(site) as copy:
            wait_for(lambda: contents(copy) == contents(site), "the first copy", interval=0.2)
            held += live_a_little(site, "after")
            free = site.queue("free", 3)
            wait_for(lambda: contents(copy) == contents(site), "the changes", interval=0.2)
            errors = "select apply_error_count + sync_error_count from pg_stat_subscription_stats"
            assert copy.value(errors) == 0

            copy.admin.execute("set session_replication_role = replica")
            for statement in ("delete from artifact_unlink_fences", "delete from installations"):
                with refused():
                    copy.admin.execute(statement)
            # Its holds may lag, so no resume helps while it subscribes.
            with copy.admin.transaction(force_rollback=True):
                copy.admin.execute("select deletion_cutover.resume(null, 'responder')")
                assert copy.value("select deletion_cutover.pause_reason()") == "restored"
            copy.admin.execute("drop subscription green")

            assert "restored" in copy.drain(exits=1).text
            assert copy.kept(held + free) == held + free
            copy.resume("--restored")
            copy.vouch("restored-whole")
            copy.let_time_pass()
            copy.drain()
            assert copy.kept(held + free) == held
            paused = copy.paused_tenants()
            assert paused["refused-before"] == paused["refused-after"] == "hold_refused"

            copy.fence(*copy.queue("on-the-copy"))
            copy.refuse_a_hold("on-the-copy")
            assert copy.paused_tenants()["on-the-copy"] == "hold_refused"
            seed.add_hold(copy.web, "free")


def test_each_trigger_stands_aside_for_a_subscription(site):
    definitions = site.rows(
        "select pg_get_triggerdef(oid) from pg_trigger where tgname like 'a_deletion_cutover%'"
    )
    assert definitions
    assert [text for (text,) in definitions if "is_local_write()" not in text] == []
