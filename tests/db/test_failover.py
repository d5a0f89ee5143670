"""A site that declares its failover lossless goes on after one, and after nothing else."""

import shutil
import signal
from contextlib import contextmanager

import pytest

from fence_db.connection import Database
from fence_db.errors import Refused
from fence_db.protocol import failover, pauses, witness
from fence_db.protocol.batches import Batches
from hack.cluster.shell import run
from tests.db.harness.databases import QUICK, Databases, serve
from tests.db.harness.patroni import Patroni
from tests.db.harness.processes import wait_for
from tests.db.harness.site import Site
from tests.support import seed
from tests.support.postgres import SETTINGS
from tests.support.postgres_install import SUITE_VERSION, versions

VERSION = SUITE_VERSION if SUITE_VERSION in versions() else versions()[0]
WHO = ("dba-team", "Patroni runs in synchronous mode")

_LONG_UNVOUCHED = "update deletion_cutover.witness set vouched_at = now() - interval '1 h'"
_LONG_UNSEEN = "update deletion_cutover.witness set synchronous_at = now() - interval '6 min'"


@pytest.fixture(scope="module")
def cluster():
    """A primary whose commits wait for a standby. Each test promotes a further one."""
    with serve(VERSION, wal_keep_size="512MB") as databases, databases.server.standby():
        configure(databases.server, synchronous_standby_names="*")
        yield databases


@pytest.fixture
def undeclared(cluster, tmp_path):
    with cluster.site("live", tmp_path) as site:
        yield site


@pytest.fixture
def site(undeclared):
    failover.declare(as_worker(undeclared), *WHO)
    return undeclared


def as_worker(site):
    return site.enter_context(Database(site.url("worker"), application_name="test"))


def configure(server, **settings):
    def is_in_force():
        with server.connect() as new:
            return all(new.execute(f"show {n}").fetchone() == (v,) for n, v in settings.items())

    with server.connect() as connection:
        for name, value in settings.items():
            connection.execute(f"alter system set {name} = '{value}'")
        connection.execute("select pg_reload_conf()")
    wait_for(is_in_force, "the new settings")


@contextmanager
def standby_of(site, **settings):
    standby = site.server.standby()
    # Not the settings of `site` itself, which may have been such a standby.
    standby.settings = SETTINGS | QUICK | {"synchronous_standby_names": ""} | settings
    with standby, Site(standby, site.database, site.folder) as copy:
        yield copy


def catch_up(copy, site):
    # A commit that writes, so that all before it is flushed.
    site.admin.execute("select pg_logical_emit_message(true, 'test', '')")
    sent = site.value("select pg_current_wal_flush_lsn()")
    wait_for(lambda: copy.value("select pg_last_wal_replay_lsn() >= %s", sent), "the standby")


def cut_off(copy):
    configure(copy.server, primary_conninfo="")
    wait_for(lambda: not copy.rows("select from pg_stat_wal_receiver"), "streaming to end")


@contextmanager
def failed_over(site):
    with standby_of(site) as copy:
        catch_up(copy, site)
        copy.server.promote()
        yield copy


def pause_reason(site):
    with Database(site.url("worker"), application_name="test") as db:
        return db.one("select deletion_cutover.pause_reason()")[0]


def timeline(site):
    return site.value("select deletion_cutover.timeline()")


def actions(site):
    log = "select action from deletion_cutover.pause_log where actor <> 'test-setup' order by at"
    return [row.action for row in site.rows(log)]


def assert_restored(site):
    """Both as it is found, and after a worker's first steps."""
    assert pause_reason(site) == "restored"
    witness.advance(as_worker(site), 0, forced=True)
    assert pause_reason(site) == "restored"


def assert_no_doubts(site):
    doubts = """
        select exists (select from deletion_cutover.lost_times) or needs_search
            or partial_restores > 0
        from deletion_cutover.witness
    """
    assert (pause_reason(site), site.value(doubts)) == (None, False)


def test_deletion_goes_on_through_patronis_switchover_and_failover(tmp_path):
    with Patroni(VERSION) as patroni:
        patroni.start()
        site = patroni.enter_context(Databases(patroni.leader).site("live", tmp_path))
        patroni.wait_for_standby()
        failover.declare(as_worker(site), *WHO)
        worker = site.start_worker(lanes=2, DATABASE_URL=patroni.url(site.database, "worker"))
        worker.wait_event("started")

        held = []
        for number, move in enumerate([patroni.switch_over, patroni.lose_leader]):
            patroni.wait_for_standby()
            site.fence(queue_for_later(site, f"open-{number}"))
            held.append(queue_for_later(site, f"held-{number}"))
            seed.add_hold(site.web, f"held-{number}")
            move()

            site = patroni.enter_context(Site(patroni.leader, site.database, tmp_path))
            site.wake_jobs(but="legal_hold")
            free = site.queue(f"free-{number}", 3)
            wait_until_judged(site, held, free)
            assert site.kept(held + free) == held
            assert_no_doubts(site)
            # Also on a former primary, which was shut down cleanly and never crashed.
            paused = pauses.paused_tenants(as_worker(site))
            assert (f"open-{number}", "hold_maybe_refused") in paused
        assert actions(site) == ["failover-lossless", "failed-over", "failed-over"]
        worker.stop()


