"""From the real 0.1.0 to this release, and from this one to a later one."""

import re
from contextlib import contextmanager
from unittest.mock import ANY

import pytest

from tests.db.harness.databases import apply_roles, prepare
from tests.db.harness.processes import BIN, PATIENCE, wait_for
from tests.db.harness.releases import cut_over_with, first_release, later_release
from tests.db.harness.site import MARKER, STAGES, refused
from tests.support import application, seed

STORED = [
    "legal_holds", "artifact_unlink_fences", "audit_events", "artifact_deletion_jobs",
    *(f"deletion_cutover.{table}" for table in (
        "tenant_pauses", "pause_log", "former_names", "former_claims", "fence_owners", "quarantines"
    )),
]  # fmt: skip

OUR_CATALOG = """
    select pg_get_functiondef(oid) from pg_proc
    where pronamespace = 'deletion_cutover'::regnamespace
    union all
    select pg_get_triggerdef(oid) || tgenabled::text from pg_trigger where not tgisinternal
    union all
    select indexdef from pg_indexes where schemaname in ('public', 'deletion_cutover')
    order by 1
"""


@pytest.fixture(scope="session")
def old():
    return {"PYTHONPATH": first_release()}


@pytest.fixture
def old_site(baseline, old):
    return cut_over_with(old, baseline)


def upgrade(site):
    """The documented steps."""
    assert "fence-db roles" in site.fence_db("prepare", exits=1).text
    apply_roles(site)
    site.fence_db("prepare")


def stored(site):
    return {row for table in STORED for row in site.rows(f"select t::text from {table} t")}


@contextmanager
def purge(site, **release):
    """A worker that stays busy for the length of the block."""
    tenants = seed.add_tenants(site.web, ["a", "b", "c"])
    jobs = [job for tenant in tenants for job in site.queue(tenant, 1500)]
    worker = site.start_worker(lanes=2, **release)
    wait_for(site.unresolved, "a batch to be under way", interval=0.002)
    yield worker
    site.drain()
    worker.stop()
    site.drain()
    assert (site.kept(jobs), site.unresolved()) == ([], [])
    assert len(site.audit("artifact.object.deleted")) == len(jobs)


def test_d33_all_that_the_first_release_stored_opens_and_still_protects(old_site, old, site):
    fresh, site = site, old_site
    site.queue("erased")
    site.drain(**old)
    kept = {name: site.queue(name) for name in ("Held", "renamed", "paused", "shared", "refused")}
    hold = site.place_hold("Held", **old).json["id"]
    (artifact,) = seed.add_artifacts(site.web, [kept["Held"][0].tenant], 1)
    seed.add_hold(site.web, "renamed")
    application.rename(site.web, kept["renamed"][0].tenant, "another-name")
    site.fence_db("pause", "--tenant", "paused", "--by", "responder", login="worker", **old)
    former_owner = seed.add_artifact(site.web, kept["Held"][0].tenant, kept["shared"][0].path)
    site.web.execute("delete from artifacts where id = %s", [former_owner])
    fence = site.fence(*site.queue(kept["refused"][0].tenant))
    site.refuse_a_hold("refused")
    free, marker, before = site.queue("free"), (site.root / MARKER).read_text(), stored(site)
    facts = site.fence_db("status", "--json", **old).json

    assert "later schema" in site.drain(exits=1).text
    upgrade(site)
    assert stored(site) >= before
    assert site.rows(OUR_CATALOG) == fresh.rows(OUR_CATALOG)
    unread = dict.fromkeys(["workers", "lapsed_attempts", "unmatched_holds"])
    assert site.fence_db("status", "--json").json.items() >= (facts | unread | {"now": ANY}).items()
    assert site.paused_tenants() == {"paused": "requested", "refused": "hold_refused"}
    with refused():
        site.owner.execute("delete from artifact_unlink_fences")

    site.settle(fence.worker, "--stopped", "--yes")
    site.drain()
    protected = [job for jobs in kept.values() for job in jobs]
    assert site.kept(protected + free) == protected
    assert (site.root / MARKER).read_text() == marker

    site.web.execute("update artifacts set retention_until = uploaded_at")
    application.sweep(site.web)
    assert site.rows("select storage_path from artifacts") == [(artifact,)]
    site.fence_db("hold", "release", hold, "--by", "counsel")
    assert site.rows("select tenant_id from legal_holds where active") == [("renamed",)]


