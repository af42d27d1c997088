"""TLS settings from files, with errors that name the file."""

import ssl

from fieldhand.config.errors import Invalid

TLS_FILES = ("ca_file", "pinned_file", "cert_file", "key_file")


def tls_context(given: dict[str, str]) -> ssl.SSLContext:
    """`pinned_file` holds the server's own certificate, which is then trusted under any host name."""
    trusted, cert_file, key_file = (
        given.get("pinned_file") or given.get("ca_file"),
        given.get("cert_file", ""),
        given.get("key_file", ""),
    )
    try:
        context = ssl.create_default_context(cafile=trusted)
    except OSError as error:
        raise Invalid(f"cannot read PEM certificates from {trusted}: {error.strerror}") from None
    if "pinned_file" in given:
        context.check_hostname = False
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    if cert_file or key_file:
        try:
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            files = f"cert_file {cert_file!r} and key_file {key_file!r}"
            raise Invalid(f"{files} must be a matching, unencrypted PEM pair: {error.strerror}") from None
    return context
