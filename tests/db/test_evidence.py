"""What the database shows of its cutovers and its queue, with no Kubernetes object left."""

import json

import pytest

from fence_db.facts import PauseNote, Report
from fence_db.install import cutover
from fence_db.observe import inventory
from fence_db.observe.state import observe
from tests.db.test_state import OURS, THEIRS, connect, refusal
from tests.support import seed

pytestmark = pytest.mark.any_version


def report(text, image="image:1"):
    return Report(text, json.dumps({"said": text}), image)


def stored(site):
    return json.loads(site.fence_db("evidence", "--json", login="auditor").stdout)


def test_the_gates_report_stays_as_it_was_and_later_images_and_cutovers_are_added(prepared):
    db = connect(prepared)
    cutover.prepare(db, OURS)
    cutover.gate(db, OURS, [], report("at the gate"))
    for image in "image:1", "image:2", "image:2", "image:1":
        cutover.record(db, OURS, report("rewritten", image))
    assert refusal(cutover.record, db, THEIRS, report("forged")) == "OwnedByAnother"
    cutover.prepare(db, THEIRS, replacing=OURS.owner)
    cutover.record(db, THEIRS, report("adopted"))

    found = stored(prepared)
    assert [(each["cutover"], each["facts"]["said"]) for each in found["reports"]] == [
        (OURS.owner, "at the gate"),
        (THEIRS.owner, "adopted"),
    ]
    assert [each["image"][-1] for each in found["images"]] == ["1", "2", "1", "1"]
    assert "\n\nat the gate\n\nadopted" in prepared.fence_db("evidence").stdout


def test_a_gate_that_fails_stores_no_report(prepared):
    db = connect(prepared)
    cutover.prepare(db, OURS)
    prepared.lease(prepared.queue()[0], login="web")
    assert refusal(cutover.gate, db, OURS, [], report("too early"))

    assert prepared.rows("select from deletion_cutover.cutover_reports") == []
    assert "not applied" in prepared.fence_db("evidence", exits=1).text


def test_a_pause_is_shown_with_who_and_why_but_a_tenants_is_only_counted(gated):
    gated.tenant("acme")
    gated.fence_db("pause", "--by=dba", "--reason=INC-7")
    gated.fence_db("pause", "--by=counsel", "--tenant=acme", "--reason=about acme")

    facts = observe(connect(gated))
    assert (facts.last_pause, facts.activity.paused_tenants) == (PauseNote("dba", "INC-7"), 1)
    for shown in gated.fence_db("status").stdout, gated.fence_db("evidence").stdout:
        assert ("dba" in shown, "INC-7" in shown, "acme" in shown) == (True, True, False)


def test_a_count_past_the_limit_is_estimated_and_says_so(gated):
    tenant, db = gated.tenant(), connect(gated, "worker")
    seed.add_jobs(gated.web, [tenant], 7, due_in="1 day")
    assert not inventory.queue(db).is_estimated

    seed.add_jobs(gated.web, [tenant], 70_000)

    queue = inventory.queue(db)
    assert (queue.is_estimated, queue.deferred) == (True, 7)
    assert queue.backlog == pytest.approx(70_000, rel=0.15)
