"""Runs a reader under caps on memory and time.

Native parsers abort or spin on hostile files, so only a process of their own can hold them. A process that
is capped already, such as the AI host, reads by itself: a child would escape its share of the processor.
"""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, TypeVar

import msgspec

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.containers.limits import MOST_MEMORY, MOST_SECONDS, MOST_SECONDS_A_STEP
from fieldhand.protocols.extras import MissingExtra

Progress = Callable[[float], None]
_T = TypeVar("_T")
_ERRORS = {error.__name__: error for error in (Invalid, MissingExtra)}
_TOO_LARGE = (
    f"it is damaged, or reading it takes more than {MOST_MEMORY >> 20} MB; keep the part that is needed"
)


def confined(
    reader: Callable[[bytes, Progress], _T], result: type[_T], data: bytes, progress: Progress
) -> _T:
    if resource.getrlimit(resource.RLIMIT_DATA)[0] != resource.RLIM_INFINITY:
        return reader(data, progress)
    target = f"{reader.__module__}:{reader.__name__}"
    command = [sys.executable, "-P", "-m", __name__, target, str(MOST_SECONDS_A_STEP)]
    # Each thread reserves memory, and takes a core from the gateway.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONFAULTHANDLER": ""}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
    ) as child:
        assert child.stdin and child.stdout
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(data)
            for line in child.stdout:
                if not line.endswith(b"\n"):
                    break
                kind, body = msgspec.json.decode(line, type=tuple[str, msgspec.Raw])
                if kind == "result":
                    return msgspec.json.decode(body, type=result)
                if kind != "progress":
                    raise _ERRORS[kind](msgspec.json.decode(body))
                progress(msgspec.json.decode(body))
            too_slow = -child.wait() in (signal.SIGPROF, signal.SIGXCPU)
        finally:
            child.kill()
    raise Invalid("reading it takes too long; keep the part that is needed" if too_slow else _TOO_LARGE)


def _serve(target: str, seconds_a_step: float) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 1))
    # What a library prints must not come between the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(kind: str, body: Any) -> None:
        # Processor time, so that a busy machine is not taken for a bad file.
        signal.setitimer(signal.ITIMER_PROF, seconds_a_step)
        replies.write(msgspec.json.encode((kind, body)) + b"\n")
        replies.flush()

    reader, data = resolve_name(target), sys.stdin.buffer.read()
    send("progress", 0.0)
    try:
        send("result", reader(data, lambda done: send("progress", done)))
    except (Invalid, MissingExtra) as error:
        send(type(error).__name__, str(error))
    except MemoryError:
        send(Invalid.__name__, _TOO_LARGE)
    except Exception as error:  # noqa: BLE001 (nobody sees this process's traceback)
        send(Invalid.__name__, f"it could not be read ({type(error).__name__}: {error})")


if __name__ == "__main__":
    _serve(sys.argv[1], float(sys.argv[2]))
