from dataclasses import replace

from cutover_operator import templates
from cutover_operator.decision.actions import ApplyWorkers
from cutover_operator.decision.world import Container
from fence_db.facts import DatabaseFacts, Problem
from tests.unit.operator import builders
from tests.unit.operator.builders import OLD, START, pod, workload
from tests.unit.operator.driver import Driver

DRIFT = {"paused": "drift", "problems": (Problem("SchemaDrift", "a trigger is missing"),)}


def test_an_active_cutover_is_ready_and_at_rest():
    run = Driver().activate()
    status = run.status

    assert run.holds == {"Ready", "Quiesced", "Migrated"}
    assert " ".join(entry.phase for entry in status.timeline) == (
        "AwaitingApproval Preparing Quiescing Verifying Migrating Starting Active"
    )
    assert (run.step(seconds=3600).status, run.actions) == (status, [])


def test_workers_follow_their_secret_to_a_moved_database_although_it_is_paused():
    run = Driver().activate().database(paused="restored")
    assert "ApplyWorkers" not in run.kinds

    run.step(endpoint="moved")

    assert run.actions == [ApplyWorkers("moved")]
    before, after = (templates.deployment(run.world.cutover, at) for at in ("", "moved"))
    assert before["spec"]["template"] != after["spec"]["template"]


def test_a_new_image_is_an_ordinary_rollout():
    run = Driver().activate()
    digest = run.status.plan_digest

    run.change(spec=builders.cutover(newWorkers={"image": "new:2"}).spec).step()

    assert (run.kinds, run.status.plan_digest) == (["ApplyWorkers"], digest)
    assert "Reconciling" in run.holds


def test_the_old_image_is_never_rolled_out():
    run = Driver().activate().change(spec=builders.cutover(newWorkers={"image": "old:1"}).spec)

    assert (run.step().reasons, run.actions) == (["OldImageAsNew"], [])


def test_neither_another_database_nor_an_abort_brings_old_workers_back():
    run = Driver().activate().step(database=DatabaseFacts("database-2", START)).sign("Abort")

    assert (run.reasons, run.actions) == (["DatabaseChanged"], [])
    assert run.status.signoffs[-1].state == "Ignored"


def test_a_resume_acts_once():
    run = Driver().activate().sign("Pause")
    assert run.kinds == ["Pause"]
    assert run.database(paused="requested").sign("Resume").kinds == ["Resume"]
    assert run.database(paused=None).status.phase == "Active"

    assert (run.database(paused="requested").status.phase, run.actions) == ("Paused", [])


def test_a_resume_does_not_lift_a_pause_that_its_signer_never_saw():
    run = Driver().activate().database(paused="requested").sign("Resume")

    run.database(paused="restored")

    assert (run.actions, run.status.signoffs[-1].state) == ([], "Ignored")


def test_a_pause_before_the_gate_lands_before_the_workers_start():
    run = Driver().sign("Pause").quiesce().stop_pods()
    assert "ApplyWorkers" not in run.kinds

    run.database(stage="gated")
    assert (run.kinds[0], "ApplyWorkers" in run.kinds) == ("Pause", False)
    assert "ApplyWorkers" in run.database(paused="requested").kinds


def test_drift_is_latched_and_a_resume_repairs_it():
    run = Driver().activate().database(**DRIFT)
    assert run.kinds == ["Pause"]

    run.step(done=run.actions)
    assert (run.status.phase, run.reasons, run.actions) == ("Paused", ["SchemaDrift"], [])
    assert run.step(done=[]).sign("Resume").kinds == ["Prepare", "Resume"]


def test_an_operator_older_than_the_schema_changes_nothing():
    newer = (Problem("NewerSchema", "upgrade the operator"),)

    run = Driver().activate().database(problems=newer).step(workers=None)

    assert (run.reasons[0], run.actions) == ("DatabaseRefused", [])


def test_later_migrations_are_applied_before_a_rollout():
    run = Driver().activate().step(workers=None).database(outdated=True)

    assert run.kinds == ["Prepare"]


def test_a_returning_workload_warns_and_a_returned_pod_is_deleted():
    run = Driver().activate().step(workloads={OLD: replace(workload(), scaled_by="argocd")})
    assert "argocd" in run.status.warnings[0].message
    assert "Ready" in run.holds

    run.step(pods=[pod("worker-back")])
    assert (run.reasons, run.kinds) == (["OldWorkerReturning"], ["DeletePod"])


def test_a_pod_with_the_approved_env_may_return():
    env = {"ARTIFACT_STORAGE_ROOT": ""}
    old = {"workloads": [{"kind": "Deployment", "name": "worker", "allowWithEnv": env}]}
    run = Driver(cutover=builders.cutover(oldWorkers=old)).activate()
    idle, deleting = (Container(each, frozenset({"artifacts"})) for each in (env, {}))

    assert run.step(pods=[pod("worker-idle", containers=(idle,))]).actions == []
    assert run.step(pods=[pod("worker-both", containers=(idle, deleting))]).kinds == ["DeletePod"]


def test_a_successor_stops_its_own_old_workers_before_it_adopts():
    run = Driver(owner_is_gone=True).database(stage="gated").approve()
    run.database(ticket=run.actions[-1].ticket)

    assert (run.status.phase, run.status.gated_at) == ("Preparing", None)
