"""What every model shares: camelCase on the wire, and bounded strings."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from cutover_operator.names import LONGEST_NAME, NAME_PATTERN

Json = dict[str, Any]


def _cut_to(limit: int) -> BeforeValidator:
    return BeforeValidator(lambda text: text if len(text) <= limit else f"{text[: limit - 1]}…")


Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME, pattern=NAME_PATTERN)]
Host = Annotated[str, Field(min_length=1, max_length=253, pattern=r"^[A-Za-z0-9][-A-Za-z0-9._:]*$")]
Uid = Annotated[str, Field(min_length=1, max_length=64)]
Digest = Annotated[str, Field(max_length=71, pattern=r"^sha256:[0-9a-f]{64}$")]
Image = Annotated[str, Field(min_length=1, max_length=1024, pattern=r"^\S+$")]

# These quote other people's text, whose length must never make a status unwritable.
Word = Annotated[str, Field(max_length=512), _cut_to(512)]
Text = Annotated[str, Field(max_length=2048), _cut_to(2048)]


_Known = TypeVar("_Known")
# A newer operator may have written a value that this release does not know. It is read as text.
OrText = Annotated[_Known | str, Field(union_mode="left_to_right")]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, frozen=True, defer_build=True
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class OpenModel(Model, extra="allow", json_schema_extra={"additionalProperties": False}):
    """Keeps the fields that a newer operator wrote, although the CRD admits only its own."""


class Metadata(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    finalizers: list[str] = Field(default_factory=list)