def test_d33_a_transfer_that_the_first_release_noted_follows_a_later_rename(old_site):
    site, seller, buyer = old_site, old_site.tenant("seller"), old_site.tenant("buyer")
    application.transfer(site.web, seller, buyer)
    jobs = site.queue(seller._replace(installation_id=buyer.installation_id))
    upgrade(site)
    application.rename(site.web, seller, "renamed")
    seed.add_hold(site.web, "renamed")
    site.drain()
    assert site.kept(jobs) == jobs


def test_d33_an_overflow_that_the_first_release_stored_is_traced_to_its_tenants(old_site):
    site, names = old_site, [f"tenant-{number}" for number in range(34)]
    site.fence_db("prepare", exits=1)
    connection = site.connect("worker")
    stuck = [site.fence(*site.queue(name), connection=connection) for name in names]
    list(site.background.map(site.refuse_a_hold, names))
    site.admin.execute("select pg_sleep(1)")
    for lease in stuck:
        lease.finish()

    upgrade(site)
    assert site.fence_db("status", "--json").json["paused"] == "requested"
    assert sorted(site.paused_tenants()) == sorted(names)


def test_d33_a_database_that_the_first_release_prepared_is_gated_by_this_one(baseline, old):
    prepare(baseline, **old)
    upgrade(baseline)
    baseline.migrate()
    jobs = baseline.queue()
    baseline.drain()
    assert baseline.outcomes(jobs) == ["deleted"]


@pytest.mark.any_version
@pytest.mark.parametrize("stage", STAGES)
def test_d33_a_worker_of_the_first_release_ends_its_batch_and_stands_down(old_site, old, stage):
    site, jobs = old_site, old_site.queue(count=40)
    site.fence_db("prepare", exits=1)
    apply_roles(site)
    worker, go_on = site.park_worker(stage, **old)
    site.fence_db("prepare")
    go_on()

    assert "replace it" in worker.wait_event("waiting", reason="WorkerOutdated")["message"]
    assert site.unresolved() == []
    assert site.outcomes(jobs) == ["available" if site.kept([job]) else "deleted" for job in jobs]
    worker.stop()
    assert "newer release" in site.fence_db("prepare", exits=1, **old).text
    site.drain()
    assert site.outcomes(jobs) == ["deleted"] * len(jobs)


def test_d33_an_upgrade_at_full_speed_strands_no_fence(old_site, old):
    old_site.fence_db("prepare", exits=1)
    apply_roles(old_site)
    with purge(old_site, **old) as worker:
        old_site.fence_db("prepare")
        worker.wait_event("waiting", reason="WorkerOutdated")


def test_d33_until_the_grants_are_there_the_first_release_carries_on(old_site, old):
    site, held, free = old_site, old_site.queue("held"), old_site.queue("free")
    site.fence_db("prepare", exits=1)
    seed.add_hold(site.web, "held")
    unplaced = site.queue("unplaced")
    assert "deletion is paused" in site.place_hold("unplaced", exits=1).text
    site.drain(**old)
    assert site.kept(held + free + unplaced) == held + unplaced


@pytest.mark.any_version
@pytest.mark.parametrize("when", ["stall", "after"])
@pytest.mark.parametrize("step", ["create table witness", r"select create_triggers\(\)"])
def test_d33_an_upgrade_that_is_killed_protects_meanwhile_and_is_run_again(old_site, step, when):
    site, held, free = old_site, old_site.queue("held"), old_site.queue("free")
    if "triggers" in step:
        site.fence_db("prepare", exits=1)
        apply_roles(site)
    fault, url = site.proxy.inject(step, when), site.proxy.route(site.url("migrator"))
    upgrading = site.start([BIN / "fence-db", "prepare"], "migrator", DATABASE_URL=url)
    assert fault.fired.wait(PATIENCE), upgrading.log.read_text()
    upgrading.kill()
    site.proxy.cut_all()
    seed.add_hold(site.web, "held")

    prepare(site)
    site.drain()
    assert site.kept(held + free) == held


