import pytest

from fieldhand.config.errors import ConfigError
from fieldhand.protocols.catalog import find_driver
from tests.support.modbus_config import checked_channel, checked_device, point


@pytest.mark.parametrize(
    ("written", "table", "base", "wire"),
    [
        ("holding:0", None, 0, "holding:0"),
        ("Input:0x20", None, 0, "input:32"),
        ("coil:5", None, 0, "coil:5"),
        ("discrete:7", None, 0, "discrete:7"),
        ("holding:3.7", None, 0, "holding:3.7"),
        ("holding:3.0", None, 0, "holding:3.0"),
        ("holding:010", None, 0, "holding:10"),
        ("40001", None, 0, "holding:0"),
        ("400001", None, 0, "holding:0"),
        ("465536", None, 0, "holding:65535"),
        ("30001", None, 0, "input:0"),
        ("10001", None, 0, "discrete:0"),
        ("00001", "coil", 0, "coil:0"),
        ("40011", "holding", 0, "holding:10"),
        ("30001", "holding", 0, "holding:30001"),
        ("4001", "holding", 0, "holding:4001"),
        ("1", "holding", 1, "holding:0"),
        ("40001", None, 1, "holding:0"),
        ("holding:1", None, 1, "holding:1"),
    ],
)
def test_v3_an_address_is_kept_as_its_wire_address(written, table, base, wire):
    (checked,) = checked_device([point(written, "bool", register_type=table)], address_base=base).points
    assert (checked.address, checked.given_address or wire) == (wire, written)


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        (point("1"), "holding:1, input:1, discrete:1, coil:1, or holding:0"),
        (point("40000"), "references count from 1"),
        (point("0", register_type="holding"), "below address_base"),
        (point("465537"), "past the table's end"),
        (point("holding:65536"), "past the table's end"),
        (point("holding:65535", "uint32"), "past the table's end"),
        (point("holding:-1"), "not a Modbus address"),
        (point("holdng:1"), "did you mean 'holding'"),
        (point("input:1", register_type="holding"), "remove one"),
        (point("holding:1.16", "bool"), "numbered 0 to 15"),
        (point("coil:1.0", "bool"), "one bit already"),
        (point("coil:1"), "datatype: bool"),
        (point("input:1", readwrite="RW"), "cannot write"),
        (point("holding:1.3", "float32"), "only a bool or an integer"),
        (point("holding:1", "string"), "needs its length"),
        (point("holding:1", sentinels=[65536]), "raw value of 16 bits"),
        (point("holding:1", scale_factor="coil:1"), "a whole register"),
    ],
)
def test_v3_a_wrong_point_is_refused_with_the_fix(entry, says):
    with pytest.raises(ConfigError, match=says):
        checked_device([entry], address_base=1)


@pytest.mark.parametrize(
    ("host", "wire"),
    [
        ("PLC.example", "plc.example:502"),
        ("plc:1502", "plc:1502"),
        ("::1", "[::1]:502"),
        ("[::1]:5", "[::1]:5"),
    ],
)
def test_a_host_may_carry_its_port(host, wire):
    assert find_driver("modbus-tcp").wire(checked_channel(host=host).config) == wire


@pytest.mark.parametrize(
    "host", ["a b", "plc:0", "plc:x", "plc:70000", "[::1", "a..b", "http://plc", "plc/1"]
)
def test_what_is_no_host_is_refused(host):
    with pytest.raises(ConfigError, match=r"config\.host"):
        checked_channel(host=host)


def test_a_device_inherits_the_channels_habits():
    channel = checked_channel(
        points=[point("holding:0")], device={"batch_size": 2}, byte_order="DCBA", batch_size=9
    )
    (device,) = channel.devices
    assert (device.config.batch_size, device.points[0].byte_order) == (2, "DCBA")
