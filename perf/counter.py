"""Counts and checks the data messages that reach an MQTT broker: `counter.py PORT`.

For each line on standard input it prints what has come since the last one. It speaks the little MQTT that
it needs by itself, because a client library would cost more than the gateway that is being measured.
"""

import asyncio
import json
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress

import orjson
import uvloop

from perf.farm import WORDS, values_at

CHECK_EVERY = 13
_CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"
_FILTER = b"edgeCore/data/#"
_SUBSCRIBE = bytes((0x82, 5 + len(_FILTER), 0, 1, 0, len(_FILTER))) + _FILTER + b"\x00"


class Tally:
    def __init__(self):
        self.totals = Counter()
        self.seen = defaultdict(set)
        self.all_heard_at = None

    def add(self, topic, payload):
        points = orjson.loads(payload)["body"]["points"]
        if points.get("w0") is None:
            return
        count, seen = round(10 * points["w0"]), self.seen[topic]
        if not seen:
            self.all_heard_at = time.time()
        if count in seen:
            self.totals["repeated"] += 1
            return
        seen.add(count)
        self.totals["values"] += len(points)
        if count % CHECK_EVERY == 0:
            words, floats = values_at(count)
            wanted = {f"w{n}": words[n] / 10 for n in range(WORDS)} | {
                f"f{n}": f for n, f in enumerate(floats)
            }
            self.totals["wrong"] += sum(abs(points[name] - value) > 0.001 for name, value in wanted.items())

    def report(self):
        report = {key: self.totals[key] for key in ("values", "repeated", "wrong")}
        self.totals.clear()
        return report | {
            "all_heard_at": self.all_heard_at,
            "gaps": sum(max(seen) - min(seen) + 1 - len(seen) for seen in self.seen.values()),
            "newest": [max(seen) for seen in self.seen.values()],
        }


async def listen(port, tally):
    while True:
        with suppress(OSError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 22)
            writer.write(_CONNECT + _SUBSCRIBE)
            while True:
                kind, *digits = await reader.readexactly(2)
                while digits[-1] > 127:
                    digits += await reader.readexactly(1)
                packet = await reader.readexactly(sum((d & 127) << 7 * n for n, d in enumerate(digits)))
                if kind >> 4 == 3:
                    end = 2 + int.from_bytes(packet[:2])
                    tally.add(packet[2:end], packet[end:])
        await asyncio.sleep(0.002)


async def main(port):
    tally = Tally()
    listening = asyncio.create_task(listen(port, tally))
    print("null", flush=True)
    while await asyncio.to_thread(sys.stdin.readline) and not listening.done():
        print(json.dumps(tally.report()), flush=True)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