def without(definition):
    return lambda text: re.sub(f"(?s){definition}.*?;\n", "", text, count=1)


def test_d33_a_later_release_edits_one_routine_and_drops_another(site, tmp_path):
    fenced, before = site.fence(*site.queue()), set(site.rows(OUR_CATALOG))
    edits = {
        "routines/fences.sql": lambda text: text.replace("'2 seconds'", "'3 seconds'"),
        "routines/guards.sql": lambda text: re.sub(
            r"(?s)create or replace function guard_job_truncate.*?\$\$;\n", "", text
        ),
        "routines/triggers.sql": lambda text: without(
            "create or replace trigger a_deletion_cutover_job_truncate"
        )(without("create or replace trigger a_deletion_cutover_audit_truncate")(text)),
    }
    later = {"PYTHONPATH": later_release(tmp_path, edits)}
    assert "later schema" in site.drain(exits=1, **later).text
    site.fence_db("prepare", **later)

    after = set(site.rows(OUR_CATALOG))
    names = [re.search(r"(?:FUNCTION \w+\.|TRIGGER )(\w+)", text)[1] for (text,) in before ^ after]
    assert sorted(names) == [
        "a_deletion_cutover_audit_truncate", "a_deletion_cutover_job_truncate", "create_triggers",
        "create_triggers", "guard_job_truncate", "hold_wait", "hold_wait",
    ]  # fmt: skip
    status = site.fence_db("status", "--json", **later).json
    assert (status["outdated"], status["paused"], status["problems"]) == (False, None, [])

    # This release's worker goes on, and its prepare does not undo the later one.
    jobs = site.queue("globex")
    site.drain()
    assert site.outcomes(jobs) == ["deleted"]
    assert "newer release" in site.fence_db("prepare", exits=1).text
    assert [fence.token for fence in site.unresolved()] == [fenced.token]


def test_a_later_release_changes_a_result_type_and_adds_a_table_in_mid_purge(site, tmp_path):
    edits = {
        "migrations/0999_notes.sql": lambda _: "create table notes (note text)",
        "routines/pauses.sql": lambda text: text.replace("returns bigint", "returns integer"),
    }
    with purge(site) as worker:
        site.fence_db("prepare", PYTHONPATH=later_release(tmp_path, edits))
    assert (
        site.value("select pg_get_function_result('deletion_cutover.wake'::regproc)") == "integer"
    )
    assert worker.events("fence_left_unresolved") == []


@pytest.mark.parametrize("is_repaired", [False, True])
def test_d26_the_upgrade_hides_no_restore_of_public_under_the_first_release(
    old_site, old, is_repaired
):
    site, jobs, restore = old_site, old_site.queue(), old_site.dump("--schema=public")
    site.admin.execute("drop schema public cascade")
    restore()
    if is_repaired:
        site.fence_db("prepare", **old)
        site.resume(**old)
    upgrade(site)
    if not is_repaired:
        assert "--restored" in site.resume(exits=1).text
        site.resume("--restored")
    site.drain()
    assert site.causes(jobs) == ["partial_restore"]


def test_d26_a_whole_dump_under_the_first_release_mends_no_partial_restore(old_site, old):
    site, restore = old_site, old_site.dump("--schema=public")
    site.admin.execute("drop schema public cascade")
    restore()
    site.fence_db("prepare", **old)
    site.resume(**old)
    site.dump()("--clean")
    site.resume(**old)
    upgrade(site)
    assert "an earlier restore" in site.vouch("restored-whole", exits=1).text


def test_d26_the_upgrade_keeps_the_doubt_that_was_stored_as_an_endless_time(site):
    jobs = site.queue()
    site.admin.execute("""
        insert into deletion_cutover.lost_times values (now(), 'infinity');
        update deletion_cutover.state set routines_checksum = 'earlier'
    """)
    site.fence_db("prepare")
    site.drain()
    assert site.causes(jobs) == ["partial_restore"]
    site.vouch("restored-whole")
    site.drain()
    assert site.kept(jobs) == []
