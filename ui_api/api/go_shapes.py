"""Bodies as the Go gateway's clients send them. What can mean only one thing is translated."""

from typing import Any

from fieldhand.config.spelling import Node

# A live point that comes back has these beside its definition.
_OF_A_LIVE_POINT = frozenset(("slave_id", "previous_value", "label", "reason"))


def from_go_point(point: Node) -> Node:
    """Go sends a scale of 0 for one that nobody set."""
    unset = _OF_A_LIVE_POINT | ({"scale"} if point.get("scale") == 0 else set())
    return {key: value for key, value in point.items() if key not in unset}


def from_go_device(device: Node) -> Node:
    """Go counts a bare interval in nanoseconds, and sends 0 for one that nobody set."""
    if (interval := device.get("interval")) in (0, "0s", ""):
        device = device | {"interval": None}
    elif type(interval) is int:
        device = device | {"interval": f"{interval}ns"}
    return _with_each(device, "points", from_go_point)


def from_go_channel(channel: Node) -> Node:
    return _with_each(channel, "devices", from_go_device)


def _with_each(node: Node, key: str, translate: Any) -> Node:
    if not isinstance(listed := node.get(key), list):
        return node
    return node | {key: [translate(item) if isinstance(item, dict) else item for item in listed]}
