"""The installed `fieldhand` on a pseudo-terminal, as over SSH."""

import os
import select
import subprocess
from contextlib import AbstractContextManager, suppress

from tests.support.daemon import FIELDHAND, environment
from tests.support.waiting import PATIENCE


class Terminal(AbstractContextManager):
    def __init__(self, *words, cwd):
        self._ours, theirs = os.openpty()
        command = [FIELDHAND, *map(str, words)]
        self._process = subprocess.Popen(
            command, cwd=cwd, env=environment(), stdin=theirs, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        self._unread = b""

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        os.close(self._ours)

    def until(self, prompt):
        """What was shown since the last prompt, up to this one."""
        while prompt.encode() not in self._unread:
            assert self._read(), f"it ended without {prompt!r}:\n{self._unread.decode()}"
        shown, _, self._unread = self._unread.partition(prompt.encode())
        print(shown.decode() + prompt)  # pytest shows it if the test failed
        return shown.decode()

    def answer(self, prompt, line):
        shown = self.until(prompt)
        os.write(self._ours, f"{line}\n".encode())
        return shown

    def finish(self):
        """The exit code, and the rest of what was shown."""
        while self._read():
            pass
        print(self._unread.decode())
        return self._process.wait(PATIENCE), self._unread.decode()

    def _read(self):
        assert select.select([self._ours], [], [], PATIENCE)[0], (
            f"it is silent after:\n{self._unread.decode()}"
        )
        with suppress(OSError):  # Linux's way to say that the other end has closed
            self._unread += (data := os.read(self._ours, 1 << 16))
            return bool(data)
        return False
