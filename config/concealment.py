"""Keeps secrets out of what is shown, and puts them back into what returns unchanged."""

import re
from collections.abc import Callable
from typing import Any

from fieldhand.config.errors import Place
from fieldhand.config.keys import fold

HIDDEN = "********"
_SECRET_KEY = re.compile(r"(?:passw(?:or)?d|passphrase|secret|token|community|apikey)(?!.*file$)")
_LOGIN = re.compile(r"(?<=://)([^/]*)@(?=([^/,]*))")


def conceal(node: Any, key: str = "") -> Any:
    if key == "points":  # they hold none, and are most of a document
        return node
    if node not in (None, "") and _SECRET_KEY.search(fold(key)):
        return HIDDEN
    if isinstance(node, dict):
        return {name: conceal(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return [conceal(value) for value in node]
    return _LOGIN.sub(lambda match: f"{_concealed(match[1])}@", node) if isinstance(node, str) else node


def reveal(node: Any, known: Any, missing: Callable[[Place], None], place: Place = ()) -> Any:
    """Takes each hidden secret from the same place in `known`, or else reports it and leaves it out."""
    if place[-1:] == ("points",):
        return node
    if isinstance(node, dict):
        known = known if isinstance(known, dict) else {}
        found = {key: reveal(value, known.get(key), missing, (*place, key)) for key, value in node.items()}
        return {key: value for key, value in found.items() if value is not None or node[key] is None}
    if isinstance(node, list):
        known = dict(enumerate(known)) if isinstance(known, list) else {}
        return [reveal(value, known.get(i), missing, (*place, i)) for i, value in enumerate(node)]
    if node == HIDDEN:
        if known is None:
            missing(place)
        return known

    def login(match: re.Match[str]) -> str:
        if not match[1].endswith(HIDDEN):
            return match[0]
        logins = _LOGIN.findall(known) if isinstance(known, str) else []
        by_host = {host: login for login, host in logins if _concealed(login) == match[1]}
        if not by_host:
            missing(place)
            return ""
        return f"{by_host.get(match[2]) or next(iter(by_host.values()))}@"

    return _LOGIN.sub(login, node) if isinstance(node, str) else node


def _concealed(login: str) -> str:
    """A login with no colon is a token."""
    user, colon, _ = login.partition(":")
    return f"{user}:{HIDDEN}" if colon else HIDDEN
