"""An operator, an account and users, made as NATS's `nsc` would make them."""

import base64
import json
import os
import time

import nkeys


class _Key:
    def __init__(self, prefix):
        self.seed = nkeys.encode_seed(os.urandom(32), prefix).decode()
        self._pair = nkeys.from_seed(self.seed.encode())
        self.public = self._pair.public_key.decode()

    def vouch_for(self, subject, kind, claims=None, **fields):
        """A JWT."""
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "name": kind, "iat": int(time.time()) - 60}
        body |= {"jti": os.urandom(8).hex(), "nats": {"type": kind, "version": 2, **(claims or {})}, **fields}
        signed = b".".join(_base64(json.dumps(part).encode()) for part in (header, body))
        return (signed + b"." + _base64(self._pair.sign(signed))).decode()


class Operator:
    _UNLIMITED = dict.fromkeys(("subs", "data", "payload"), -1)

    def __init__(self):
        operator, self._account = _Key(nkeys.PREFIX_BYTE_OPERATOR), _Key(nkeys.PREFIX_BYTE_ACCOUNT)
        limits = self._UNLIMITED | {"conn": -1, "wildcards": True}
        account = operator.vouch_for(self._account, "account", {"limits": limits})
        self.server_config = (
            f'operator: "{operator.vouch_for(operator, "operator")}"\nresolver: MEMORY\n'
            f'resolver_preload: {{ {self._account.public}: "{account}" }}'
        )

    def credentials(self, **fields):
        """The text of a new user's credentials file."""
        user = _Key(nkeys.PREFIX_BYTE_USER)
        jwt = self._account.vouch_for(user, "user", self._UNLIMITED, **fields)
        return (
            f"-----BEGIN NATS USER JWT-----\n{jwt}\n------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n"
        )


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")
