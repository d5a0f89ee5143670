"""`fence-db rehearse`: G11."""

import pytest

from hack.cluster.shell import run
from tests.db.harness.databases import prepare
from tests.support import application, seed

STAGES = ["baseline", "prepared", "gated", "live"]


def rehearse(site, login="migrator", exits=0):
    return site.fence_db("rehearse", "--json", login=login, exits=exits).json


def failures(site, login="migrator"):
    return " | ".join(problem["message"] for problem in rehearse(site, login, 1)["failures"])


def dump(site):
    lines = run(site.server.bin / "pg_dump", site.url("postgres")).stdout.splitlines()
    return [line for line in lines if "restrict " not in line]


@pytest.mark.parametrize("stage", STAGES)
def test_a_rehearsal_passes_and_leaves_nothing_behind(open_site, stage):
    site = open_site(stage)
    jobs = site.queue(count=3)
    before = dump(site)
    for login in ["migrator"] if stage == "baseline" else ["migrator", "worker"]:
        report = rehearse(site, login)
        assert (report["ok"], report["failures"]) == (True, [])
        assert len(report["skipped"]) == (stage == "baseline" or login == "worker")
    assert (dump(site), site.kept(jobs)) == (before, jobs)


@pytest.mark.parametrize("stage", STAGES)
def test_a_rehearsal_takes_no_lock_that_a_writer_could_wait_for(open_site, stage):
    site = open_site(stage)
    site.queue()
    tables = site.value(
        "select string_agg(format('%I.%I', schemaname, tablename), ', ') from pg_tables "
        "where schemaname in ('public', 'deletion_cutover')"
    )
    # Every lock that blocks a write would have to wait for this one.
    with site.owner.transaction():
        site.owner.execute(f"lock {tables} in row exclusive mode")
        assert len(rehearse(site)["skipped"]) == (stage == "baseline")


@pytest.mark.parametrize("login", ["migrator", "worker"])
@pytest.mark.parametrize(
    ("table", "event"),
    [
        ("audit_events", "insert"),
        ("artifact_unlink_fences", "insert"),
        ("artifact_unlink_fences", "update"),
        ("artifact_deletion_jobs", "update"),
    ],
)
def test_d34_a_grant_on_a_table_that_we_have_never_heard_of_is_named(site, login, table, event):
    site.queue()
    site.owner.execute(f"""
        create table ledger_of_0200 (note text);
        create function note() returns trigger language plpgsql
            as $$ begin insert into public.ledger_of_0200 values (''); return null; end $$;
        create trigger note after {event} on {table} for each row execute function note()
    """)
    assert "ledger_of_0200" in failures(site, login)
    assert "ledger_of_0200" in site.unlink_worker("preflight", exits=1).text

    site.owner.execute("grant insert on ledger_of_0200 to deletion_cutover_worker")
    rehearse(site, login)


def test_d34_a_deferred_trigger_is_fired_and_a_grant_to_the_login_itself_counts(site):
    site.queue()
    site.owner.execute("""
        create table ledger_of_0200 (note text);
        create function note() returns trigger language plpgsql
            as $$ begin insert into public.ledger_of_0200 values (''); return null; end $$;
        create constraint trigger note after insert on audit_events initially deferred
            for each row execute function note()
    """)
    assert "ledger_of_0200" in failures(site, "worker")
    site.owner.execute("grant insert on ledger_of_0200 to worker")
    rehearse(site, "worker")
    assert "the worker's login" in rehearse(site)["skipped"][0]


def test_d34_the_migrator_finds_a_need_of_a_kind_of_account_that_nobody_has_yet(site):
    site.owner.execute("""
        alter table historical_user_snapshot_mutation_epochs rename to epochs;
        create view historical_user_snapshot_mutation_epochs with (security_invoker)
            as select * from epochs;
        grant all on historical_user_snapshot_mutation_epochs to deletion_cutover_worker;
        revoke all on epochs from deletion_cutover_worker
    """)
    rehearse(site, "worker")
    assert "table epochs" in failures(site)

    application.suspend_as_user(site.web, site.tenant())
    assert "table epochs" in failures(site, "worker")


def test_d34_the_preflight_finds_the_audit_triggers_need_before_the_gate(prepared):
    prepared.queue()
    prepared.owner.execute("revoke all on runner_registrations from deletion_cutover_worker")
    assert "completing a job: permission denied" in failures(prepared, "worker")
    assert "runner_registrations" in prepared.unlink_worker("preflight", exits=1).text
    assert "runner_registrations" in prepared.migrate(exits=1).text


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("revoke create on database {} from owner", "permission denied for database"),
        (
            "alter database {} owner to migrator; grant all on schema public to owner",
            "for database",
        ),
        ("alter table cloud_schema_migrations add checksum text not null", "NotNullViolation"),
        ("alter schema public owner to postgres", "permission denied for schema public"),
        ("alter table legal_holds owner to dba", "legal_holds has another owner"),
        (
            "alter function boardreadyops_claim_artifact_deletions owner to dba",
            "must be owner of function boardreadyops_claim",
        ),
        ("alter table artifacts rename storage_path to locator", "storage_path"),
        ("revoke execute on function pg_walfile_name, sha256 from public", "function sha256"),
        ("revoke execute on function pg_sequence_last_value from public", "pg_sequence_last_value"),
        ("alter table artifacts enable row level security", "hides artifacts from role web"),
    ],
)
def test_d24_what_would_fail_later_is_named_before_anything_is_prepared(baseline, change, named):
    baseline.admin.execute(change.format(baseline.database))
    assert named in failures(baseline)
    assert baseline.value("select to_regnamespace('deletion_cutover')") is None


def test_what_a_live_database_has_added_fails_no_rehearsal(baseline):
    baseline.queue()
    baseline.owner.execute("""
        alter table installations add region text not null default 'eu';
        alter table installations alter region drop default;
        alter table artifacts add number bigint generated always as identity;
        create unique index on release_runs (repository_id, commit_sha, ref);
        alter default privileges grant select, insert, update on tables to web
    """)
    baseline.admin.execute(f"revoke temp on database {baseline.database} from public, owner")
    rehearse(baseline)
    prepare(baseline)
    assert rehearse(baseline)["skipped"] == []


def test_a_held_tenants_jobs_are_not_rehearsed_on_and_what_was_not_tried_is_said(site):
    site.queue()
    seed.add_hold(site.web, "acme")
    shown = site.fence_db("rehearse", login="worker").stdout
    assert "Not tried: completing a job" in shown
    assert "Not tried: prepare and the gate" in shown
