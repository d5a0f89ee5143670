"""What approvers are shown. The digest covers `Terms`; the rest of a `Plan` may drift."""

import json
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from typing import Literal

from pydantic import Field

from cutover_operator.resources.base import Host, Image, Model, Name, OpenModel, OrText, Text, Word
from cutover_operator.resources.spec import MAX_HOSTS, MAX_WORKLOADS, OldWorkload, WorkloadRef

MAX_QUEUE_WORKERS = 256


class Requirement(Model):
    key: Word
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[Word] = Field(default_factory=list, max_length=256)

    def __str__(self) -> str:
        """As `kubectl get pods -l` takes it."""
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class PlannedWorkload(OldWorkload, OpenModel):
    selector: list[Requirement] = Field(
        default_factory=list,
        max_length=128,
        description="Its pods' labels. A bare pod, a Job and a CronJob are also known by name.",
    )
    only_writers: bool | None = Field(
        None, description="The selector reaches only pods that can write the claim."
    )
    images: list[Word] = Field(default_factory=list, max_length=128)
    hand_back: bool | None = Field(
        None, description="After the gate, the operator starts it again with allowWithEnv."
    )

    @property
    def pod_selector(self) -> str:
        return ",".join(map(str, self.selector))


class Migration(Model):
    name: Word
    checksum: Word


class Terms(OpenModel):
    old_workloads: list[PlannedWorkload] = Field(max_length=MAX_WORKLOADS)
    external_hosts: list[Host] = Field(max_length=MAX_HOSTS)
    claim_name: Name
    other_writers: list[WorkloadRef] = Field(max_length=256)
    new_image: Image
    sidecar_images: list[Word] = Field(default_factory=list, max_length=128)
    database_identity: Word
    takes_over_from: Word | None = None
    migrations: list[Migration] = Field(max_length=256)

    def digest(self) -> str:
        return f"sha256:{sha256(json.dumps(self.to_json(), sort_keys=True).encode()).hexdigest()}"

    def changes_since(self, earlier: "Terms") -> list[str]:
        before, after = dict(_leaves(earlier.to_json())), dict(_leaves(self.to_json()))
        return [
            f"{path} from {before.get(path, 'nothing')} to {after.get(path, 'nothing')}"
            for path in before | after
            if before.get(path) != after.get(path)
        ]


def _leaves(node: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Each value with its path. A list of named things is followed by their names."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, f"{path}.{key}".lstrip("."))
    elif isinstance(node, list) and all(isinstance(each, dict) and "name" in each for each in node):
        for each in node:
            yield from _leaves(
                {k: v for k, v in each.items() if k != "name"}, f"{path}[{each['name']}]"
            )
    else:
        yield path, json.dumps(node)


class Manager(Model):
    """An autoscaler or GitOps tool that has a say in an old workload."""

    name: Word
    effect: Text = Field(description="What it will do during the cutover, and what to do about it.")


class Impact(Model):
    workload: Word = Field(description="Kind/name.")
    replicas: int | None = None
    pods: int = 0
    effect: Text = Field(description="How it is stopped, and what is down meanwhile.")
    managers: list[Manager] = Field(default_factory=list, max_length=16)


class QueueWorker(Model):
    """A worker id that holds a lease, or that ended a job lately."""

    id: Word
    runs_on: Word | None = Field(None, description="Pod/name or Host/name; absent if unknown.")
    active_at: datetime | None = Field(
        None, description="When it last worked. Set once it has blocked, to keep it on the list."
    )
    lease_ends: datetime | None = None


class CheckState(StrEnum):
    RUNNING = "Running"
    PASSED = "Passed"
    FAILED = "Failed"


class Check(Model):
    """Something that is tried before anyone signs."""

    name: Word
    state: OrText[CheckState]
    message: Text = Field("", description="Why it failed, or what it could not try yet.")
    revision: Word | None = None


class Plan(Model):
    terms: Terms
    impacts: list[Impact] = Field(default_factory=list, max_length=MAX_WORKLOADS)
    queue_workers: list[QueueWorker] = Field(default_factory=list, max_length=MAX_QUEUE_WORKERS)
    checks: list[Check] = Field(default_factory=list, max_length=8)
    lapsed_attempts: int = Field(0, description="Jobs whose lease once expired unfinished.")
    already_migrated: bool = Field(False, description="0104 is there, so the cutover adopts it.")