def queue_for_later(site, login):
    (job,) = seed.add_jobs(site.web, [site.tenant(login)], 1, due_in="1 h")
    seed.write_files(site.root, [job.path])
    return job


def wait_until_judged(site, held, free):
    def is_done():
        assert pause_reason(site) is None
        return (
            set(site.causes(held)) == {"legal_hold"}
            and set(site.outcomes(free)) == {"deleted"}
            and not site.fences("settled_at is null and worker_id <> 'by-hand'")
            and actions(site).count("failed-over") == len(held)
        )

    wait_for(is_done, "the worker to go on", interval=0.1)


def test_a_declaration_and_its_withdrawal_are_on_record(undeclared):
    def after(*words):
        undeclared.fence_db("failover", *words, login="worker")
        return undeclared.fence_db("status", "--json").json["lossless_failover"]

    assert failover.declaration(as_worker(undeclared)) is None
    before = undeclared.value("select now()")
    declared = after("lossless", "--by", WHO[0], "--reason", WHO[1])
    assert (declared["by"], declared["reason"]) == WHO
    assert before < failover.declaration(as_worker(undeclared)).since
    assert WHO[1] in undeclared.fence_db("status").stdout

    assert after("pauses", "--by=responder", "--reason=The standby has moved") is None
    log = "select action, actor, reason from deletion_cutover.pause_log order by at"
    assert undeclared.rows(log)[-2:] == [
        ("failover-lossless", *WHO),
        ("failover-pauses", "responder", "The standby has moved"),
    ]


@pytest.mark.parametrize("lack", ["synchronous_standby_names", "synchronous_commit"])
def test_a_declaration_needs_commits_that_wait_for_a_standby(site, lack):
    site.admin.execute(_LONG_UNSEEN)
    before = failover.declaration(as_worker(site))
    if lack == "synchronous_commit":
        site.admin.execute(f"alter database {site.database} set synchronous_commit = local")
    else:
        configure(site.server, synchronous_standby_names="")
        site.callback(configure, site.server, synchronous_standby_names="*")
    db = as_worker(site)
    with pytest.raises(Refused, match=lack):
        failover.declare(db, *WHO)
    witness.advance(db, 0, forced=True)
    assert failover.declaration(db) == before


def test_what_a_failover_must_not_lose_waits_for_the_standby(site):
    """Even for a login whose own commits do not."""
    site.queue()
    site.tenant("globex")
    site.unlink_worker("storage", "adopt")
    volume = str(site.value("select volume from deletion_cutover.state"))
    site.admin.execute(f"alter database {site.database} set synchronous_commit = local")
    db, web = as_worker(site), site.connect("web")
    batches = Batches(db, "worker")
    jobs = batches.claim(1)
    site.callback(configure, site.server, synchronous_standby_names="*")
    waits = "select from pg_stat_activity where wait_event = 'SyncRep' and datname = %s"

    for step in (
        lambda: batches.begin(jobs, {}, volume, 0),
        lambda: seed.add_hold(web, "globex"),
        lambda: witness.advance(db, 0, forced=True),
        lambda: failover.withdraw(db, *WHO),
    ):
        configure(site.server, synchronous_standby_names="absent")
        future = site.background.submit(step)
        wait_for(lambda f=future: f.done() or site.rows(waits, site.database), "the commit")
        assert not future.done(), future.exception()
        # Naming the standby again would release the commit only at its next report.
        configure(site.server, synchronous_standby_names="")
        future.result()


def test_a_worker_keeps_the_declaration_in_force(site):
    site.admin.execute(_LONG_UNSEEN)
    held, free = site.queue("held"), site.queue("free")
    seed.add_hold(site.web, "held")
    site.unlink_worker("storage", "adopt")
    with failed_over(site) as copy:
        assert pause_reason(copy) is None
        copy.drain()
        assert copy.kept(held + free) == held
        assert_no_doubts(copy)
        # It no longer needs the evidence that a restart forgets.
        copy.server.stop()
        copy.restart_server()
        assert pause_reason(copy) is None


def test_a_failover_pauses_only_tenants_whose_fence_was_open(site):
    site.fence(*site.queue("open"))
    site.queue("later")
    site.unlink_worker("storage", "adopt")
    volume = str(site.value("select volume from deletion_cutover.state"))
    with failed_over(site) as copy:
        # As through a pooler, where a worker may notice nothing before its next batch.
        batches = Batches(as_worker(copy), "worker")
        assert len(batches.begin(batches.claim(1), {}, volume, 0).fenced) == 1
        assert pauses.paused_tenants(batches.db) == [("open", "hold_maybe_refused")]


