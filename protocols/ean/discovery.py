"""How agents describe themselves to each other."""

from typing import Any

from msgspec import Struct


class CapabilityDescriptor(Struct):
    id: str
    agent_id: str = ""
    description: str = ""
    category: str = ""
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    timeout_sec: int = 0
    permission: str = ""
    metadata: dict[str, Any] | None = None
