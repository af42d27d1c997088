"""Optional dependencies."""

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
        command = f'pip install "fieldhand[{extra}]"'
        raise MissingExtra(f"{purpose} needs {error.name}, which is not installed; run: {command}") from None
