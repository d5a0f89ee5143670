"""A namespace with a database, a volume and an operator, and the steps that tests take in it."""

import secrets
import shutil
from contextlib import suppress

import psycopg

from cutover_operator.cluster import dry_runs
from hack.cluster.api import Api, ApiError, is_ready
from hack.cluster.shell import STATE, run
from hack.cluster.tools import tool
from hack.cluster.users import write_kubeconfig
from tests.support import policies, seed
from tests.support.scenario import diagnostics, manifests
from tests.support.scenario.manifests import manifest
from tests.support.scenario.release import RESTRICTED, Operator

ROLES = {
    "release-manager": ["author", "release-approver"],
    "security-officer": ["security-approver"],
    "responder": ["responder"],
    "counsel": ["hold-manager"],
}
SIGNERS = {"Release": "release-manager", "Security": "security-officer"}
WORKLOADS = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "CronJob", "Job"]


class Scenario:
    def __init__(self, stage, namespace, values):
        self.stage, self.cluster, self.namespace = stage, stage.cluster, namespace
        self.api = self.cluster.api.within(namespace)
        self.operator = Operator(stage, namespace, values)
        self.volume = self.cluster.volumes / self._volume_name(manifests.CLAIM)
        self.database = self._database_name(manifests.SECRET)
        # The superuser only arranges and observes.
        self.url = stage.postgres.url(self.database)
        self.owner_url = stage.postgres.url(self.database, "owner")
        self.pod_url = stage.pod_url(self.database)
        self._kubeconfigs = STATE / "users" / namespace
        self._databases, self._volumes = [], []

    def create(self, restricted, operator):
        self._kubeconfigs.mkdir(parents=True)
        self._create_namespace(restricted)
        if operator:
            self.operator.install()
        for user, roles in ROLES.items():
            for role in roles:
                self.grant(user, f"{self.operator.name}-{role}")
        # An author must be able to do by hand what the cutover will do.
        self.grant("release-manager", "edit")
        self.add_database(manifests.SECRET)
        self.add_volume(manifests.CLAIM)
        self.wait("ServiceAccount", bool, "default")
        if operator:
            # A sign-off made before the policy is live never counts.
            policies.wait_enforced(policies.as_operator(self), dry_runs.guard_probe())

    def restore_namespace(self):
        """After its deletion, with only what the application itself needs."""
        self._create_namespace(restricted=True)
        self.grant("release-manager", "edit")
        self._create_secret(manifests.SECRET, self.pod_url)
        self.api.delete("PersistentVolume", self.volume.name)
        self.wait_gone("PersistentVolume", self.volume.name)
        self._bind_volume(manifests.CLAIM)

    def start_over(self):
        """No workloads, an empty volume and a database from before 0104. Locks stay."""
        self.api.delete("DeletionCutover", None)
        self._delete_workloads()
        self.wait_gone("Pod")
        self.wait_gone("DeletionCutover")
        self._on_volumes("find", self.volume.name, "-mindepth", "1", "-delete")
        self.stage.postgres.drop_database(self.database)
        self.stage.new_database(self.database)

    def remove(self):
        self.operator.uninstall()
        self._delete_workloads()
        for kind in "Pod", "DeletionCutover":
            for body in self.api.list(kind):
                if body["metadata"].get("finalizers"):
                    with suppress(ApiError):
                        change = {"metadata": {"finalizers": None}}
                        self.api.patch(kind, body["metadata"]["name"], change)
        self.api.discard("Namespace", self.namespace)
        for name in self._volumes:
            self.api.discard("PersistentVolume", name)
        self._on_volumes("rm", "-rf", *self._volumes, check=False)
        for name in self._databases:
            self.stage.postgres.drop_database(name)
        shutil.rmtree(self._kubeconfigs, ignore_errors=True)

    def diagnostics(self):
        return diagnostics.describe(self)

    # Database and volume

    def add_database(self, secret):
        """A database from before 0104, and a Secret that holds its URL."""
        self._databases.append(self.stage.new_database(self._database_name(secret)))
        self._create_secret(secret, self.stage.pod_url(self._databases[-1]))

    def add_service(self, name="postgres"):
        """The test's server under a short name, which only this namespace can resolve."""
        ports = [{"port": self.stage.postgres.port}]
        self.api.create(manifest("v1", "Service", name, spec={"clusterIP": "None", "ports": ports}))
        subsets = [{"addresses": [{"ip": self.cluster.host_address}], "ports": ports}]
        self.api.create(manifest("v1", "Endpoints", name, subsets=subsets))
        self.wait("EndpointSlice", bool, labels={"kubernetes.io/service-name": name})
        return name

    def add_volume(self, claim):
        name = self._volume_name(claim)
        self._volumes.append(name)
        (self.cluster.volumes / name).mkdir()
        (self.cluster.volumes / name).chmod(0o777)
        self._bind_volume(claim)

    def sql(self, query, params=None):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(query, params)
            return cursor.fetchall() if cursor.description is not None else []

    def seed(self, tenant="acme", jobs=100, live=0):
        """Queue deletions for a new tenant, and return their files."""
        with psycopg.connect(self.url) as connection:
            tenants = seed.add_tenants(connection, [tenant])
            queued = [job.path for job in seed.add_jobs(connection, tenants, jobs)]
            seed.write_files(self.volume, queued + seed.add_artifacts(connection, tenants, live))
            self.open_volume()
        return [self.volume / path for path in queued]

    def open_volume(self):
        """Let the pods' user write in the folders that the test made."""
        for folder in self.volume.glob("**/"):
            with suppress(PermissionError):
                folder.chmod(0o777)

    # Users and commands

    def grant(self, user, cluster_role=None, *, rules=None):
        name = f"{user}-{secrets.token_hex(3)}"
        if rules:
            self.api.create(manifest(f"{manifests.RBAC}/v1", "Role", name, rules=rules))
        role = ("Role", name) if rules else ("ClusterRole", cluster_role)
        self.api.create(manifests.role_binding(name, user, *role))

    def kubeconfig(self, user=None):
        path = self._kubeconfigs / (user or "administrator")
        return path if path.exists() else write_kubeconfig(self.cluster, path, self.namespace, user)

    def api_as(self, user):
        return self.api.with_identity(Api(self.kubeconfig(user)))

    def env(self, user=None):
        return self.cluster.env | {"KUBECONFIG": str(self.kubeconfig(user))}

    def run(self, *command, user=None, env=None, **options):
        return run(*command, env=self.env(user) | (env or {}), **options)

    def kubectl(self, *arguments, **options):
        return self.run(tool("kubectl"), *arguments, **options)

    # Manifests

    def old_pod_template(self, name="worker", env=None, node=None):
        return manifests.old_pod_template(self.stage.old_image, name, env or {}, node)

    def old_deployment(self, name="worker", replicas=2, env=None, node=None):
        return manifests.deployment(name, replicas, self.old_pod_template(name, env, node))

    def cutover(self, name="artifacts", **overrides):
        """Each override is merged into that part of the spec: `newWorkers={"replicas": 1}`."""
        return manifests.cutover(name, self.stage.image, overrides)

    # Steps

    def start_old_workers(self, deployment=None, **options):
        spec = self.api.create(deployment or self.old_deployment(**options))["spec"]
        return self.wait_pods(spec["selector"]["matchLabels"], spec["replicas"])

    def status(self, name="artifacts"):
        return self.api.get("DeletionCutover", name).get("status", {})

    def signoff(self, kind, signer, name="artifacts", **spec):
        """A sign-off for the cutover's current plan, not yet created."""
        cutover = self.wait_status(lambda status: status.get("planDigest"), name)
        return manifests.signoff(cutover, kind, signer, spec)

    def sign(self, kind, user=None, name="artifacts", **spec):
        user = user or SIGNERS.get(kind, "responder")
        body = self.signoff(kind, spec.pop("signer", user), name, **spec)
        return self.api_as(user).create(body)

    def approve(self, name="artifacts"):
        for kind in SIGNERS:
            self.sign(kind, name=name)

    def activate(self, cutover=None):
        name = self.api.create(cutover or self.cutover())["metadata"]["name"]
        self.approve(name)
        return self.wait_phase("Active", name)

    # Waits

    def wait(self, kind, predicate, name=None, labels=None, **options):
        return self.api.wait(kind, predicate, name, labels, **options)

    def wait_status(self, predicate, name="artifacts", **options):
        def holds(cutover):
            return predicate(cutover.get("status", {}))

        return self.wait("DeletionCutover", holds, name, **options)

    def wait_phase(self, phase, name="artifacts", **options):
        options.setdefault("what", f"phase {phase}")
        return self.wait_status(lambda status: status.get("phase") == phase, name, **options)

    def wait_blocker(self, reason, name="artifacts", **options):
        def find(status):
            return next((b for b in status.get("blockers", []) if b["reason"] == reason), None)

        options.setdefault("what", f"blocker {reason}")
        return find(self.wait_status(find, name, **options)["status"])

    def wait_pods(self, labels, count, **options):
        def ready(pods):
            return [pod for pod in pods if is_ready(pod)]

        options.setdefault("what", f"{count} ready pods with {labels}")
        return ready(
            self.api.wait_all(
                "Pod", lambda pods: len(ready(pods)) == count, None, labels, **options
            )
        )

    def wait_gone(self, kind, name=None, labels=None, **options):
        options.setdefault("what", f"{kind} {name or labels} to go")
        self.api.wait_all(kind, lambda found: not found, name, labels, **options)

    def _create_namespace(self, restricted):
        namespace = manifest("v1", "Namespace", self.namespace)
        namespace["metadata"]["labels"] = RESTRICTED if restricted else {}
        self.api.create(namespace)

    def _create_secret(self, name, url):
        self.api.create(manifest("v1", "Secret", name, stringData={"DATABASE_URL": url}))

    def _bind_volume(self, claim):
        name = self._volume_name(claim)
        on_nodes = self.cluster.volumes_on_nodes / name
        offer, request = manifests.volume(name, on_nodes, self.namespace, claim)
        self.api.create(offer)
        # A claim made before the controller has seen its volume waits for the next full resync.
        self.wait(offer["kind"], lambda it: it["status"]["phase"] == "Available", name)
        self.api.create(request)
        self.wait(request["kind"], lambda it: it["status"]["phase"] == "Bound", claim)

    def _database_name(self, secret):
        return f"{self.namespace}_{secret}".replace("-", "_")

    def _volume_name(self, claim):
        return f"{self.namespace}-{claim}"

    def _delete_workloads(self):
        for kind in WORKLOADS:
            self.api.delete(kind, None)
        # Pods with no node may be thousands, run nothing, and go with the namespace.
        self.api.delete("Pod", None, grace=1, fields="spec.nodeName!=")

    def _on_volumes(self, *command, **options):
        """As root, since only root may delete the files that pods leave."""
        there = ["env", "--chdir", self.cluster.volumes_on_nodes]
        self.cluster.node_exec(self.cluster.control_plane, *there, *command, **options)
