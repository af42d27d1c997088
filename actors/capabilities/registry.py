"""The capabilities that this agent has now."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fieldhand.actors.capabilities.capability import AnyCapability, json_schema
from fieldhand.config.gateway import Agent
from fieldhand.protocols.driver import AnyDriver
from fieldhand.protocols.ean.discovery import CapabilityDescriptor

# What EAN announces for every device capability.
DEVICE_TIMEOUT = 5


class Registry:
    def __init__(self) -> None:
        self._listed: list[AnyCapability] = []
        self._by_name: dict[str, AnyCapability] = {}

    def replace(self, capabilities: Iterable[AnyCapability]) -> None:
        self._listed = list(capabilities)
        self._by_name = {name: c for c in self._listed for name in (c.id, *c.aliases)}

    def find(self, name: str) -> AnyCapability | None:
        return self._by_name.get(name)

    def __iter__(self) -> Iterator[AnyCapability]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def for_each_protocol(
    unified: AnyCapability, names: list[str], drivers: list[AnyDriver]
) -> list[AnyCapability]:
    """The unified capability, and the same as `protocol.name`. In all, the device decides the driver."""
    capabilities = [replace(unified, announced=False)]
    for driver in drivers:
        main, *older = (f"{driver.protocol.replace('-', '_')}.{name}" for name in names)
        capabilities.append(replace(unified, id=main, aliases=tuple(older), protocol=driver.protocol))
    return capabilities


def describe(capability: AnyCapability, agent: Agent) -> CapabilityDescriptor:
    metadata = {"driver_command": capability.driver_command, "protocol": capability.protocol}
    return CapabilityDescriptor(
        id=capability.id,
        agent_id=agent.id,
        description=capability.description,
        category=capability.category,
        input_schema=json_schema(capability.arguments),
        output_schema=json_schema(capability.result),
        timeout_sec=math.ceil(capability.timeout_under(agent)),
        permission="admin" if capability.permission == "configure" else capability.permission,
        metadata={key: value for key, value in metadata.items() if value},
    )
