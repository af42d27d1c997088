"""The V1 reports, through which alone EdgeOS learns of devices and points."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Literal

from fieldhand.actors.kernel.message import ActorError
from fieldhand.actors.messages import DescribeShadow
from fieldhand.actors.site import Station
from fieldhand.actors.uplink.speaker import Speaker
from fieldhand.protocols.ean import v1
from fieldhand.protocols.ean.broker import TooLarge

log = logging.getLogger(__name__)

# Requests for the reports that come closer together than this share one answer.
REPORT_PAUSE = 0.5
_PLACE_FIELDS = [f"{place}_{part}" for place in ("station", "building", "room") for part in ("name", "code")]
_OPERATING_STATES: dict[str, Literal["ENABLED", "UNSTABLE"]] = {"online": "ENABLED", "unknown": "UNSTABLE"}


class Reports:
    def __init__(self, speaker: Speaker) -> None:
        self._speaker = speaker
        self._wanted = asyncio.Event()

    def resend(self) -> None:
        self._wanted.set()

    async def keep_reporting(self) -> None:
        while True:
            await self._wanted.wait()
            await self.send()
            await asyncio.sleep(REPORT_PAUSE)

    async def send(self) -> None:
        self._wanted.clear()
        speaker, stations = self._speaker, self._speaker.stations()
        report = v1.DeviceReport(speaker.id, await asyncio.gather(*map(self._device, stations)))
        try:
            await speaker.send_in_bulk(
                speaker.message(speaker.v1.shared("devices/report"), "device_report", report)
            )
        except TooLarge as error:  # a part of it would have EdgeOS delete the rest
            log.error("the device report cannot be sent; raise the server's max_payload: %s", error)
        for station in stations:
            points = [
                v1.ReportedPoint(
                    p.id, p.name or p.id, p.address, p.datatype, "RW" if p.writable else "R", p.unit
                )
                for p in station.device.points
            ]
            await self._send_points(station, points)

    async def _send_points(self, station: Station, points: Sequence[v1.ReportedPoint]) -> None:
        """In one message wherever the broker allows it."""
        speaker = self._speaker
        report = v1.PointReport(speaker.id, station.channel.id, station.id, station.device.name, points)
        try:
            await speaker.send_in_bulk(
                speaker.message(speaker.v1.shared("points/report"), "point_report", report)
            )
        except TooLarge:
            for half in v1.in_parts(points, (len(points) + 1) // 2) if len(points) > 1 else ():
                await self._send_points(station, half)

    async def _device(self, station: Station) -> v1.ReportedDevice:
        try:
            state = (
                await self._speaker.around.shadows.ask(DescribeShadow(station.id, station.revision))
            ).state
        except ActorError:
            state = "unknown"
        device, protocol = station.device, station.driver.shown_as
        return v1.ReportedDevice(
            device_id=device.id,
            device_name=device.name,
            device_profile=protocol,
            service_name=self._speaker.around.site().channels.get(station.channel.id, station.channel).name,
            labels=list(device.aliases),
            description=device.description,
            admin_state="ENABLED" if device.enable and station.channel.enable else "DISABLED",
            operating_state=_OPERATING_STATES.get(state, "DISABLED"),
            properties={"protocol": protocol, "channel_id": station.channel.id},
            **{field: getattr(device, field) for field in _PLACE_FIELDS},
        )
