"""A NATS credentials file. nats-py's own reader loops for ever on a file that holds no JWT."""

import base64
import re

from fieldhand.protocols.ean.tls import UnusableFile, read_file
from fieldhand.protocols.extras import needs_extra

_SECTIONS = re.compile(rb"BEGIN NATS USER JWT-+\s+([\w.=-]+)\s.*BEGIN USER NKEY SEED-+\s+(\w+)", re.DOTALL)


class Credentials:
    def __init__(self, path: str) -> None:
        with needs_extra("nkeys", "a NATS credentials file"):
            import nkeys  # type: ignore[import-untyped]

        if not (found := _SECTIONS.search(read_file("credentials_file", path))):
            raise UnusableFile(f"credentials_file {path} does not hold a user JWT and its seed")
        self._jwt = found[1]
        try:
            self._key = nkeys.from_seed(bytearray(found[2]))
            self.sign("")
        except (nkeys.NkeysError, ValueError, IndexError):
            raise UnusableFile(f"the seed in credentials_file {path} is damaged") from None

    def jwt(self) -> bytes:
        return self._jwt

    def sign(self, nonce: str) -> bytes:
        return base64.b64encode(self._key.sign(nonce.encode()))
