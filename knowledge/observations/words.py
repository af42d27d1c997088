"""The words of `words.toml`."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec


class Words(msgspec.Struct):
    gaps: frozenset[str]
    states: frozenset[str]
    units: frozenset[str]
    morning: list[str]
    afternoon: list[str]
    months: list[list[str]]
    headers: dict[str, frozenset[str]]


@cache
def words() -> Words:
    return msgspec.convert(tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8")), Words)
