"""Another package's driver, for a protocol whose device is a dict. It counts its polls at address `polls`."""

from collections import Counter

from fieldhand.config.devices import Point, Settings
from fieldhand.protocols.driver import Connection, Driver, Reading, Session
from fieldhand.protocols.extras import needs_extra

with needs_extra("tally", "The tally protocol"):
    import tally_library


class Nothing(Settings, frozen=True, kw_only=True):
    pass


class TallySession(Session):
    def __init__(self, device):
        self._device = device
        self._memory = Counter(tally_library.MEMORY)

    async def poll(self, group):
        self._memory["polls"] += 1
        return await self.read(self._device.scan_groups()[group].indexes)

    async def read(self, indexes, *, urgent=False):
        return Reading([self._memory[self._device.points[index].address] for index in indexes], {})

    async def write(self, index, value, deadline):
        self._memory[self._device.points[index].address] = value

    def diagnostics(self):
        return {}

    def close(self):
        self._memory.clear()


class TallyConnection(Connection):
    def attach(self, device):
        return TallySession(device)

    def diagnostics(self):
        return {}

    def close(self):
        pass


class TallyDriver(Driver):
    protocol = "tally-bus"
    family = "tally"
    channel_settings = device_settings = Nothing
    point_type = Point

    def check_channel(self, settings):
        return settings

    def check_device(self, channel, device):
        return device

    def check_point(self, channel, device, point):
        if point.address == "bug":
            raise KeyError(point.address)
        return point

    def wire(self, settings):
        return "tally"

    def link_settings(self, settings):
        return {}

    def standard_address(self, text):
        return text

    def read_plan(self, device):
        return ["everything"]

    def connect(self, settings):
        return TallyConnection()


DRIVER = TallyDriver()
