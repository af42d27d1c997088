"""Full states: on request, and at each connection as the base for deltas."""

import asyncio

from msgspec import json

from fieldhand.actors.kernel.message import ActorError
from fieldhand.actors.messages import DescribeShadow, Look, quality_of
from fieldhand.actors.site import Station, UnknownDevice
from fieldhand.actors.uplink.speaker import Route, Speaker, Unanswerable, read
from fieldhand.protocols.ean import topics, v1
from fieldhand.protocols.ean.broker import Incoming
from fieldhand.protocols.ean.events import DeviceShadow, PointState, State, StateQuery
from fieldhand.protocols.ean.messages import Code, Header

MOST_QUERIES_WAITING = 8
_STATE_QUERY = json.Decoder(StateQuery)


class States:
    def __init__(self, speaker: Speaker) -> None:
        self._speaker = speaker
        self._one_at_a_time = asyncio.Lock()
        self._waiting = 0

    def routes(self) -> dict[str, Route]:
        return {topics.state_get(self._speaker.id): self._answer}

    async def send_all(self) -> None:
        await self._send(self._speaker.stations(), None, None)

    async def _answer(self, incoming: Incoming) -> None:
        speaker = self._speaker
        header, query = read(incoming, _STATE_QUERY)
        try:
            site = speaker.around.site().within(speaker.scope)
            stations = [site.find_device(query.device_id)] if query.device_id else speaker.stations()
        except UnknownDevice as error:
            body = {"error": str(error), "error_code": Code.UNKNOWN_DEVICE}
            await speaker.answer(
                incoming, speaker.message(topics.state(speaker.id), "state_error", body, to=header)
            )
            return
        if len(stations) == 1:
            await self._send(stations, incoming, header)
            return
        if self._waiting >= MOST_QUERIES_WAITING:
            raise Unanswerable("too many requests for the whole state")
        self._waiting += 1
        try:
            async with self._one_at_a_time:
                await self._send(stations, incoming, header)
        finally:
            self._waiting -= 1

    async def _send(self, stations: list[Station], incoming: Incoming | None, header: Header | None) -> None:
        speaker = self._speaker
        for station in stations:
            try:
                states = await self._states(station)
            except ActorError:  # the device has just been changed, and its new shadow will report itself
                continue
            for state in states:
                message = speaker.message(topics.state(speaker.id), "state_full", state, to=header)
                await (speaker.answer(incoming, message) if incoming else speaker.send(message))
                await speaker.pace(message)

    async def _states(self, station: Station) -> list[State]:
        shadows, clock, points = self._speaker.around.shadows, self._speaker.door.clock, station.device.points
        link = await shadows.ask(DescribeShadow(station.id, station.revision))
        indexes = [index for index, point in enumerate(points) if point.readable]
        found = [
            (
                points[index].id,
                PointState(state.value, clock.ms(state.at or link.since), quality_of(state.fault), "shadow"),
            )
            for index, state in zip(
                indexes, await shadows.ask(Look(station.id, station.revision, indexes)), strict=True
            )
        ]
        updated = max((state.timestamp for _, state in found), default=clock.ms(link.since))
        parts = v1.in_parts(found)
        return [
            State(
                DeviceShadow(self._speaker.id, station.id, link.state, updated, dict(part)),
                number,
                len(parts),
            )
            for number, part in enumerate(parts, 1)
        ]
