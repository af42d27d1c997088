"""Topics, in MQTT's spelling. NATS subjects follow from them by replacing characters."""

import re

_UNSAFE_IN_LEVEL = re.compile(r"[./+#*>\s]")
_ADDRESSABLE = re.compile(r"[^./+#*>\s]+(?:[./][^./+#*>\s]+)*")
_TO_SUBJECT = str.maketrans("/+#", ".*>")


def level(identifier: str) -> str:
    """An id as exactly one level of a topic. The true id travels in the body."""
    return _UNSAFE_IN_LEVEL.sub("_", identifier)


def subject(topic: str) -> str:
    return topic.translate(_TO_SUBJECT)


def invoke(agent: str) -> str:
    return f"$edgeos/invoke/{agent}"


def invoke_status(agent: str) -> str:
    return f"$edgeos/invoke/{agent}/status"


def reply(caller: str) -> str | None:
    """None for a caller's id that would act as a wildcard, or make a broker hang up."""
    return f"$edgeos/reply/{caller}" if caller.isprintable() and _ADDRESSABLE.fullmatch(caller) else None


def data(agent: str, device: str) -> str:
    return f"edgeCore/data/{agent}/{level(device)}"
