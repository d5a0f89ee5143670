"""One person's immutable word on one attempt of one cutover."""

from enum import StrEnum

from pydantic import Field

from cutover_operator.resources.base import Digest, Host, Metadata, Model, Name, OrText, Uid, Word


class SignoffType(StrEnum):
    RELEASE = "Release"
    SECURITY = "Security"
    HOST_STOPPED = "HostStopped"
    POD_STOPPED = "PodStopped"
    PAUSE = "Pause"
    RESUME = "Resume"
    ABORT = "Abort"
    # No word on the cutover, but a request for a pod in which to handle holds.
    HOLD_DESK = "HoldDesk"


class SignoffSpec(Model):
    type: OrText[SignoffType] = Field(description="What the signer approves, states or asks for.")
    cutover_name: Name = Field(description="The cutover's metadata.name.")
    cutover_uid: Uid = Field(description="The cutover's metadata.uid.")
    attempt: int = Field(ge=1, description="The cutover's status.attempt.")
    plan_digest: Digest = Field(description="The cutover's status.planDigest.")
    signer: str = Field(
        min_length=1, max_length=512, description="The Kubernetes user who creates this object."
    )
    reason: str | None = Field(
        None,
        max_length=2048,
        description="Why, in up to 2,048 characters. The status quotes it, so name no tenant.",
    )
    host: Host | None = Field(None, description="For HostStopped: the host's name.")
    workers: list[Word] | None = Field(
        None,
        max_length=256,
        description="For HostStopped: ids from the queue. Default: the host's, if it has only one.",
    )
    restored: bool | None = Field(
        None, description="For Resume: the database was restored, and its holds are checked."
    )
    pod_name: Name | None = Field(None, description="For PodStopped: the pod's name.")
    pod_uid: Uid | None = Field(None, description="For PodStopped: the uid in status.pods.")
    reads_volume: bool | None = Field(None, description="For HoldDesk: mount the volume read-only.")


class CutoverSignoff(Model):
    metadata: Metadata
    spec: SignoffSpec
