"""The daemon's folder: its lock, its administrator's token, and the note of where it listens."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldhand.config.errors import Invalid

SYSTEM_FOLDER = Path("/var/lib/fieldhand")
SHORTEST_TOKEN = 16


def default_folder() -> Path:
    if named := os.environ.get("FIELDHAND_DATA"):
        return Path(named)
    if os.access(SYSTEM_FOLDER, os.R_OK):
        return SYSTEM_FOLDER
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "fieldhand"


class DataFolder:
    def __init__(self, path: Path | None) -> None:
        self.path = (path or default_folder()).absolute()
        self.token_file = self.path / "admin.token"
        self._address_file = self.path / "daemon.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self.path / "lock").open("a")
        except OSError as error:
            raise Invalid(f"cannot use {self.path}: {error.strerror}; choose another with --data") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Invalid(
                    f"another fieldhand is running on {self.path}; stop it, or use another --data"
                ) from None
            try:
                yield
            finally:
                self._address_file.unlink(missing_ok=True)

    def admin_token(self) -> str:
        """Made at the first start. Deleting the file and restarting replaces it."""
        if not self.token_file.exists():
            write_private(self.token_file, secrets.token_urlsafe(32) + "\n")
        if len(token := self.token_file.read_text(errors="replace").strip()) < SHORTEST_TOKEN:
            raise Invalid(
                f"{self.token_file} holds fewer than {SHORTEST_TOKEN} characters; delete it to get a new one"
            )
        return token

    def note_address(self, url: str, cert_file: str) -> None:
        write_private(self._address_file, json.dumps({"url": url, "cert_file": cert_file}))

    def address(self) -> tuple[str, str]:
        """The running daemon's URL and certificate file."""
        try:
            note = json.loads(self._address_file.read_bytes())
        except FileNotFoundError:
            raise ConnectionError(
                f"no daemon is running on {self.path}; start one, or give --data DIR or FIELDHAND_URL"
            ) from None
        return note["url"], note["cert_file"]


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and never readable by others."""
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
