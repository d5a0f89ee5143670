from dataclasses import replace

from cutover_operator.cluster import templates
from cutover_operator.cluster.views import Container
from cutover_operator.decision.actions import ApplyWorkers, Prepare
from cutover_operator.decision.world import Failure
from fence_db.facts import DatabaseFacts, PauseNote, Problem
from tests.unit.operator import builders
from tests.unit.operator.builders import OLD, START, pod, workload
from tests.unit.operator.driver import Driver

DRIFT = {"paused": "drift", "problems": (Problem("SchemaDrift", "a trigger is missing"),)}
PAUSED = {"paused": "requested", "last_pause": PauseNote("responder", None)}


def test_an_active_cutover_is_ready_and_at_rest():
    run = Driver().activate()
    status = run.status

    assert run.holds == {"Ready", "Quiesced", "Migrated"}
    assert " ".join(entry.phase for entry in status.timeline) == (
        "AwaitingApproval Preparing Quiescing Verifying Migrating Starting Active"
    )
    assert (run.step(seconds=3600).status, run.actions) == (status, [])


def test_c36_workers_follow_their_secret_to_a_moved_database_although_it_is_paused():
    run = Driver().activate().database(paused="restored")
    assert "ApplyWorkers" not in run.kinds

    run.step(login="moved")

    assert run.actions == [ApplyWorkers("moved")]
    before, after = (templates.deployment(run.world.cutover, at) for at in ("", "moved"))
    assert before["spec"]["template"] != after["spec"]["template"]


def test_a_new_image_is_an_ordinary_rollout():
    run = Driver().activate()
    digest = run.status.plan_digest

    run.change(spec=builders.cutover(newWorkers={"image": "new:2"}).spec).step()

    assert (run.kinds, run.status.plan_digest) == (["Record", "ApplyWorkers"], digest)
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
    assert run.database(**PAUSED).sign("Resume").kinds == ["Resume"]
    assert run.database(paused=None).status.phase == "Active"

    assert (run.database(paused="requested").status.phase, run.actions) == ("Paused", [])


def test_a_resume_does_not_lift_a_pause_that_its_signer_never_saw():
    run = Driver().activate().database(paused="requested").sign("Resume")

    run.database(paused="restored")

    assert (run.actions, run.status.signoffs[-1].state) == ([], "Ignored")


def test_only_a_resume_that_names_a_restore_ends_its_pause():
    run = Driver().activate().database(paused="restored").sign("Resume")
    assert (run.actions, run.status.signoffs[-1].state) == ([], "Ignored")
    assert "--restored" in run.status.blockers[0].command

    assert run.sign("Resume", restored=True).kinds == ["Resume"]


def test_a_pause_before_the_gate_lands_before_the_workers_start():
    run = Driver().sign("Pause").quiesce().stop_pods()
    assert "ApplyWorkers" not in run.kinds

    run.database(stage="gated")
    assert (run.kinds[0], "ApplyWorkers" in run.kinds) == ("Pause", False)
    assert "ApplyWorkers" in run.database(**PAUSED).kinds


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
    run.step(done=run.actions).step(done=[])

    assert run.step(pods=[pod("worker-volumeless", containers=())]).actions == []
    assert run.step(pods=[pod("worker-idle", containers=(idle,))]).actions == []
    assert run.step(pods=[pod("worker-both", containers=(idle, deleting))]).kinds == ["DeletePod"]


def test_a_successor_stops_its_own_old_workers_before_it_adopts():
    run = Driver(owner_is_gone=True).database(stage="gated").approve()
    run.database(ticket=run.action(Prepare).ticket)

    assert (run.status.phase, run.status.gated_at) == ("Preparing", None)


def test_c21_an_upgrade_that_fails_late_is_not_forgotten():
    run = Driver().activate().database(outdated=True)
    failure = Failure(run.action(Prepare), builders.DATABASE_DOWN)

    run.step(failure=failure).database(outdated=False)
    assert (run.reasons[0], run.kinds, "Ready" in run.holds) == (
        "DatabaseUnavailable",
        ["Prepare"],
        False,
    )

    assert "Ready" in run.step(failure=None, done=run.actions).step(done=[]).holds


def test_c23_a_pause_comes_before_an_upgrade():
    assert Driver().activate().database(outdated=True).sign("Pause").kinds == ["Pause"]


def test_c35_an_edited_deployment_is_put_back_and_a_stuck_rollout_is_explained():
    run = Driver().activate()
    workers = run.world.workers

    run.step(workers=replace(workers, revision=None, desired=0, ready=0))
    assert (run.kinds, "Ready" in run.holds) == (["ApplyWorkers"], False)
    run.step(workers=replace(workers, rolled_out=False, trouble="exceeded quota: pods"))
    assert "exceeded quota" in run.status.blockers[0].message


def test_c36_ready_needs_a_worker_that_can_delete():
    run = Driver().activate()
    run.step(workers=replace(run.world.workers, rolled_out=False), worker_fault="LoginRefused: no")
    assert ("LoginRefused" in run.status.blockers[0].message, "Ready" in run.holds) == (True, False)

    run = Driver(cutover=builders.cutover(newWorkers={"replicas": 0})).activate()
    assert (run.status.phase, run.reasons) == ("Active", ["WorkersNotReady"])


def test_c34_running_workers_stay_when_their_neighbour_goes_and_move_if_they_cannot_be_placed():
    web = {"otherWriters": [{"kind": "Deployment", "name": "web"}]}
    run = Driver(cutover=builders.cutover(storage=web), single_node_claim=True).activate()
    labels = {"deletioncutover.io/cutover": "artifacts", "deletioncutover.io/role": "worker"}
    worker = pod("new-1", "new", labels=labels)
    assert run.step(pods=[worker, pod("web-1", "web")]).status.colocate_with == {"app": "web"}
    assert run.step(pods=[worker]).status.colocate_with == {"app": "web"}

    run.step(pods=[replace(worker, node=None, is_unschedulable=True)])
    assert run.status.colocate_with == {"deletioncutover.io/cutover": "artifacts"}


def test_c32_an_old_workload_under_a_new_name_is_named():
    run = Driver().activate().step(neighbours=[replace(workload(), ref="ReplicaSet/worker-5d4f")])

    assert [each.object for each in run.status.warnings] == ["ReplicaSet/worker-5d4f"]
