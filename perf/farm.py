"""Modbus TCP devices on loopback whose every value changes at each poll: `farm.py DEVICES`.

Prints the devices' ports, and then, for each line on standard input, the polls since the last one.
"""

import asyncio
import json
import struct
import sys
import time
from functools import cache, partial

import uvloop

WORDS = FLOATS = 50
POINTS = WORDS + FLOATS
NAMES = [f"w{n}" for n in range(WORDS)] + [f"f{n}" for n in range(FLOATS)]
# Register 0 counts polls, and the other values follow from it and repeat after this many.
PATTERNS = 251


def values_at(count):
    step = count % PATTERNS
    words = [count] + [3 * step + 11 * n for n in range(1, WORDS)]
    return words, [230 + step / 7 + n / 3 for n in range(FLOATS)]


@cache
def _rest_of_image(step):
    words, floats = values_at(step)
    return struct.pack(f">{WORDS - 1}H{FLOATS}f", *words[1:], *floats)


class Device(asyncio.Protocol):
    def __init__(self, counts, number, gaps):
        self.counts, self.number, self.gaps = counts, number, gaps
        self.polled_at = None

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, request):
        start, size = struct.unpack_from(">HH", request, 8)
        if start == 0:
            now = time.monotonic()
            if self.polled_at:
                self.gaps.append(now - self.polled_at)
            self.polled_at = now
            self.counts[self.number] += 1
        count = self.counts[self.number] & 0xFFFF
        data = (count.to_bytes(2) + _rest_of_image(count % PATTERNS))[2 * start : 2 * (start + size)]
        self.transport.write(request[:5] + bytes((len(data) + 3, request[6], 3, len(data))) + data)


async def main(devices):
    loop = asyncio.get_running_loop()
    counts, gaps = [0] * devices, []
    servers = [
        await loop.create_server(partial(Device, counts, n, gaps), "127.0.0.1", 0) for n in range(devices)
    ]
    print(json.dumps([server.sockets[0].getsockname()[1] for server in servers]), flush=True)
    while period := await asyncio.to_thread(sys.stdin.readline):
        errors = sorted(abs(gap - float(period)) for gap in gaps) or [0]
        jitter = {"jitter_p99_ms": 1000 * errors[int(0.99 * len(errors))], "jitter_max_ms": 1000 * errors[-1]}
        print(json.dumps({"polls": len(gaps), "counts": counts, **jitter}), flush=True)
        gaps.clear()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
