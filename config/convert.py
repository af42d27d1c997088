"""Turns a parsed document into typed structs, reading each scalar as its field's type.

msgspec's own conversion stops at the first fault, suggests nothing, and cannot read `0x20` or `1s`.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from msgspec import inspect

from fieldhand.config import scalars
from fieldhand.config.errors import Invalid, Place, Problems, quote, suggest
from fieldhand.config.keys import NO_BREAK_SPACE_HINT, bare_key, fold

T = TypeVar("T")
Reader = Callable[[Any, Place, Problems], Any]
# Go writes these for a field that nobody set.
_UNSET = (None, "", "0", "false", False)


def convert(node: Any, kind: type[T], place: Place, problems: Problems) -> T | None:
    """The struct, or None once its faults are in `problems`."""
    return cast(T | None, _guarded(_struct_reader(cast(Any, kind)), node, place, problems))


def given_fields(node: Any, kind: Any, place: Place, problems: Problems) -> dict[str, Any]:
    """Only the fields that the document sets, for laying one document over another."""
    return _guarded(_struct_reader(kind).fields, node, place, problems) or {}


def field_named(key: str, kind: Any) -> str | None:
    """The field that a key means, in any of its spellings."""
    entry = _struct_reader(kind).by_fold.get(fold(key))
    return entry[0] if entry else None


def _guarded(read: Reader, node: Any, place: Place, problems: Problems) -> Any:
    try:
        return read(node, place, problems)
    except Invalid as error:
        problems.add(place, error)
        return None


@cache
def _struct_reader(kind: Any) -> "_StructReader":
    return _StructReader(cast(inspect.StructType, inspect.type_info(kind)))


class _StructReader:
    def __init__(self, info: inspect.StructType) -> None:
        self._build = getattr(info.cls, "__origin__", info.cls)
        settable = [field for field in info.fields if not extra_of(field.type).get("derived")]
        self._readers = {field.name: (field.name, _reader(field.type)) for field in settable}
        self.by_fold = {fold(name): entry for name, entry in self._readers.items()}
        for field in settable:
            for alias in extra_of(field.type).get("aliases", ()):
                self.by_fold[fold(alias)] = self._readers[field.name]
        self._required = [field.name for field in info.fields if field.required]
        # Exports write "" for a choice that was never made.
        self._choices = {field.name for field in settable if _is_choice(field.type)}
        self._advice = {fold(key): text for key, text in getattr(self._build, "foreign_keys", {}).items()}

    def __call__(self, node: Any, place: Place, problems: Problems) -> Any:
        before = problems.count
        fields = self.fields(node, place, problems)
        if problems.count > before:
            return None
        for name in self._required:
            if name not in fields:
                raise Invalid(f"{name!r} is missing; add it")
        return self._build(**fields)

    def fields(self, node: Any, place: Place, problems: Problems) -> dict[str, Any]:
        fields = {}
        for key, value in _mapping(node).items():
            entry = self._readers.get(key) or self.by_fold.get(fold(key))
            if entry is None:
                if complaint := self._complaint(key, value):
                    problems.add((*place, bare_key(key)), complaint)
            elif entry[0] in fields:
                problems.add((*place, key), f"{entry[0]!r} is given twice; remove one")
            elif value is not None and (value != "" or entry[0] not in self._choices):
                fields[entry[0]] = _guarded(entry[1], value, (*place, key), problems)
        return fields

    def _complaint(self, key: str, value: Any) -> str:
        if (advice := self._advice.get(fold(key))) is not None:
            return "" if _says_nothing(value) else advice
        if "\xa0" in key:
            return NO_BREAK_SPACE_HINT
        if value is None and re.search(r"[:=]", key):
            return "write a key, a colon, a space, and then the value"
        if value is None and key[:1].isdigit():
            return "inside { } a comma ends a value; write decimals with a point, and put text in quotes"
        return f"unknown key; {suggest(key, self._readers)}"


def _says_nothing(value: Any) -> bool:
    if isinstance(value, dict):
        return not any(item not in _UNSET for item in value.values())
    return value in _UNSET


def _is_choice(info: inspect.Type) -> bool:
    if isinstance(info, inspect.UnionType):
        return any(map(_is_choice, info.types))
    return (
        _is_choice(info.type) if isinstance(info, inspect.Metadata) else isinstance(info, inspect.LiteralType)
    )


def extra_of(info: inspect.Type) -> dict[str, Any]:
    return (info.extra or {}) if isinstance(info, inspect.Metadata) else {}


def _reader(info: inspect.Type, parse: Callable[[str], Any] | None = None) -> Reader:
    match info:
        case inspect.Metadata():
            return _reader(info.type, extra_of(info).get("parse", parse))
        case inspect.AnyType():
            return lambda node, place, problems: node
        case inspect.StructType():
            return _struct_reader(info.cls)
        case inspect.VarTupleType():
            return _sequence_reader(_reader(info.item_type))
        case inspect.DictType():
            return _dict_reader(_reader(info.key_type), _reader(info.value_type))
        case inspect.UnionType():
            members = [member for member in info.types if not isinstance(member, inspect.NoneType)]
            if len(members) == 1:
                return _reader(members[0], parse)
    parse = parse or _scalar_parser(info)
    least, most = getattr(info, "ge", None), getattr(info, "le", None)
    shown = (
        scalars.spell_duration if parse in (scalars.duration, scalars.milliseconds, scalars.seconds) else str
    )

    def read(node: Any, place: Place, problems: Problems) -> Any:
        if not isinstance(node, str):
            if isinstance(node, dict | list) or node is None:
                raise Invalid("expected a single value here")
            node = str(node).lower()
        value = parse(node)
        if least is not None and value < least:
            raise Invalid(f"{node[:80]} is too small; the least is {shown(least)}")
        if most is not None and value > most:
            raise Invalid(f"{node[:80]} is too large; the most is {shown(most)}")
        return value

    return read


def _scalar_parser(info: inspect.Type) -> Callable[[str], Any]:
    match info:
        case inspect.StrType():
            return scalars.plain_text
        case inspect.BoolType():
            return scalars.boolean
        case inspect.IntType():
            return scalars.integer
        case inspect.FloatType() | inspect.UnionType():
            return scalars.number
        case inspect.LiteralType() if all(isinstance(value, int) for value in info.values):
            among = choice({str(value): value for value in info.values}, fold=str)
            return lambda text: among(str(scalars.integer(text)))
        case inspect.LiteralType():
            return choice({str(value): value for value in info.values})
    raise TypeError(f"no reader for {info}")


def choice(
    choices: dict[str, T], aliases: dict[str, T] | None = None, fold: Callable[[str], str] = fold
) -> Callable[[str], T]:
    """A parser for one of some words, in any letter case."""
    by_fold = {fold(word): value for word, value in (choices | (aliases or {})).items()}

    def parse(text: str) -> T:
        try:
            return by_fold[fold(text)]
        except KeyError:
            raise Invalid(f"{quote(text)} is not known; {suggest(text, choices)}") from None

    return parse


def _sequence_reader(read_item: Reader) -> Reader:
    def read(node: Any, place: Place, problems: Problems) -> tuple[Any, ...]:
        if isinstance(node, dict):
            raise Invalid("expected a list here; start each entry with '- '")
        items = node if isinstance(node, list) else [node]
        return tuple(_guarded(read_item, item, (*place, i), problems) for i, item in enumerate(items))

    return read


def _dict_reader(read_key: Reader, read_value: Reader) -> Reader:
    def read(node: Any, place: Place, problems: Problems) -> dict[Any, Any]:
        entries = {}
        for written, value in _mapping(node).items():
            here = (*place, written)
            key = _guarded(read_key, written, here, problems)
            if key is not None and key in entries:
                problems.add(here, f"{key} is given twice; remove one")
            entries[key] = _guarded(read_value, value, here, problems)
        return entries

    return read


def _mapping(node: Any) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise Invalid("expected keys with values here, such as {key: value}")
    return node
