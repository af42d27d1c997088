"""Which V1 alerts are active, and what to send when that changes.

Each active alert has a small file, so that the next run can resolve what this one leaves.
"""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import DecodeError, Struct, json

from fieldhand.actors.messages import Alerting, LinkChanged
from fieldhand.protocols.ean import v1


class _Active(Struct):
    key: str
    category: str
    device: str
    # A later alert overwrites the whole of an earlier one in EdgeOS, its date included.
    raised_at: int


class Alerts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._active: dict[str, _Active] = {}
        for file in folder.glob("*"):
            with suppress(OSError, DecodeError):
                active = json.decode(file.read_bytes(), type=_Active)
                self._active[active.key] = active
        self._inherited = set(self._active)

    def of_link(self, change: LinkChanged) -> Iterator[Alerting]:
        station, key = change.station, _offline_key(change.station.id)
        failing = station.enabled and change.state != "online"
        if failing != (key in self._active) or key in self._inherited:
            text = f"{station.device.name} is " + (f"offline: {change.reason}" if failing else change.state)
            yield Alerting(key, change.at, "major", "device_offline", text, failing, station.id)

    def of_removal(self, device: str, at: float) -> Iterator[Alerting]:
        if (key := _offline_key(device)) in self._active:
            yield Alerting(key, at, "major", "device_offline", f"{device} is removed", False, device)

    def left_over(self, devices: set[str], at: float) -> list[Alerting]:
        """Those of an earlier run that this one has not raised again. A device's waits for its first poll."""
        found = (self._active[key] for key in self._inherited)
        return [
            Alerting(old.key, at, "major", old.category, "over since a restart", False, old.device)
            for old in found
            if old.device not in devices
        ]

    def body(self, agent: str, alerting: Alerting, timestamp: int) -> v1.Alert:
        fresh = _Active(alerting.key, alerting.category, alerting.device, timestamp // 1000)
        active = self._active.pop(alerting.key, fresh)
        self._inherited.discard(alerting.key)
        file = self._folder / sha256(alerting.key.encode()).hexdigest()[:32]
        # Not synced: at worst a person has to close an alert.
        with suppress(OSError):
            if alerting.active:
                self._active[alerting.key] = active
                self._folder.mkdir(mode=0o700, exist_ok=True)
                file.write_bytes(json.encode(active))
            else:
                file.unlink()
        return v1.Alert(
            node_id=agent,
            id=f"{agent}:{alerting.key}",
            device_id=alerting.device,
            point_id="",
            level=alerting.level,
            category=alerting.category,
            message=alerting.text,
            status="active" if alerting.active else "resolved",
            created_at=active.raised_at,
        )


def _offline_key(device: str) -> str:
    return f"offline:{device}"
