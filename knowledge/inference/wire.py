"""What inference needs to know of the protocol. The last word on every value is the live driver's."""

import msgspec

from fieldhand.config.devices import Value
from fieldhand.knowledge.proposal import Mapping
from fieldhand.protocols.modbus.address import BIT_TABLES, Address, parse_table
from fieldhand.protocols.modbus.codec import codec_for
from fieldhand.protocols.modbus.decoder import RegisterDecoder
from fieldhand.protocols.modbus.points import Item, check_point, item_for
from fieldhand.protocols.modbus.settings import DeviceSettings, ModbusPoint
from fieldhand.protocols.traffic import Source

_DEVICE = DeviceSettings(byte_order="ABCD")


def is_supported(protocol: str) -> bool:
    return protocol.startswith("modbus")


def holds_bits(area: str) -> bool:
    return area in BIT_TABLES


def cannot_be_polled(source: Source) -> bool:
    """On a serial line, unit 0 is the broadcast, though some devices answer to it."""
    return source.unit == 0 and source.protocol != "modbus-tcp"


def spell(area: str, address: int, bit: int | None = None) -> str:
    return str(Address(parse_table(area), address, bit))


def checked(mapping: Mapping) -> Item:
    """The mapping as the driver would read it. Raises `ValueError` if the driver would refuse it."""
    fields = {
        name: getattr(mapping, name) for name in ("address", "datatype", "byte_order", "scale", "offset")
    }
    point = msgspec.convert({"id": "point", **fields, **mapping.settings}, ModbusPoint, str_keys=True)
    return item_for(check_point(_DEVICE, point), 0)


def mask(item: Item) -> int:
    """The bits of its cells that the point takes."""
    field = codec_for(item.layout).mask
    return field if field and item.end - item.start == 1 else 0xFFFF


def decode(item: Item, data: bytes) -> Value | None:
    """`data` is the point's own cells, two bytes each."""
    if holds_bits(item.table):
        return any(data)
    decoder = RegisterDecoder([item._replace(factor=None)], item.start, item.end - item.start)
    value: Value | None = decoder.decode(data)[0][0]
    return value
