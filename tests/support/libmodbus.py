"""Debian's libmodbus as a device.

Each table has 1000 entries: holding[i] = i, input[i] = 1000 + i, coil[i] = discrete[i] = i % 2.
"""

import atexit
import os
import select
import shutil
import socket
import subprocess
import tempfile
import threading
import tty
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def libmodbus_tcp(port):
    with _running("tcp", port) as process:
        yield SimpleNamespace(process=process, port=port)


@contextmanager
def libmodbus_rtu(unit=1):
    with _null_modem() as (ours, theirs), _running("rtu", theirs, unit) as process:
        yield SimpleNamespace(process=process, path=ours)


@cache
def _program():
    folder = tempfile.mkdtemp(prefix="libmodbus-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    program, source = Path(folder, "server"), Path(__file__).with_name("libmodbus_server.c")
    subprocess.run(["cc", "-O1", "-Wall", "-o", program, source, "-lmodbus"], check=True)
    return program


@contextmanager
def _running(*arguments):
    command = [_program(), *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline(), "the libmodbus server did not start"
            yield process
        finally:
            process.kill()


@contextmanager
def _null_modem():
    """Two serial devices joined by a cable. They stay open here, so that either end can close and reopen."""
    (left, left_device), (right, right_device) = os.openpty(), os.openpty()
    stopped, stop = os.pipe()
    tty.setraw(left_device)
    tty.setraw(right_device)

    def carry():
        while stopped not in (ready := select.select([left, right, stopped], [], [])[0]):
            for end in ready:
                os.write(right if end == left else left, os.read(end, 4096))

    cable = threading.Thread(target=carry, daemon=True)
    cable.start()
    try:
        yield os.ttyname(left_device), os.ttyname(right_device)
    finally:
        os.close(stop)
        cable.join()
        for fd in (left, left_device, right, right_device, stopped):
            os.close(fd)
