"""`fence-db hold`."""

import pytest

from tests.db.harness.site import REASON
from tests.support import application, seed

pytestmark = pytest.mark.any_version


def test_a_hold_is_placed_listed_and_released_with_audit_rows(site):
    jobs = site.queue("Acme")
    hold = site.place_hold(" ACME ").json["id"]
    site.drain()
    assert site.kept(jobs) == jobs
    (listed,) = site.fence_db("hold", "list", "--tenant", "acme", "--json").json["holds"]
    assert (listed["id"], listed["created_by"], listed["reason"]) == (hold, "legal-team", REASON)
    assert hold in site.fence_db("hold", "list").stdout

    site.fence_db("hold", "release", hold, "--by", "counsel")
    site.fence_db("hold", "release", hold, "--by", "counsel", exits=1)
    events = site.audit("legal_hold.placed") + site.audit("legal_hold.released")
    assert [(e.actor_id, e.subject_id) for e in events] == [("legal-team", hold), ("counsel", hold)]


def test_the_reason_of_a_release_may_be_blank_but_not_too_long(site):
    site.tenant()
    release = "hold", "release", site.place_hold().json["id"], "--by", "counsel", "--reason"
    assert "up to 4000 characters" in site.fence_db(*release, "x" * 4001, exits=2).text
    site.fence_db(*release, " ")
    (event,) = site.audit("legal_hold.released")
    assert "reason" not in event.metadata


def test_a_release_requeues_nothing(site):
    deferred, dead = site.queue(count=2)
    assert site.lease(dead).fail(retryable=False) == "dead_letter"
    hold = seed.add_hold(site.web, "acme")
    site.drain()
    before = site.job(dead)

    site.fence_db("hold", "release", hold, "--by", "counsel")
    site.drain()
    assert (site.outcomes([deferred]), site.job(dead)) == (["available"], before)

    site.let_time_pass()
    site.drain()
    assert site.kept([deferred, dead]) == [dead]


def test_a_hold_on_an_unknown_tenant_is_refused(site):
    site.tenant("acme")
    assert "no installation" in site.place_hold("acme'; --", exits=1).text
    assert "no installation" in site.place_hold(" ", exits=1).text
    assert (site.rows("select from legal_holds"), site.paused_tenants()) == ([], {})


def test_a_hold_whose_answer_is_lost_is_not_reported_as_placed(site):
    site.tenant()
    site.proxy.inject("place_hold", "before")
    result = site.place_hold(exits=1, DATABASE_URL=site.proxy.route(site.url("migrator")))
    assert "NOT confirmed" in result.text


def test_no_hold_is_promised_before_the_gate(prepared):
    prepared.tenant()
    assert "0104" in prepared.place_hold(exits=1).text


def expire_artifacts(site):
    site.web.execute("update artifacts set retention_until = uploaded_at")
    application.sweep(site.web)
    return {path for (path,) in site.rows("select storage_path from artifacts")}


def told_of_holds(site):
    events = "select installation_id from audit_events where subject_type = 'legal_hold'"
    return sorted(installation for (installation,) in site.rows(events))


@pytest.mark.parametrize("typed", ["Acme", "acme", " ACME "])
def test_d35_the_retention_sweep_spares_every_spelling_of_a_held_account(site, typed):
    spellings = seed.add_tenants(site.web, ["Acme", "ACME", "Acme"])
    held = seed.add_artifacts(site.web, spellings, 1)
    seed.add_artifacts(site.web, [site.tenant("globex")], 1)
    hold = site.place_hold(typed).json["id"]
    assert expire_artifacts(site) == set(held)

    site.fence_db("hold", "release", hold, "--by", "counsel")
    assert expire_artifacts(site) == set()


def test_d35_any_of_a_holds_rows_releases_them_all(site):
    seed.add_tenants(site.web, ["Acme", "ACME"])
    hold = site.place_hold().json["id"]
    other = site.value("select id from legal_holds where id <> %s", hold)
    site.fence_db("hold", "release", other, "--by", "counsel")
    assert site.rows("select from legal_holds where active") == []
    assert {event.subject_id for event in site.audit("legal_hold.released")} == {hold}


def test_d35_a_hold_under_a_former_name_spares_the_renamed_account(site):
    tenant = site.tenant("Acme")
    held = seed.add_artifacts(site.web, [tenant], 1)
    application.rename(site.web, tenant, "Renamed")
    site.place_hold("acme")
    assert expire_artifacts(site) == set(held)


