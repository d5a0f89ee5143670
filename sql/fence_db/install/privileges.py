"""Who may do what. The roles file, the grant check and the docs all come from this table."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, get_args

SCHEMA = "schema deletion_cutover"
FUNCTIONS = "all functions in schema deletion_cutover"
SEQUENCES = "all sequences in schema deletion_cutover"

Role = Literal["worker", "app", "observer", "auditor"]
ROLES: tuple[Role, ...] = get_args(Role)
# lock_key(261). PostgreSQL fails a GRANT on a function that another transaction is replacing, so
# both take this lock.
GRANTS_LOCK = 7234307576654295301

_PARENTS = "installations repositories release_runs"
_CLAIMS = f"artifacts artifact_deletion_jobs {_PARENTS}"
_GUARDED = f"legal_holds {_CLAIMS}"
_REFUSED = "legal_holds installations repositories"
_HISTORY = "former_names former_homes former_runs former_claims possible_reinstalls"
JOB_PROGRESS = """
    status available_at attempt_count lease_owner lease_expires_at completed_at deletion_outcome
    last_error_class last_error_message
"""


@dataclass(frozen=True)
class Need:
    """Lists are split at white space. `on` is a list of tables, or one of the constants above."""

    role: Role
    privileges: str
    on: str
    why: str
    columns: str = ""
    # Our triggers run as whoever writes these tables, so such a write fails without this need.
    writers_of: str = ""

    @property
    def objects(self) -> list[str]:
        return [self.on] if self.on in (SCHEMA, FUNCTIONS, SEQUENCES) else self.on.split()

    @property
    def clause(self) -> str:
        columns = f" ({', '.join(self.columns.split())})" if self.columns else ""
        return ", ".join(privilege + columns for privilege in self.privileges.split())


NEEDS = [
    Need("worker", "usage", SCHEMA, "Reach the routines"),
    Need("worker", "execute", FUNCTIONS, "Call them"),
    Need("worker", "select", "cloud_schema_migrations migrations", "Check the schema"),
    Need("worker", "select", "state expected_catalog tenant_pauses", "See a pause or drift"),
    Need("worker", "select", f"{_GUARDED} {_HISTORY}", "Find owners and holds"),
    Need("worker", "insert delete", "former_claims", "Keep a file's owners until it is erased"),
    Need("worker", "select insert delete", "ended_claims", "Restore them if it returns"),
    Need("worker", "select insert delete", "symlinks", "Find a file's other paths"),
    Need("worker", "select insert update delete", "parked_jobs absences", "Set jobs aside"),
    Need("worker", "select insert delete", "lost_times doubted_files vouched_files",
         "Doubt restored files"),
    Need("worker", "select insert delete", "unseen_uploads", "Doubt an upload's absence"),
    Need("worker", "select insert delete", "lone_absences", "Count absent files"),
    Need("worker", "update", "artifact_deletion_jobs", "Lease and end jobs", JOB_PROGRESS),
    Need("worker", "select insert", "artifact_unlink_fences audit_events", "Fence and audit"),
    Need("worker", "update", "artifact_unlink_fences", "Settle", "settled_at outcome"),
    Need("worker", "select insert delete", "fence_owners quarantines path_locks", "Fence"),
    Need("worker", "update", "state", "Pause, resume, and register the volume",
         "owner attempt digest paused epoch volume"),
    Need("worker", "insert delete", "tenant_pauses", "Pause and resume a tenant"),
    Need("worker", "select insert", "pause_log", "Record who did, and show it"),
    Need("worker", "select insert", "hold_log", "Keep the history of holds"),
    Need("worker", "select update", "witness", "Notice a restore"),
    Need("worker", "select", SEQUENCES, "See refused holds"),
    Need("worker", "select update", "refusal_slots", "Record them"),
    Need("worker", "select insert delete", "refusals slow_fences", "Record them"),
    Need("worker", "update", "slow_fences", "Lock them to do so"),
    Need("worker", "select insert", "crash_canary", "Notice a server crash"),
    Need("worker", "select insert delete", "owed_audit", "Audit while an account is locked"),
    Need("worker", "select", "runner_registrations", "The application's audit trigger",
         "id installation_id"),
    Need("worker", "select", "artifact_export_copy_reservations", "The application's 0110"),
    Need("worker", "select insert update", "historical_user_snapshot_mutation_epochs",
         "The application's 0118"),

    Need("app", "usage", SCHEMA, "Reach the guards", writers_of=_GUARDED),
    Need("app", "execute", FUNCTIONS, "Run them", writers_of=_GUARDED),
    Need("app", "select", "artifact_unlink_fences fence_owners", "See fences", writers_of=_GUARDED),
    Need("app", "select", f"{_CLAIMS} {_HISTORY}", "Find a file's owners", writers_of=_CLAIMS),
    Need("app", "insert", _HISTORY, "Remember them", writers_of=_CLAIMS),
    Need("app", "select", "witness", "Tell whether a removed artifact was seen",
         "checked_upload_at", writers_of=f"artifacts {_PARENTS}"),
    Need("app", "insert", "unseen_uploads", "Note an upload", writers_of=f"artifacts {_PARENTS}"),
    Need("app", "select insert delete", "path_locks", "Lock a path", writers_of=_CLAIMS),
    Need("app", "select", "symlinks", "Find a file's other paths", writers_of=_PARENTS),
    Need("app", "update", "artifact_deletion_jobs", "Lock a deleted run's jobs", "available_at",
         writers_of="release_runs"),
    Need("app", "select update", SEQUENCES, "Remember a refusal", writers_of=_REFUSED),
    Need("app", "select", "refusal_slots", "Remember a refusal", writers_of=_REFUSED),
    Need("app", "update", "refusal_slots", "End its pause", writers_of="legal_holds"),
    Need("app", "select delete", "refusals slow_fences", "End its pause", writers_of="legal_holds"),
    Need("app", "select", "installations repositories", "Find a hold's account",
         writers_of="legal_holds"),
    Need("app", "select", "cloud_schema_migrations", "Tell a trial", writers_of=_REFUSED),
    Need("app", "select", "tenant_pauses crash_canary", "`fence-db hold`"),
    Need("app", "insert", "refusals", "Pause for a hold, and log it", writers_of="legal_holds"),
    Need("app", "select insert delete", "owed_audit", "`fence-db hold`"),

    Need("observer", "select", "artifact_unlink_fences", "`fence-db inspect`",
         "started_at settled_at"),

    Need("auditor", "usage", SCHEMA, "Reach the routines"),
    Need("auditor", "execute", FUNCTIONS, "Call them, with only its own rights"),
    Need("auditor", "select", "migrations state", "Check the schema"),
    Need("auditor", "select", "legal_holds hold_log", "`fence-db hold history`"),
    Need("auditor", "select", SEQUENCES, "See refused holds"),
    Need("auditor", "select",
         "refusals refusal_slots slow_fences crash_canary fence_owners tenant_pauses",
         "See refused holds"),
    Need("auditor", "select", f"{_CLAIMS} {_HISTORY} ended_claims symlinks",
         "`unlink-worker verify`: find files and their owners"),
    Need("auditor", "select", "artifact_unlink_fences", "See erasures"),
    Need("auditor", "select", "witness lost_times expected_catalog", "See restores and drift"),
    Need("auditor", "select", "pause_log", "`fence-db hold list`"),
    Need("auditor", "select", "cutover_reports worker_images", "`fence-db evidence`"),
]  # fmt: skip


def roles_file() -> str:
    grants = [(str(need.role), need.clause, on) for need in NEEDS for on in need.objects]
    grants += [(role, "usage", "schema public") for role in ROLES]
    rows = ",\n            ".join("('{}', '{}', '{}')".format(*grant) for grant in grants)
    roles = ", ".join(f"'{role}'" for role in ROLES)
    template = (files(__package__) / "roles.sql").read_text(encoding="utf-8")
    return template.format(lock=GRANTS_LOCK, roles=roles, needs=rows)
