"""`fence-db hold history`, and who `hold list` says paused a tenant."""

import pytest

from fence_db.connection import Database
from fence_db.observe import hold_history
from tests.db.harness.site import REASON
from tests.support import seed

pytestmark = pytest.mark.any_version

PLACED = ("placed", "legal-team", REASON)


def history(site, tenant=None):
    with Database(site.url("auditor"), application_name="test") as db:
        return hold_history.events(db, tenant)


def told(site, tenant=None):
    return [(event.event, event.by, event.reason) for event in history(site, tenant)]


def record(site):
    """What a worker does at each poll."""
    site.connect("worker").execute("select deletion_cutover.record_refusals()")


def test_a_hold_of_several_spellings_is_one_and_a_release_has_its_own_reason(site):
    seed.add_tenants(site.web, ["Acme", "ACME", "globex"])
    hold = site.place_hold(DATABASE_URL=site.url("web")).json["id"]
    site.fence_db("hold", "release", hold, "--by", "counsel", "--reason", "Settled", login="web")
    other = seed.add_hold(site.web, "globex")
    site.fence_db("hold", "release", other, "--by", "script")

    shown = site.fence_db("hold", "history", "--tenant", " ACME", "--json", login="auditor").json
    assert [(e["event"], e["hold"], e["by"], e["reason"]) for e in shown["events"]] == [
        ("placed", hold, "legal-team", REASON),
        ("released", hold, "counsel", "Settled"),
    ]
    reasons = {e.subject_id: e.metadata.get("reason") for e in site.audit("legal_hold.released")}
    assert reasons == {hold: "Settled", other: None}
    table = site.fence_db("hold", "history", login="worker").stdout.splitlines()
    assert table[4].split()[1:] == ["released", "globex", other, "script", "unknown"]


def test_the_applications_holds_stay_in_the_history_whatever_becomes_of_their_rows(site):
    seed.add_tenants(site.web, ["acme", "globex"])
    hold = seed.add_hold(site.web, "acme")
    seed.release_hold(site.web, hold)
    record(site)
    for change in ("active = true", "active = false", "active = true", "tenant_id = 'globex'"):
        site.web.execute(f"update legal_holds set {change}")
    site.web.execute("delete from legal_holds")
    with site.web.transaction(force_rollback=True):
        seed.add_hold(site.web, "acme")
    seed.add_hold(site.web, "globex")
    site.owner.execute("truncate legal_holds")

    before = history(site)
    record(site)
    assert history(site) == before
    assert site.value("select count(*) from deletion_cutover.hold_log") == len(before)
    assert {event.timing for event in before} == {"seen"}
    # The row still names the first release's author, who did not make the second.
    nobodys = [(what, None, None) for what in ("reactivated", "released", "reactivated", "moved")]
    assert told(site, "acme") == [PLACED, ("released", "legal-team", None), *nobodys]
    deleted = ("deleted", None, None)
    assert told(site, "globex") == [("placed", None, REASON), deleted, PLACED, deleted]


@pytest.mark.parametrize("ended_by", ["a hold", "a hold, once recorded", "a resume"])
def test_a_refusal_stays_in_the_history_after_its_pause(site, ended_by):
    stuck = site.fence(*site.queue())
    site.refuse_a_hold()
    stuck.finish()
    refusal = ("refused", None, None)
    assert told(site) == [refusal]

    if "recorded" in ended_by:
        record(site)
    if "hold" in ended_by:
        seed.add_hold(site.web, "acme")
    else:
        site.connect("worker").execute("select deletion_cutover.resume('acme', 'responder')")
    assert site.rows("select deletion_cutover.standing_refusals()") == []
    assert told(site) == [refusal, *[PLACED] * ("hold" in ended_by)]
    assert history(site)[0].timing == "noticed"


def test_a_hold_that_our_command_could_not_place_is_told_once_with_who_and_why(site):
    stuck = site.fence(*site.queue())
    site.wait_for_fences_up_to("10 ms")
    site.place_hold(exits=1)
    stuck.finish()
    site.fence_db("hold", "place", "acme", "--by", "intern", "--reason", "Why", exits=1)
    failures = [("refused", "legal-team", REASON), ("not_placed", "intern", "Why")]
    assert told(site) == failures
    site.place_hold()
    assert told(site) == [*failures, PLACED]


def test_what_no_trigger_saw_is_told_as_its_row_states_it_or_as_noticed(prepared):
    site = prepared
    site.tenant()
    seed.release_hold(site.web, seed.add_hold(site.web, "acme"))
    seed.add_hold(site.web, "acme")
    site.migrate()
    site.web.execute("delete from legal_holds where not active")
    site.owner.execute("alter table legal_holds disable trigger a_deletion_cutover_hold_log")
    site.web.execute("update legal_holds set active = false")
    assert [(event.event, event.timing, event.by) for event in history(site)] == [
        ("placed", "stated", "legal-team"),
        ("released", "stated", "legal-team"),
        ("placed", "stated", "legal-team"),
        ("released", "noticed", None),
    ]


def test_hold_list_shows_who_paused_a_tenant_to_a_login_that_may_know(site):
    site.tenant()
    site.fence_db("pause", "--tenant", "ACME", "--by", "responder", "--reason", "Ticket 7")

    def listed(login):
        (row,) = site.fence_db("hold", "list", "--json", login=login).json["paused_tenants"]
        return row["reason"], row["by"], row["why"], bool(row["at"])

    assert listed("auditor") == ("requested", "responder", "Ticket 7", True)
    assert listed("web") == ("requested", None, None, False)
