"""`${NAME}` in the configuration file."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from fieldhand.config.document import MOST_DEPTH, TOO_DEEP
from fieldhand.config.errors import ConfigError, Invalid, Place, Problem, Problems, quote

_VARIABLE = re.compile(r"\$(\$?)\{(?:(\w+)(?::-([^}]*))?\})?")
# A shorter value is no secret, and would match parts of a message by chance.
_SHORTEST_SECRET = 4


class _Use(NamedTuple):
    place: Place
    name: str
    written: str
    expanded: str


class Environment:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._uses: list[_Use] = []

    def substitute(self, node: Any, problems: Problems, place: Place = ()) -> Any:
        """Inside values only, so that a variable can add no structure."""
        if len(place) > MOST_DEPTH:
            raise ConfigError([Problem(place[:1], TOO_DEEP)])
        if isinstance(node, dict):
            return {key: self.substitute(item, problems, (*place, key)) for key, item in node.items()}
        if isinstance(node, list):
            return [self.substitute(item, problems, (*place, i)) for i, item in enumerate(node)]
        if isinstance(node, str) and "${" in node:
            with problems.at(*place):
                expanded = _VARIABLE.sub(self._look_up, node)
                names = (match[2] for match in _VARIABLE.finditer(node) if not match[1])
                self._uses += (_Use(place, name, node, expanded) for name in names)
                return expanded
        return node

    def conceal(self, problem: Problem) -> Problem:
        """Shows `${NAME}` where the message repeats its value. Messages reach logs and the API."""
        message, around = problem.message, problem.place[:-1]
        for use in self._uses:
            if use.place[: len(around)] == around:
                for shown in (use.expanded, use.expanded.strip()):
                    message = message.replace(quote(shown), quote(use.written))
                if len(value := self._variables.get(use.name, "").strip()) >= _SHORTEST_SECRET:
                    # Some messages show only the start of a long value.
                    start = f"{re.escape(value)}|{re.escape(value[:80])}|{re.escape(value[:20])}"
                    message = re.sub(start, f"${{{use.name}}}", message, flags=re.IGNORECASE)
        return problem._replace(message=message)

    def _look_up(self, match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        if not name:
            raise Invalid("write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${")
        value = self._variables.get(name)
        if default is not None:
            return value or str(default)
        if value is None:
            raise Invalid(
                f"the environment variable {name} is not set; set it, or write ${{{name}:-default}}"
            )
        return value
