from pathlib import Path

import pytest
import yaml

from cutover_operator.resources import crds
from cutover_operator.resources.reasons import Reason
from cutover_operator.resources.status import Blocker

ROOT = Path(__file__).parents[3]


def schemas(node, path=""):
    yield path, node
    for name, child in node.get("properties", {}).items():
        yield from schemas(child, f"{path}.{name}")
    for key in ("items", "additionalProperties"):
        if key in node:
            yield from schemas(node[key], f"{path}[]")


def test_the_committed_files_are_what_the_models_generate():
    assert {file.name: file.read_text() for file in (ROOT / "crds").iterdir()} == crds.render()


@pytest.mark.parametrize("name", crds.render())
def test_every_list_map_and_string_is_bounded(name):
    (version,) = yaml.safe_load(crds.render()[name])["spec"]["versions"]

    unbounded = [
        path
        for path, node in schemas(version["schema"]["openAPIV3Schema"])
        if (node["type"] == "array" and "maxItems" not in node)
        or (node["type"] == "string" and not {"maxLength", "enum"} & node.keys())
        or ("additionalProperties" in node and "maxProperties" not in node)
    ]

    assert unbounded == []


def test_a_long_quotation_is_cut_to_fit_the_status():
    blocker = Blocker(
        reason=Reason.WORKERS_REFUSED, object="x" * 600, message="é" * 9000, command=""
    )

    assert (len(blocker.object), len(blocker.message)) == (512, 2048)
