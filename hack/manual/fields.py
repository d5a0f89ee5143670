"""The fields of the two resources, from their CRDs."""

import yaml

from cutover_operator.resources import crds
from fence_db.markdown import code, table


def of(plural, part):
    definition = yaml.load(crds.render()[f"{plural}.yaml"], yaml.CSafeLoader)
    (version,) = definition["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]["properties"][part]
    return table([f"Field of `{part}`", "Type", "Meaning"], _rows(schema))


def _rows(schema, prefix=""):
    """An object with no description is only a group, so its fields are listed in its place."""
    for name, field in schema["properties"].items():
        if "properties" in field and "description" not in field:
            yield from _rows(field, f"{prefix}{name}.")
            continue
        meaning = field["description"]
        if name in schema.get("required", ()):
            meaning += " Required."
        if "maxItems" in field:
            meaning += f" Up to {field['maxItems']:,}."
        yield code(prefix + name), _type(field), meaning


def _type(field):
    if "enum" in field:
        return ", ".join(map(code, field["enum"]))
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if "properties" in field:
        return code(f"{{{', '.join(field['properties'])}}}")
    if "maximum" in field:
        return f"{field['minimum']} to {field['maximum']}, default {field['default']}"
    return "map" if field["type"] == "object" else field.get("format", field["type"])