def test_d36_a_hold_lands_while_its_audit_row_waits_and_a_worker_writes_that_later(site):
    jobs = site.queue(count=3)
    application.suspend_as_user(site.web, jobs[0].tenant)
    with site.web.transaction():
        application.begin_transfer(site.web, jobs[0].tenant)
        placed = site.place_hold()
        assert "A worker will write it" in placed.text
        site.drain()
        assert (site.kept(jobs), site.audit("legal_hold.placed")) == (jobs, [])
    site.drain()
    (event,) = site.audit("legal_hold.placed")
    assert (event.subject_id, event.actor_id) == (placed.json["id"], "legal-team")


@pytest.mark.parametrize("cause", ["trigger", "no grant", "lock", "migration", "cut", "reason"])
def test_d36_however_a_hold_fails_its_tenant_is_paused_and_it_says_so(site, cause):
    jobs, others, options, reason = site.queue(), site.queue("globex"), {}, REASON
    with site.owner.transaction(force_rollback=True):
        if cause == "trigger":
            site.admin.execute("alter table legal_holds add check (tenant_id <> 'acme')")
        elif cause == "no grant":
            options = {"login": "worker"}
        elif cause == "lock":
            site.owner.execute("lock legal_holds in share mode")
        elif cause == "migration":
            site.owner.execute("lock installations")
        elif cause == "cut":
            site.proxy.inject("place_hold", "before")
            options = {"DATABASE_URL": site.proxy.route(site.url("migrator"))}
        else:
            reason = "Why"
        arguments = ["hold", "place", "acme", "--reason", reason, "--by", "legal-team"]
        assert "deletion is paused" in site.fence_db(*arguments, exits=1, **options).text

    site.drain()
    assert site.kept(jobs + others) == jobs
    assert site.paused_tenants() == {"acme": "hold_unconfirmed"}


def test_d36_a_hold_that_could_not_even_pause_says_that(site):
    site.tenant()
    refusal = site.place_hold(exits=1, DATABASE_URL=site.url("observer")).text
    assert "permission denied" in refusal
    assert "NOT paused" in refusal
    site.proxy.refusing = True
    unreachable = site.proxy.route(site.url("migrator"))
    assert "nothing is paused" in site.place_hold(exits=1, DATABASE_URL=unreachable).text


def test_the_applications_login_places_lists_and_releases_a_hold(site):
    site.tenant()
    hold = site.place_hold(DATABASE_URL=site.url("web")).json["id"]
    assert hold in site.fence_db("hold", "list", login="web").stdout
    site.fence_db("hold", "release", hold, "--by", "counsel", login="web")
    assert (len(told_of_holds(site)), site.paused_tenants()) == (2, {})


def test_d37_the_receiver_of_a_repository_is_not_told_of_its_former_owners_hold(site):
    seller, buyer = site.tenant("acme"), site.tenant("globex")
    transfer = "update repositories set installation_id = %s where id = %s"
    site.web.execute(transfer, [buyer.installation_id, seller.repository_id])
    site.fence_db("hold", "release", site.place_hold().json["id"], "--by", "counsel")
    assert told_of_holds(site) == [seller.installation_id] * 2
    assert site.rows("select tenant_id from legal_holds") == [("acme",)]


def test_d37_a_name_that_changes_hands_takes_no_hold_into_anothers_audit_log(site):
    first = site.tenant("acme")
    ours, theirs = site.place_hold().json["id"], seed.add_hold(site.web, "acme")
    application.rename(site.web, first, "renamed")
    second = site.tenant("acme")
    for hold in (ours, theirs):
        site.fence_db("hold", "release", hold, "--by", "counsel")
    assert told_of_holds(site) == [first.installation_id] * 2

    site.place_hold()
    assert told_of_holds(site) == sorted([first.installation_id] * 2 + [second.installation_id])


def test_d37_the_release_of_an_uninstalled_accounts_hold_is_told_to_no_former_namesake(site):
    application.rename(site.web, site.tenant("acme"), "renamed")
    held = site.tenant("acme")
    hold = site.place_hold().json["id"]
    site.web.execute("delete from installations where id = %s", [held.installation_id])
    site.fence_db("hold", "release", hold, "--by", "counsel")
    assert told_of_holds(site) == []


def test_the_release_of_the_applications_hold_is_audited(site):
    tenant = site.tenant()
    site.fence_db("hold", "release", seed.add_hold(site.web, "acme"), "--by", "counsel")
    assert told_of_holds(site) == [tenant.installation_id]