def test_a_pause_for_maintenance_outlasts_a_failover_and_needs_only_a_resume(site):
    pauses.pause(as_worker(site), None, "responder")
    site.admin.execute(_LONG_UNVOUCHED)
    with failed_over(site) as copy:
        assert pause_reason(copy) == "requested"
        pauses.lift(as_worker(copy), None, "responder")
        assert_no_doubts(copy)
        assert actions(copy) == ["failover-lossless", "pause", "failed-over", "resume"]


def test_a_worker_leaves_a_standby_that_its_host_name_led_to(site):
    jobs = site.queue()
    with standby_of(site) as copy:
        site.proxy.upstream_port = copy.server.port
        worker = site.start_worker(proxied=True)
        worker.wait_event("waiting", reason="ReadOnlyDatabase")
        site.proxy.upstream_port = site.server.port
        wait_for(lambda: not site.kept(jobs), "the worker to find the primary")


def test_a_promotion_pauses_once_the_declaration_is_withdrawn(site):
    failover.withdraw(as_worker(site), *WHO)
    with failed_over(site) as copy:
        assert_restored(copy)


def test_a_promotion_before_the_declaration_pauses(undeclared):
    with standby_of(undeclared, synchronous_standby_names="*") as copy:
        catch_up(copy, undeclared)
        copy.server.promote()
        with copy.server.standby():
            assert pause_reason(copy) == "restored"
            failover.declare(as_worker(copy), *WHO)
            assert_restored(copy)


def test_a_promoted_standby_that_was_long_cut_off_pauses(site):
    site.admin.execute(_LONG_UNSEEN)
    with failed_over(site) as copy:
        assert_restored(copy)


def test_a_promoted_standby_that_is_behind_the_volume_pauses(site):
    jobs = site.queue()
    site.unlink_worker("storage", "adopt")
    with standby_of(site) as copy:
        catch_up(copy, site)
        cut_off(copy)
        seed.add_hold(site.web, "acme")
        site.drain()
        copy.server.promote()
        assert "restored" in copy.drain(exits=1).text
        assert (copy.kept(jobs), actions(copy)) == (jobs, ["failover-lossless"])


def test_a_point_in_time_restore_pauses_even_if_it_streamed(site):
    target = {"recovery_target_name": "before", "recovery_target_action": "promote"}
    with standby_of(site, **target) as copy:
        site.admin.execute("select pg_create_restore_point('before')")
        seed.add_hold(site.web, site.tenant().login)
        wait_for(lambda: not copy.value("select pg_is_in_recovery()"), "the restore to end")
        assert copy.value("select count(*) from legal_holds") == 0
        assert_restored(copy)


@pytest.mark.parametrize("primary", ["", "host=127.0.0.1 port={} user=gone"], ids=["none", "gone"])
def test_a_backup_that_is_started_as_a_standby_and_promoted_pauses(site, primary):
    with standby_of(site, primary_conninfo=primary.format(site.server.port)) as copy:
        if primary:
            wait_for(lambda: copy.value("select pg_last_wal_receive_lsn()"), "its first try")
        copy.server.promote()
        assert_restored(copy)


def test_a_disk_snapshot_pauses(site):
    site.admin.execute(_LONG_UNVOUCHED)
    with standby_of(site) as copy:
        catch_up(copy, site)
        copy.server.stop(signal.SIGQUIT)
        (copy.server.data / "standby.signal").unlink()
        copy.restart_server()
        assert timeline(copy) == timeline(site)
        assert_restored(copy)


def test_a_promoted_standby_that_restarts_before_a_worker_sees_it_pauses(site):
    """It may be a snapshot of that standby."""
    with failed_over(site) as copy:
        assert pause_reason(copy) is None
        copy.crash_server()
        assert_restored(copy)


def test_a_standby_that_ended_on_archived_wal_pauses(site):
    with standby_of(site) as copy:
        catch_up(copy, site)
        cut_off(copy)
        site.tenant()
        segment = site.value("select pg_walfile_name(pg_switch_wal())")
        shutil.copy(site.server.data / "pg_wal" / segment, copy.server.folder)
        (copy.server.folder / segment).chmod(0o644)
        configure(copy.server, restore_command=f"cp {copy.server.folder}/%f %p")
        wait_for(lambda: copy.rows("select from installations"), "the archive to be replayed")
        copy.server.promote()
        assert_restored(copy)


def test_a_failover_does_not_hide_a_restore_before_it(site):
    with standby_of(site, primary_conninfo="") as restored:
        restored.server.promote()
        with failed_over(restored) as copy:
            assert_restored(copy)


def test_a_dump_pauses_and_its_resume_withdraws_the_declaration(site, cluster):
    dump = site.folder / "dump"
    run(site.server.bin / "pg_dump", "--format=custom", "--file", dump, site.url("postgres"))
    with cluster.site("empty", site.folder) as restored:
        run(site.server.bin / "pg_restore", "--dbname", restored.url("postgres"), dump)
        with failed_over(restored) as copy:
            assert_restored(copy)
            pauses.lift(as_worker(copy), None, "responder", restored=True)
            assert failover.declaration(as_worker(copy)) is None
