"""What a person should know about a conversion. No note repeats a value that could be a secret."""

from typing import Literal, NamedTuple

# kept: an oddity, reproduced. changed: it is here, but not as it was. not_taken: it is not here.
Kind = Literal["kept", "changed", "not_taken"]


class Note(NamedTuple):
    kind: Kind
    # The path in the export.
    place: str
    # The ids of what is there, such as `meter/uab`.
    subject: str
    message: str
