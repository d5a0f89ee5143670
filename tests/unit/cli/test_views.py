import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cutover_operator.cli.views import plan as plan_view
from cutover_operator.cli.views import status as status_view
from cutover_operator.cli.views.output import show
from cutover_operator.cluster.workloads import parse_selector
from cutover_operator.decision import evidence
from tests.unit.cli.samples import DIGEST, TERMS, at, blocker, cutover, pod, ready, signoff

AWKWARD = st.lists(
    st.sampled_from(
        [
            "|",
            "\\",
            "`",
            "``",
            "\n",
            "\r",
            " ",
            "<b>",
            "[a](b)",
            "*",
            "#",
            "&amp;",
            "\x1b",
            "\u202e",
        ]
    )
    | st.text(max_size=3)
).map("".join)


@pytest.fixture
def shown(capsys):
    def lines(view):
        show(view)
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return lines


def test_the_checklist_marks_what_is_done_what_runs_and_what_blocks(shown):
    entered = {"AwaitingApproval": 0, "Preparing": 90, "Quiescing": 95}
    quiescing = cutover(
        phase="Quiescing",
        prepared=True,
        preflightPassed="r",
        lockedAt=at(95),
        timeline=[{"phase": phase, "at": at(s), "attempt": 1} for phase, s in entered.items()],
        signoffs=[signoff("Release"), signoff("Security", "Ignored", note="The plan changed.")],
        pods=[pod("a", "ContainersTerminated"), pod("b")],
        blockers=[blocker("NodeLost", "Pod/b")],
    )
    assert shown(status_view.render(quiescing, at(107))) == [
        "app/artifacts Quiescing attempt 1",
        "",
        "✓ AwaitingApproval 1m30s Release by release-manager",
        "✓ Preparing 5s database prepared, preflight passed",
        "▸ Quiescing 12s 1 of 2 old pods proven stopped, replacements denied",
        "· Verifying",
        "· Migrating",
        "· Starting",
        "· Active",
        "",
        "Security by release-manager does not count. The plan changed.",
        "",
        "Blocked NodeLost Pod/b",
        "is in the way",
        "$ kubectl x",
    ]


def test_a_status_for_an_earlier_spec_is_never_shown_as_ready(shown):
    assert status_view.holds(cutover(phase="Active", conditions=ready()), "Ready")
    stale = cutover(generation=2, phase="Active", conditions=ready())
    assert not status_view.holds(stale, "Ready")
    assert "has not yet read this spec" in shown(status_view.render(stale, at(0)))[-1]
    assert "| Status covers the latest spec | **no** |" in evidence.render(stale, at(0))


@pytest.mark.parametrize(
    ("status", "line"),
    [
        ({"phase": "Paused", "paused": "drift"}, "▸ Paused deletion is paused (drift)"),
        ({"phase": "Aborted", "attempt": 2}, "▸ AwaitingApproval no sign-off yet"),
        ({"phase": None, "plan": None}, "app/artifacts no status yet attempt 1"),
    ],
)
def test_the_checklist_off_the_usual_path(shown, status, line):
    assert line in shown(status_view.render(cutover(**status), at(0)))


def test_other_peoples_text_cannot_style_or_redraw_the_terminal(shown):
    text = "[red]:smile:\x1b[2J\n✓ Active\u202e"
    blocked = cutover(blockers=[blocker("UndeclaredWorker", "Host/x", text)])
    assert r"[red]:smile:\x1b[2J\n✓ Active\u202e" in shown(status_view.render(blocked, at(0)))


def test_the_plan_shows_every_term_that_the_digest_covers(shown):
    old = {"kind": "Deployment", "name": "v-old", "images": ["v-image"]}
    old["selector"] = [{"key": "v-key", "operator": "In", "values": ["v-value"]}]
    old["allowWithEnv"] = {"V_ENV": ""}
    terms = {
        "oldWorkloads": [old],
        "externalHosts": ["v-host"],
        "claimName": "v-claim",
        "otherWriters": [{"kind": "CronJob", "name": "v-writer"}],
        "newImage": "v-new",
        "sidecarImages": ["v-sidecar"],
        "databaseIdentity": "v-database",
        "migrations": [{"name": "v-migration", "checksum": "v-checksum"}],
    }
    planned = cutover(plan={"terms": terms})
    assert planned.status.plan.terms.to_json().keys() == terms.keys()
    plan = "\n".join(shown(plan_view.render(planned, planned.status.plan)))
    words = "old image key value host claim writer new sidecar database migration checksum"
    for text in plan, evidence.render(planned, at(0)):
        assert [word for word in words.split() if f"v-{word}" not in text] == []
        assert "V_ENV" in text


