import pytest

from fieldhand.config.errors import Invalid
from fieldhand.config.scalars import boolean, duration, integer, milliseconds, number, size


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (boolean, "No", False),
        (integer, "0x1F6", 502),
        (integer, "502.0", 502),
        (number, "18446744073709551615", 2**64 - 1),
        (number, "18446744073709551617", 2.0**64),
        (number, "1e-3", 0.001),
        (duration, "1m0s", 60),
        (duration, "1.5 h", 5400),
        (duration, "500µs", 0.0005),
        (milliseconds, "250", 0.25),
        (size, "1.5 MiB", 3 << 19),
    ],
)
def test_values_as_people_write_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "says"),
    [
        (boolean, "maybe", "neither true nor false"),
        (integer, "1.000", "whole number"),
        (integer, "9" * 20, "64 bits"),
        (number, "0,1", "decimals with a point"),
        (number, "inf", "not a number"),
        (duration, "5", "write 5ms or 5s"),
        (duration, "500000000", "if it counts nanoseconds, write 500ms"),
        (duration, "-1s", "not a duration"),
        (size, "lots", "such as 512KB"),
    ],
)
def test_what_is_doubtful_is_refused_with_the_fix(parse, text, says):
    with pytest.raises(Invalid, match=says):
        parse(text)
