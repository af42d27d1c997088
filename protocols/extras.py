"""Optional dependencies."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(Exception):
    """Says what is not installed and how to install it."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        # This very Python: the `pip` on a user's PATH is seldom the one of the daemon's environment.
        command = f'{shlex.quote(sys.executable)} -m pip install "fieldhand[{extra}]"'
        raise MissingExtra(f"{purpose} needs {error.name}, which is not installed; run: {command}") from None