@pytest.mark.parametrize("text", ["a=b", "a in (b,c),!d", "a notin (b),e"])
def test_a_selector_is_shown_as_kubectl_takes_it(text):
    assert ",".join(map(str, parse_selector(text))) == text


def test_the_report_tells_observed_stops_from_vouched_and_missing_ones():
    pods = [pod("a", "ContainersTerminated"), pod("b", "SignedOff", signedBy="responder"), pod("c")]
    text = evidence.render(cutover(phase="Quiescing", pods=pods), at(0))
    a, b, c = (line for line in text.splitlines() if "-uid" in line)
    assert "kubelet reported" in a
    assert "Not observed. Vouched for by `responder`" in b
    assert "Not proven stopped" in c
    for fact in "stopped | 2 of 3", "0104 | not applied", "Gate committed | not yet", DIGEST:
        assert fact in text


def test_the_report_does_not_claim_a_migration_that_it_adopted():
    adopted = cutover(plan={"terms": TERMS, "alreadyMigrated": True}, gatedAt=at(5))
    assert "| 0104 | found already applied |" in evidence.render(adopted, at(9))


def tokens(reason):
    signed = cutover(signoffs=[signoff("Release", reason=reason, signer=reason)])
    blocks = MarkdownIt("commonmark").enable("table").parse(evidence.render(signed, at(0)))
    return [token for block in blocks for token in (block, *(block.children or ()))]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(AWKWARD)
@example("a\\|b")
def test_no_reason_or_signer_changes_the_reports_structure(text):
    assert [each.type for each in tokens(f"x{text[:200]}")] == [each.type for each in tokens("x")]


@pytest.mark.parametrize("text", ["a | b", "`a`` b`", "<img src=x> @team", "C:\\ü *b* &lt;"])
def test_the_report_quotes_a_reason_word_for_word(text):
    assert text in [each.content for each in tokens(text) if each.type == "code_inline"]


def test_c24_what_a_newer_operator_wrote_is_shown_as_text(shown):
    terms = TERMS | {"newTerm": "signed too"}
    newer = cutover(
        phase="Rehearsing",
        paused="legal",
        newField=1,
        plan={"terms": terms, "checks": [{"name": "Scan", "state": "Queued"}]},
        blockers=[blocker("BrandNewReason", "Pod/a", newField=1)],
        pods=[pod("w-0", "NodeFenced")],
        signoffs=[signoff("Audit", "Noted")],
        timeline=[{"phase": "Rehearsing", "at": at(0), "attempt": 1}],
    )
    plan = newer.status.plan

    assert "BrandNewReason" in str(shown(status_view.render(newer, at(1))))
    assert "signed too" in str(shown(plan_view.render(newer, plan)))
    assert "NodeFenced" in evidence.render(newer, at(1))
    assert plan.terms.to_json()["newTerm"] == "signed too"


def test_the_status_shows_the_queue_the_rate_and_the_time_left(shown):
    counts = {"dueJobs": 90_000, "waitingJobs": 7, "deadLetters": 1, "estimated": True}
    counts |= {"fencesBegun": 0, "unresolvedFences": 2, "pausedTenants": 0, "filesPerSecond": 100}
    active = cutover(phase="Active", gatedAt=at(0), deletion=counts | {"observedAt": at(0)})

    assert shown(status_view.render(active, at(1)))[-4:] == [
        "Queue about 90000 due, about 7 waiting",
        "Rate 100 files a second, about 15m00s left",
        "Open 2 unresolved fences, 0 paused tenants, 1 dead letter",
        "As of 1s ago; a change shows within 15 s",
    ]
    assert shown(status_view.render(active, at(3600)))[-1].endswith("does the operator run?")
    assert shown(status_view.render(cutover(gatedAt=at(0)), at(1)))[-1] == "Queue unknown"
