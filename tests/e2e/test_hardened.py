"""A cutover as a careful team sets it up, with nothing left at its default."""

from tests.e2e import evidence, steps
from tests.e2e.evidence import NEW_WORKERS
from tests.support.postgres import issue_certificate
from tests.support.scenario.manifests import CLAIM, manifest

UID = 4321


def test_overlay_private_ca_migration_login_and_single_node_claim(scenario, tmp_path):
    postgres, node = scenario.stage.postgres, scenario.cluster.worker
    owner, worker = (f"{scenario.database}_{role}" for role in ("owner", "worker"))
    give_the_tables_to(scenario, owner)
    postgres.create_login(worker)
    urls = {
        key: postgres.url(scenario.database, login, scenario.cluster.host_address)
        for key, login in (("worker", worker), ("owner", owner))
    }
    keys = urls | {"ca": issue_certificate(tmp_path, ["127.0.0.1"])}
    scenario.api.create(manifest("v1", "Secret", "logins", stringData=keys))

    files = move_into_subfolder(scenario, scenario.seed(jobs=20), "tenant-data")
    make_the_claim_single_node(scenario)
    scenario.start_old_workers(name="web", replicas=1, env=steps.IDLE, node=node)
    storage = {"otherWriters": [{"kind": "Deployment", "name": "web"}]}
    (pod,) = steps.start_old(scenario, env=steps.IDLE, node=node)
    database = {
        field: {"name": "logins", "key": key}
        for field, key in [
            ("secretKeyRef", "worker"),
            ("migrationSecretKeyRef", "owner"),
            ("caSecretKeyRef", "ca"),
        ]
    }
    template = overlay(preferred_node=scenario.cluster.control_plane)
    scenario.api.create(
        steps.small_cutover(scenario, overlay=template, database=database, storage=storage)
    )

    scenario.wait_status(lambda status: "certificate" in str(status.get("blockers")))
    scenario.api.patch("Secret", "logins", {"stringData": {"ca": postgres.ca_pem}})
    steps.edit(scenario, newWorkers={"replicas": 1})
    scenario.approve()

    # The worker's login has no right to delete yet, and that shows before anything stops.
    scenario.wait_status(lambda status: "fence-db roles" in str(status["blockers"]))
    evidence.assert_still_working(scenario, [pod])
    scenario.sql(scenario.run("fence-db", "roles").stdout)
    scenario.sql(f"grant deletion_cutover_worker to {worker}")

    scenario.wait_phase("Active")
    evidence.assert_in_order(scenario, [pod])
    evidence.wait_erased(files)

    (new,) = scenario.wait_pods(NEW_WORKERS | {"team": "storage"}, 1)
    # The volume is on the web app's node, which outweighs the overlay's preference.
    assert new["spec"]["nodeName"] == node
    assert new["spec"]["affinity"]["nodeAffinity"] == template["spec"]["affinity"]["nodeAffinity"]
    assert new["spec"]["imagePullSecrets"] == [{"name": "registry"}]
    assert "fsGroup" not in new["spec"]["securityContext"]
    assert (scenario.volume / "tenant-data/.deletion-cutover-root").stat().st_uid == UID
    sessions = """
        select distinct usename, ssl from pg_stat_activity join pg_stat_ssl using (pid)
        where datname = current_database() and application_name like 'unlink-worker%'
    """
    assert scenario.sql(sessions) == [(worker, True)]
    fences_owner = "select tableowner from pg_tables where tablename = 'artifact_unlink_fences'"
    assert scenario.sql(fences_owner) == [(owner,)]

    # C34: the web app goes down for maintenance, and then a worker must start.
    scenario.api.patch("Deployment", "web", {"spec": {"replicas": 0}})
    scenario.wait_gone("Pod", labels={"app": "web"})
    scenario.api.delete("Pod", evidence.name_of(new))
    scenario.wait_status(lambda status: "app" not in status["colocateWith"])
    scenario.wait_pods(NEW_WORKERS, 1)


def overlay(preferred_node):
    term = {"key": "kubernetes.io/hostname", "operator": "In", "values": [preferred_node]}
    wish = {"weight": 100, "preference": {"matchExpressions": [term]}}
    mount = {"name": "artifacts", "subPath": "tenant-data"}
    spec = {
        "securityContext": {"runAsUser": UID},
        "imagePullSecrets": [{"name": "registry"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}},
        "containers": [{"name": "worker", "volumeMounts": [mount]}],
    }
    return {"metadata": {"labels": {"team": "storage"}}, "spec": spec}


def make_the_claim_single_node(scenario):
    kind, modes = "PersistentVolumeClaim", {"accessModes": ["ReadWriteOnce"]}
    spec = scenario.api.get(kind, CLAIM)["spec"] | modes
    scenario.api.delete(kind, CLAIM)
    scenario.wait_gone(kind)
    scenario.api.patch("PersistentVolume", spec["volumeName"], {"spec": modes | {"claimRef": None}})
    scenario.api.create(manifest("v1", kind, CLAIM, spec=spec))


def give_the_tables_to(scenario, owner):
    scenario.stage.postgres.create_login(owner)
    objects = scenario.sql(
        """
        select 'table ' || tablename from pg_tables where schemaname = 'public' union all
        select 'function ' || oid::regprocedure from pg_proc
        where pronamespace = 'public'::regnamespace
        """
    )
    names = [f"database {scenario.database}", *(name for (name,) in objects)]
    scenario.sql(";".join(f"alter {name} owner to {owner}" for name in names))


def move_into_subfolder(scenario, files, name):
    (run_folder,) = scenario.volume.iterdir()
    (scenario.volume / name).mkdir()
    run_folder.rename(scenario.volume / name / run_folder.name)
    scenario.open_volume()
    return [scenario.volume / name / file.relative_to(scenario.volume) for file in files]
