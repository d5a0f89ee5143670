from pydantic import Field

from cutover_operator.models.base import Metadata, Model
from cutover_operator.models.spec import CutoverSpec
from cutover_operator.models.status import CutoverStatus


class DeletionCutover(Model):
    """Stops old deletion workers, proves them stopped, applies 0104, and starts fenced ones."""

    metadata: Metadata
    spec: CutoverSpec
    status: CutoverStatus = Field(default_factory=CutoverStatus)
