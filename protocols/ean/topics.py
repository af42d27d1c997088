"""Topics, in MQTT's spelling. NATS subjects follow from them by replacing characters."""

import re
from functools import lru_cache
from typing import NamedTuple

_UNSAFE_IN_LEVEL = re.compile(r"[./+#*>\s]")
_ADDRESSABLE = re.compile(r"[^./+#*>\s]+(?:[./][^./+#*>\s]+)*")
_TO_SUBJECT = str.maketrans("/+#", ".*>")

EAN = "$edgeos/"
AGENT = f"{EAN}discovery/agent"
CAPABILITY = f"{EAN}discovery/capability"
OFFLINE = f"{EAN}discovery/agent/offline"
QUERY = f"{EAN}discovery/query"
RESPONSE = f"{EAN}discovery/response"


@lru_cache(maxsize=4096)
def level(identifier: str) -> str:
    """An id as exactly one level of a topic. The true id travels in the body."""
    return _UNSAFE_IN_LEVEL.sub("_", identifier)


@lru_cache(maxsize=4096)
def subject(topic: str, *, slash: bool = False) -> str:
    """An older EdgeOS takes an EAN topic as the subject just as it is. V1 subjects always had dots."""
    return topic if slash and topic.startswith(EAN) else topic.translate(_TO_SUBJECT)


def subjects(topic: str) -> list[str]:
    """Both forms, for listening. The slash form is a single token, and so has no wildcards."""
    has_wildcard = "+" in topic or "#" in topic
    return list(dict.fromkeys((subject(topic), subject(topic, slash=not has_wildcard))))


def matches(pattern: str, subject: str) -> bool:
    """By NATS's rules."""
    wanted, tokens = pattern.split("."), subject.split(".")
    if wanted[-1] == ">" and len(tokens) >= len(wanted):
        wanted[-1:] = ["*"] * (len(tokens) - len(wanted) + 1)
    return len(wanted) == len(tokens) and all(
        w in ("*", token) for w, token in zip(wanted, tokens, strict=True)
    )


def is_addressable(agent: str) -> bool:
    """False for an id that would act as a wildcard, or make a broker hang up."""
    return agent.isprintable() and bool(_ADDRESSABLE.fullmatch(agent))


def heartbeat(agent: str) -> str:
    return f"{EAN}heartbeat/{agent}"


def invoke(agent: str) -> str:
    return f"{EAN}invoke/{agent}"


def invoke_status(agent: str) -> str:
    return f"{EAN}invoke/{agent}/status"


def reply(caller: str) -> str:
    return f"{EAN}reply/{caller}"


def event(agent: str) -> str:
    return f"{EAN}event/{agent}"


def state(agent: str) -> str:
    return f"{EAN}state/{agent}"


def state_delta(agent: str) -> str:
    return f"{EAN}state/{agent}/delta"


def state_get(agent: str) -> str:
    return f"{EAN}state/{agent}/get"


class V1(NamedTuple):
    """The V1 topics of one node."""

    prefix: str
    node: str

    def shared(self, name: str) -> str:
        """One that all nodes use, such as `devices/report`."""
        return f"{self.prefix}/{name}"

    def data(self, device: str) -> str:
        return f"{self.prefix}/data/{self.node}/{level(device)}"

    def device_status(self, device: str, status: str) -> str:
        return f"{self.prefix}/devices/{self.node}/{level(device)}/{status}"

    def heartbeat(self) -> str:
        return f"{self.prefix}/nodes/{self.node}/heartbeat"

    def writes(self) -> str:
        """All of the node's commands, because EdgeOS lets a device's id span several levels."""
        return f"{self.prefix}/cmd/{self.node}/#"

    def device_written(self, topic: str) -> str | None:
        """None if the command is no write."""
        device, _, verb = topic.removeprefix(self.writes()[:-1]).rpartition("/")
        return device if device and verb == "write" else None

    def write_response(self, device: str) -> str:
        named = level(device[:256]) if device and device.isprintable() else "_"
        return f"{self.prefix}/cmd/responses/{self.node}/{named}"
