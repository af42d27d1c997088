"""Two NATS programs: `nats_peer.py echo URL`, and `nats_peer.py flood URL SUBJECT BODY`."""

import asyncio
import sys

import nats
import uvloop

IN_FLIGHT = 100


async def echo(client):
    async def answer(message):
        await client.publish(message.reply, message.data)

    await client.subscribe("echo", cb=answer)
    await client.flush()
    await client.flush()
    print("null", flush=True)
    await asyncio.to_thread(sys.stdin.read)


async def flood(client, subject, body):
    """Keeps requests in flight, and prints for each line on standard input how many were answered."""
    answered = 0

    async def again(_):
        nonlocal answered
        answered += 1
        await client.publish(subject, body.encode(), reply="flood")

    await client.subscribe("flood", cb=again)
    for _ in range(IN_FLIGHT):
        await again(None)
    print("null", flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        print(answered, flush=True)
        answered = 0


async def main(program, url, *arguments):
    await {"echo": echo, "flood": flood}[program](await nats.connect(url), *arguments)


if __name__ == "__main__":
    # The echo runs as nats-py's own examples do. The flood must cost less than what it floods.
    (uvloop.run if sys.argv[1] == "flood" else asyncio.run)(main(*sys.argv[1:]))
