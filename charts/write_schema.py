"""Writes schema/config.schema.json anew into the chart's values.schema.json.

Helm reads no schema but that one file. The config's comes last in it, from `definitions.config` on.
"""

import json
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CHART_SCHEMA = ROOT / "charts/assent/values.schema.json"
START = '    "config": {'
VARIABLE = r"\$\{"
AS_TEXT = {
    "boolean": "^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff|TRUE|FALSE|YES|NO|ON|OFF)$",
    "integer": "^[0-9_]+$",
    "number": "^[-+0-9_.eE]+$",
}
LEFT_OUT = ("$schema", "$defs", "title", "description", "default", "format", "writeOnly")

Schema = dict[str, Any]


def lenient(schema: Any) -> Any:
    """The schema, widened to all that assent reads.

    assent takes any scalar as text or as a `${VARIABLE}`, one item for a list of it, and null for
    an empty list or section. The chart must not refuse a config that assent would run.
    """
    if not isinstance(schema, dict):
        return schema
    schema = {key: value for key, value in schema.items() if key not in LEFT_OUT}
    if "$ref" in schema:
        return {"$ref": schema["$ref"].replace("#/$defs/", "#/definitions/config.")}
    if words := words_of(schema):
        choices = "|".join(map(re.escape, words))
        return {"type": "string", "pattern": f"^({choices})$|{VARIABLE}"}
    if choices := schema.get("anyOf", schema.get("oneOf")):
        others = [lenient(choice) for choice in choices if choice.get("type") != "null"]
        either = others[0] if len(others) == 1 else {"anyOf": others}
        return or_null(either) if len(others) < len(choices) else either
    return lenient_type(schema)


def lenient_type(schema: Schema) -> Schema:
    if "type" not in schema:
        return schema
    types = {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    if "array" in types:
        item = lenient(schema.get("items", {}))
        return {"if": {"type": ["array", "null"]}, "then": {"items": item}, "else": item}
    if "object" in types:
        types.add("null")
        if "properties" in schema:
            schema["properties"] = {k: lenient(each) for k, each in schema["properties"].items()}
        if "additionalProperties" in schema:
            schema["additionalProperties"] = lenient(schema["additionalProperties"])
    elif "string" in types:
        types |= {"number", "boolean"}
    else:
        spellings = [AS_TEXT[each] for each in sorted(types - {"null"})]
        schema["pattern"] = "|".join([*spellings, VARIABLE])
        types.add("string")
    return schema | {"type": sorted(types)}


def words_of(schema: Schema) -> list[str]:
    """The words that it is a choice of, if it is nothing else."""
    words = []
    for choice in schema.get("oneOf", [schema]):
        if choice.get("type") != "string" or not ("enum" in choice or "const" in choice):
            return []
        words += choice["enum"] if "enum" in choice else [choice["const"]]
    return words


def or_null(schema: Schema) -> Schema:
    """With `anyOf`, each of Helm's errors would also say that the value is not null."""
    return {"if": {"type": "null"}, "else": schema}


def in_step() -> str:
    """The text that the chart's schema should have."""
    config = json.loads((ROOT / "schema/config.schema.json").read_text())
    whole = lenient(config)
    # A later values file unsets a section with null.
    whole["properties"] = {key: or_null(each) for key, each in whole["properties"].items()}
    definitions = {"config": whole}
    definitions |= {f"config.{name}": lenient(each) for name, each in config["$defs"].items()}
    lines = [f"    {json.dumps(name)}: {json.dumps(each)}" for name, each in definitions.items()]
    own, _, _ = CHART_SCHEMA.read_text().rpartition(START)
    return own + ",\n".join(lines) + "\n  }\n}\n"


if __name__ == "__main__":
    CHART_SCHEMA.write_text(in_step())
