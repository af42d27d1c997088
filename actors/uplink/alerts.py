"""Which V1 alerts are active, and what to send when that changes."""

from collections.abc import Iterator

from fieldhand.actors.messages import Alerting, LinkChanged
from fieldhand.protocols.ean import v1


class Alerts:
    def __init__(self) -> None:
        # By key. A later alert overwrites the whole of an earlier one in EdgeOS, its date included.
        self._raised_at: dict[str, int] = {}
        # By device: whether its alert is active. An earlier run may have left that of any other active.
        self._failing: dict[str, bool] = {}

    def of_link(self, change: LinkChanged) -> Iterator[Alerting]:
        station, online = change.station, change.state == "online"
        failing = station.enabled and not online
        if self._failing.get(station.id) != failing:
            self._failing[station.id] = failing
            state = f"offline: {change.reason}" if failing else change.state
            yield _offline(station.id, change.at, f"{station.device.name} is {state}", active=failing)

    def of_removal(self, device: str, at: float) -> Iterator[Alerting]:
        if self._failing.pop(device, False):
            yield _offline(device, at, f"{device} is removed", active=False)

    def body(self, agent: str, alerting: Alerting, timestamp: int) -> v1.Alert:
        raised_at = self._raised_at.pop(alerting.key, timestamp // 1000)
        if alerting.active:
            self._raised_at[alerting.key] = raised_at
        return v1.Alert(
            node_id=agent,
            id=f"{agent}:{alerting.key}",
            device_id=alerting.device,
            point_id="",
            level=alerting.level,
            category=alerting.category,
            message=alerting.text,
            status="active" if alerting.active else "resolved",
            created_at=raised_at,
        )


def _offline(device: str, at: float, text: str, *, active: bool) -> Alerting:
    return Alerting(f"offline:{device}", at, "major", "device_offline", text, active, device)
