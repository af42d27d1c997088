"""What a capable user would write with pymodbus, json and paho: `baseline.py BROKER PERIOD PORT...`."""

import asyncio
import json
import sys
import time

from paho.mqtt.client import CallbackAPIVersion, Client
from pymodbus.client import AsyncModbusTcpClient

from perf.farm import FLOATS, NAMES, WORDS


async def poll(port, period, broker):
    client = AsyncModbusTcpClient("127.0.0.1", port=port)
    await client.connect()
    decode, types = client.convert_from_registers, client.DATATYPE
    next_poll = time.monotonic()
    while True:
        registers = []
        for start, count in ((0, 100), (100, 50)):
            registers += (await client.read_holding_registers(start, count=count)).registers
        words = [decode([registers[n]], types.UINT16) * 0.1 for n in range(WORDS)]
        floats = [decode(registers[WORDS + 2 * n : WORDS + 2 * n + 2], types.FLOAT32) for n in range(FLOATS)]
        body = {"timestamp": int(time.time() * 1000), "points": dict(zip(NAMES, words + floats, strict=True))}
        broker.publish(f"edgeCore/data/baseline/{port}", json.dumps({"body": body}), qos=1)
        next_poll += period
        await asyncio.sleep(max(next_poll - time.monotonic(), 0))


async def main(broker_port, period, ports):
    broker = Client(CallbackAPIVersion.VERSION2)
    broker.max_inflight_messages_set(1000)
    broker.connect("127.0.0.1", broker_port)
    broker.loop_start()
    await asyncio.gather(*(poll(port, period, broker) for port in ports))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), float(sys.argv[2]), [int(port) for port in sys.argv[3:]]))
