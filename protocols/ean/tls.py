"""The TLS settings of a broker connection, and their failures in words that name the fix."""

import ssl
from functools import lru_cache
from pathlib import Path

from fieldhand.config.gateway import Uplink

_WRONG_NAME = (62, 64)  # OpenSSL's codes for a host name and an IP address that do not match
_UNKNOWN_ISSUER = (2, 18, 19, 20, 21)


class UnusableFile(Exception):
    """Names the setting and the file, and never what is in it."""


def client_context(settings: Uplink) -> ssl.SSLContext:
    """Follows the files, so that a renewed certificate needs no restart."""
    versions = []
    for setting in ("ca_file", "cert_file", "key_file"):
        if path := getattr(settings, setting):
            versions.append(hash(read_file(setting, path)))
    return _context(settings.ca_file, settings.cert_file, settings.key_file, *versions)


def read_file(setting: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise UnusableFile(f"{setting} {path} cannot be read: {error.strerror}") from None


# Loading the system's authorities would hold up the loop at every attempt to connect.
@lru_cache(maxsize=8)
def _context(ca_file: str, cert_file: str, key_file: str, *_versions: int) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file or None)
    except OSError:
        raise UnusableFile(f"ca_file {ca_file} holds no PEM certificate") from None
    try:
        if cert_file:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError:
        raise UnusableFile(
            f"cert_file {cert_file} and key_file {key_file} are not a PEM certificate and its unencrypted key"
        ) from None
    return context


def explain(error: BaseException) -> str:
    """Of any failure of a connection."""
    if isinstance(error, ssl.SSLCertVerificationError):
        refusal = f"the broker's certificate is refused: {error.verify_message.rstrip('.')}"
        if error.verify_code in _WRONG_NAME:
            return f"{refusal}; the url must use a name that it holds"
        return f"{refusal}; check ca_file" if error.verify_code in _UNKNOWN_ISSUER else refusal
    if isinstance(error, ssl.SSLError) and (reason := getattr(error, "reason", None)):
        words = reason.lower().replace("_", " ")
        if "alert" in words and ("certificate" in words or "unknown ca" in words):
            return f"the broker wants a client certificate that it trusts ({words}); check cert_file"
        return f"TLS failed: {words}"
    return str(error)
