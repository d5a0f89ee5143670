"""What the author of a DeletionCutover writes."""

from typing import Annotated

from pydantic import Field

from cutover_operator.resources.base import Host, Image, Model, Name

MAX_WORKLOADS = 64
MAX_HOSTS = 128

Kind = Annotated[str, Field(max_length=63, pattern=r"^[A-Z][A-Za-z0-9]*$")]
ApiVersion = Annotated[str, Field(max_length=317, pattern=r"^([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+$")]
Strings = dict[str, Annotated[str, Field(max_length=4096)]]
Env = dict[str, Annotated[str, Field(max_length=1024)]]


class SecretKeyRef(Model):
    name: Name = Field(description="A Secret in the cutover's namespace.")
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")


class DatabaseSpec(Model):
    secret_key_ref: SecretKeyRef = Field(
        description="The workers' PostgreSQL URL. A short Service name means one in this namespace."
    )
    ca_secret_key_ref: SecretKeyRef | None = Field(
        None, description="A private CA, as PEM. Connections then verify the server."
    )
    migration_secret_key_ref: SecretKeyRef | None = Field(
        None,
        description="The tables' owner's URL, which workers never get. Default: secretKeyRef.",
    )
    take_over_from: str | None = Field(
        None,
        max_length=512,
        description="The lost cutover that still owns the database, as the blocker names it.",
    )


class WorkloadRef(Model):
    kind: Kind
    name: Name
    api_version: ApiVersion | None = Field(
        None, description="Needed for a kind that Kubernetes does not ship."
    )

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class OldWorkload(WorkloadRef):
    allow_with_env: Env | None = Field(
        None,
        max_length=16,
        description="After the gate, start it again with these variables, and admit it only so.",
        json_schema_extra={"minProperties": 1},
    )


class StorageSpec(Model):
    claim_name: Name = Field(
        description="The artifacts' PersistentVolumeClaim. ReadWriteOncePod is refused."
    )
    other_writers: list[WorkloadRef] = Field(
        default_factory=list,
        max_length=256,
        description="Workloads that mount the claim writable and never delete from it.",
    )


class OldWorkersSpec(Model):
    workloads: list[OldWorkload] = Field(
        max_length=MAX_WORKLOADS,
        description="Every workload in this namespace that runs the old worker.",
        json_schema_extra={
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["kind", "name"],
        },
    )
    external_hosts: list[Host] = Field(
        max_length=MAX_HOSTS,
        description="Every host outside the cluster that runs it, or []. Each needs a sign-off.",
        json_schema_extra={"x-kubernetes-list-type": "set"},
    )


class TemplateMetadata(Model):
    labels: Strings = Field(default_factory=dict, max_length=128)
    annotations: Strings = Field(default_factory=dict, max_length=128)


class Named(Model, extra="allow"):
    name: str = Field(max_length=253)


class PodSpecOverlay(Model, extra="allow"):
    """Any part of a PodSpec. The workers' container is named `worker`, its volume `artifacts`."""

    containers: list[Named] | None = Field(None, max_length=32)
    init_containers: list[Named] | None = Field(None, max_length=32)
    volumes: list[Named] | None = Field(None, max_length=128)


class PodTemplate(Model):
    metadata: TemplateMetadata = Field(default_factory=TemplateMetadata)
    spec: PodSpecOverlay = Field(default_factory=PodSpecOverlay)


class NewWorkersSpec(Model):
    image: Image = Field(description="The deletion-cutover image.")
    replicas: int = Field(2, ge=0, le=256, description="The scale subresource sets it.")
    pod_template: PodTemplate | None = Field(
        None, description="Merged over the default pod template. Lists merge by name."
    )


class CutoverSpec(Model):
    database: DatabaseSpec
    storage: StorageSpec
    old_workers: OldWorkersSpec
    new_workers: NewWorkersSpec
