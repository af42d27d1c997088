"""How agents describe themselves to each other."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from fieldhand.protocols.ean.messages import Token


class AgentDescriptor(Struct):
    id: Token
    kind: Token = "device"
    version: Token = ""
    status: Token = "online"
    transport: Token | Annotated[list[Token], Meta(max_length=8)] | None = None
    heartbeat_interval_sec: Annotated[int, Meta(ge=0, le=86400)] = 0
    metadata: dict[str, Any] | None = None


class CapabilityDescriptor(Struct):
    id: Token
    agent_id: Token = ""
    description: str = ""
    category: str = ""
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    timeout_sec: Annotated[int, Meta(ge=0, le=86400)] = 0
    permission: Token = ""
    metadata: dict[str, Any] | None = None


class Announcement(Struct, omit_defaults=True):
    """The body of an agent descriptor, a capability descriptor and a discovery response."""

    agent: AgentDescriptor | None = None
    capabilities: list[CapabilityDescriptor] | None = None


class Heartbeat(Struct):
    agent_id: Token
    status: Token = "online"
    timestamp: int = 0
    sequence: int = 0


class Offline(Struct):
    agent_id: Token
    reason: Token | None = None


# EdgeOS deletes an agent that gives this reason, and marks it offline for any other.
GRACEFUL_SHUTDOWN = "graceful_shutdown"


class Query(Struct, omit_defaults=True):
    query_type: Token | None = None
    capability_id: Token | None = None
    category: Token | None = None
    keyword: Token | None = None
    # Our own addition. The asker is a gateway, for which one new announcement serves as well as an answer.
    from_gateway: bool = False
    # Also ours. The asker is no EdgeOS that has just started, so it needs no V1 reports.
    answer_only: bool = False

    def finds(self, capability: CapabilityDescriptor) -> bool:
        keyword = (self.keyword or "").casefold()
        return (
            self.capability_id in (None, "", capability.id)
            and self.category in (None, "", capability.category)
            and (keyword in capability.id.casefold() or keyword in capability.description.casefold())
        )
