"""A recording of a small meter whose values are known, as long as is wanted."""

import struct

from tests.support.captures import Connection, ethernet_pcap, read_reply, read_request

READINGS = [
    {"label": "Voltage", "value": "231.4", "unit": "V"},
    {"label": "Current", "value": "17.83", "unit": "A"},
    {"label": "Frequency", "value": "49.97", "unit": "Hz"},
]
READINGS_CSV = "label;value;unit\n" + "".join(
    f"{r['label']};{r['value'].replace('.', ',')};{r['unit']}\n" for r in READINGS
)
START = 100


def registers_at(step):
    """The readings are those of step 0."""
    drift = 1 + step % 11 / 4000
    return struct.unpack(">6H", struct.pack(">3f", *(float(r["value"]) * drift for r in READINGS)))


def meter_capture(polls=60):
    exchanges = [(read_request(START, 6), read_reply(*registers_at(step))) for step in range(polls)]
    return ethernet_pcap(Connection(server=("127.0.8.1", 502)).exchange(exchanges))
