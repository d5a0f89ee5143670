"""What the job, the audit and the volume say about unresolved fences, and settling from that."""

from collections import defaultdict
from dataclasses import asdict, dataclass

from fence_db.connection import Database
from fence_db.protocol import fences
from fence_db.protocol.fences import Fence
from unlink_worker import presence
from unlink_worker.errors import WorkerError
from unlink_worker.presence import Presence
from unlink_worker.readiness import require_volume_in_use
from unlink_worker.storage import Sight, Storage, error_name


@dataclass(frozen=True)
class Finding:
    fence: Fence
    file: Sight

    @property
    def verdict(self) -> str:
        if self.fence.audited_outcome:
            return self.fence.audited_outcome
        # Completed with no audit row: someone edited the job, and the evidence disagrees.
        if self.fence.job_status in ("completed", None):
            return "uncertain"
        # It may lie beneath a new mount, or on the former volume.
        if self.file == "absent" and self.fence.predates_the_mounts:
            return "failed"
        # Absent is `missing`, not `deleted`: nobody saw who removed the file. No worker removes a
        # directory, so without one the job is queued again, and its absence is weighed then.
        return {"absent": "missing", "unknown": "uncertain"}.get(self.file, "failed")

    def shown(self) -> dict[str, object]:
        fields = asdict(self.fence) | {"file": self.file, "verdict": self.verdict}
        del fields["path"], fields["predates_the_mounts"]
        return fields


class Evidence:
    def __init__(self, db: Database, storage: Storage) -> None:
        self._db = db
        self._storage = storage
        self.volume_problem: str | None = None

    def findings(self, worker: str | None) -> list[Finding]:
        unresolved = fences.unresolved(self._db, worker)
        self._storage.load_parts(self._db)
        sights = [
            self._storage.look(fence.path or "", fenced_at=fence.started_at.timestamp())
            for fence in unresolved
        ]
        # After looking, so that a volume lost meanwhile cannot pass for absent files.
        if unresolved and not self._volume_is_known():
            return [Finding(fence, "unknown") for fence in unresolved]
        return list(map(Finding, unresolved, sights))

    def workers(self, findings: list[Finding]) -> list[dict[str, object]]:
        owned = defaultdict(list)
        for finding in findings:
            owned[finding.fence.worker_id].append(finding.fence)
        return [
            {
                "worker_id": worker,
                "host": presence.host_of(worker),
                "count": len(its_fences),
                "oldest_started_at": its_fences[0].started_at,
                "owner": self._presence(worker, its_fences),
            }
            for worker, its_fences in owned.items()
        ]

    def prove_stopped(self, worker: str, *, vouched: bool) -> str:
        """How we know. Evidence counts only when it is gathered after this."""
        its_fences = fences.unresolved(self._db, worker)
        if not its_fences:
            raise WorkerError(
                "NoFences",
                "no unresolved fence has that worker id; take it whole from `fences list`",
            )
        match self._presence(worker, its_fences):
            case "running":
                raise WorkerError(
                    "OwnerRunning", "that worker's process still exists, and could unlink; stop it"
                )
            case "stopped":
                return "cutover" if _left_by_cutover(its_fences) else "kernel_lock"
            case "unknown" if vouched:
                return "vouched"
        raise WorkerError(
            "NoStopProof",
            "nothing here proves that worker stopped: age and a lost connection do not. Run this "
            "on its host, or make sure that its process has exited and pass --stopped",
        )

    def settle(self, findings: list[Finding], proof: str, by: str, reason: str) -> int:
        try:
            for finding in findings:
                if (finding.file, finding.verdict) == ("present", "failed"):
                    self._storage.put_back(finding.fence.path or "")
        except OSError as error:
            message = f"a file that the worker left aside cannot be renamed: {error_name(error)}"
            raise WorkerError("VolumeNotWritable", message) from None
        certain = [(f.fence.token, f.verdict, f.file) for f in findings if f.verdict != "uncertain"]
        return fences.reconcile(self._db, certain, proof, by, reason)

    def _presence(self, worker: str, its_fences: list[Fence]) -> Presence:
        seen = presence.of(self._storage, worker)
        return "stopped" if seen == "unknown" and _left_by_cutover(its_fences) else seen

    def _volume_is_known(self) -> bool:
        try:
            require_volume_in_use(self._db, self._storage)
        except WorkerError as error:
            self.volume_problem = str(error)
            return False
        return True


def _left_by_cutover(its_fences: list[Fence]) -> bool:
    return all(fence.cause == "cutover" for fence in its_fences)
