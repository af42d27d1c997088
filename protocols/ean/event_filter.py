"""Which events a reader wants. Apart from `events`, whose imports would slow the start of the SDK."""

from typing import Protocol


class _Event(Protocol):
    @property
    def event_type(self) -> str: ...
    @property
    def severity(self) -> str: ...
    @property
    def device_id(self) -> str | None: ...


def is_wanted(
    event: _Event, event_type: str | None = None, severity: str | None = None, device_id: str | None = None
) -> bool:
    """`event_type` is a whole type or its last word."""
    return (
        event_type in (None, event.event_type, event.event_type.rpartition(".")[2])
        and severity in (None, event.severity)
        and device_id in (None, event.device_id)
    )
