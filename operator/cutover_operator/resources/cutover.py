from pydantic import Field

from cutover_operator.resources.base import Metadata, Model
from cutover_operator.resources.spec import CutoverSpec
from cutover_operator.resources.status import CutoverStatus


class DeletionCutover(Model):
    """Stops old deletion workers, proves them stopped, applies 0104, and starts fenced ones."""

    metadata: Metadata
    spec: CutoverSpec
    status: CutoverStatus = Field(default_factory=CutoverStatus)

    @property
    def owner_id(self) -> str:
        """Its name in the database's state row."""
        return f"{self.metadata.namespace}/{self.metadata.name}/{self.metadata.uid}"

    @property
    def is_current(self) -> bool:
        """Its status speaks of its latest spec."""
        return self.status.observed_generation == self.metadata.generation
