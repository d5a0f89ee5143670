"""`fence-db hold`."""

from tests.db.harness.site import REASON
from tests.support import seed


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


def test_a_release_requeues_nothing(site):
    deferred, dead = site.queue(count=2)
    assert site.lease(dead).fail(retryable=False) == "dead_letter"
    hold = seed.add_hold(site.web, "acme")
    site.drain()
    before = site.job(deferred), site.job(dead)

    site.fence_db("hold", "release", hold, "--by", "counsel")
    site.drain()
    assert (site.job(deferred), site.job(dead)) == before

    site.let_time_pass()
    site.drain()
    assert site.kept([deferred, dead]) == [dead]


def test_a_hold_on_an_unknown_tenant_is_refused(site):
    site.tenant("acme")
    assert "no installation" in site.place_hold("acme'; --", exits=1).text
    assert site.rows("select from legal_holds") == []


def test_a_hold_whose_answer_is_lost_is_not_reported_as_placed(site):
    site.tenant()
    site.proxy.inject("insert into public.legal_holds", "before")
    result = site.place_hold(exits=1, DATABASE_URL=site.proxy.route(site.url("migrator")))
    assert "NOT confirmed" in result.text


def test_no_hold_is_promised_before_the_gate(prepared):
    prepared.tenant()
    assert "0104" in prepared.place_hold(exits=1).text
