"""The settings of the gateway as a whole."""

from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit

from msgspec import Meta, Struct

from fieldhand.config.devices import AnyChannel, Settings
from fieldhand.config.errors import Invalid
from fieldhand.config.scalars import Size, TopicWord

_DEFAULT_PORTS = {"nats": 4222, "tls": 4222, "mqtt": 1883, "mqtts": 8883}


class Agent(Settings, frozen=True, kw_only=True):
    id: TopicWord = "fieldhand"
    name: str = ""


class Http(Settings, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8080
    cert_file: str = ""
    key_file: str = ""

    def __post_init__(self) -> None:
        if not self.host.strip():
            raise Invalid("name an address; 0.0.0.0 listens on every interface", "host")
        if bool(self.cert_file) != bool(self.key_file):
            raise Invalid("HTTPS needs both 'cert_file' and 'key_file'")


class BrokerAddress(Struct, frozen=True):
    scheme: str
    host: str
    port: int
    username: str
    password: str

    @classmethod
    def parse(cls, url: str) -> "BrokerAddress":
        try:
            parts = urlsplit(url.strip())
            if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.path in ("", "/"):
                port = parts.port or _DEFAULT_PORTS[parts.scheme]
                login = unquote(parts.username or ""), unquote(parts.password or "")
                return cls(parts.scheme, parts.hostname, port, *login)
        except ValueError:
            pass
        # The URL may hold a password, so it is not repeated.
        raise Invalid("expected nats://, tls://, mqtt:// or mqtts://, then host:port", "url")

    @property
    def transport(self) -> Literal["mqtt", "nats"]:
        return "mqtt" if self.scheme.startswith("mqtt") else "nats"

    @property
    def encrypted(self) -> bool:
        return self.scheme in ("tls", "mqtts")

    def __repr__(self) -> str:
        return f"{self.scheme}://{join_host(self.host, self.port)}"


class Uplink(Settings, frozen=True, kw_only=True):
    id: TopicWord
    url: str
    enable: bool = True
    permission: Literal["read", "write", "configure"] = "read"
    streams: tuple[Literal["data", "events", "delta"], ...] = ("data", "events")
    username: str = ""
    password: str = ""
    ca_file: str = ""
    outbox_size: Annotated[Size, Meta(ge=1 << 16)] = 256 << 20

    def __post_init__(self) -> None:
        BrokerAddress.parse(self.url)

    @property
    def address(self) -> BrokerAddress:
        return BrokerAddress.parse(self.url)


class Scan(Settings, frozen=True, kw_only=True):
    hosts: Annotated[int, Meta(ge=1, le=64)] = 1


class Document(Settings, frozen=True, kw_only=True):
    """The file's top level. Channels and templates wait for their driver's types."""

    agent: Agent = Agent()
    http: Http = Http()
    scan: Scan = Scan()
    uplinks: tuple[Uplink, ...] = ()
    channels: tuple[Any, ...] = ()
    templates: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies an empty default)


class Configuration(Settings, frozen=True, kw_only=True):
    """A checked configuration, with templates expanded and addresses in standard form."""

    agent: Agent = Agent()
    http: Http = Http()
    scan: Scan = Scan()
    uplinks: tuple[Uplink, ...] = ()
    channels: tuple[AnyChannel, ...] = ()


def join_host(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
