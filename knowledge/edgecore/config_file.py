"""A converted document as the text of a configuration file that holds no secret."""

import re
from typing import Any, NamedTuple

import yaml

_SECRET_KEYS = ("password", "token")


class Variable(NamedTuple):
    """An environment variable that the file needs, and the uplink's setting that it stands for."""

    name: str
    uplink: str
    key: str


def as_yaml(document: dict[str, Any]) -> tuple[str, list[Variable]]:
    written = _escaped(document)
    variables: list[Variable] = []
    for uplink in written.get("uplinks", ()):
        for key in (key for key in _SECRET_KEYS if key in uplink):
            name = re.sub(r"[^A-Z0-9]", "_", f"UPLINK_{uplink['id']}_{key}".upper())
            while any(variable.name == name for variable in variables):
                name += "_"
            variables.append(Variable(name, uplink["id"], key))
            uplink[key] = f"${{{name}}}"
    # Mappings of plain values go on one line, which gives a line a point.
    text = yaml.dump(
        written,
        Dumper=yaml.CSafeDumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=4096,
    )
    return text, variables


def _escaped(node: Any) -> Any:
    """A copy in which no text reads as a variable."""
    if isinstance(node, dict):
        return {key: _escaped(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_escaped(item) for item in node]
    return node.replace("${", "$${") if isinstance(node, str) else node
