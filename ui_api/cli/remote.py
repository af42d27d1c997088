"""How a command reaches the running daemon."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from fieldhand.config import scalars
from fieldhand.config.errors import Invalid
from fieldhand.protocols.ean.http_client import HttpClient
from fieldhand.ui_api.cli.output import cell
from fieldhand.ui_api.data_folder import DataFolder

LONGEST_WAIT = 3600
# The caller's mistake, as opposed to the plant's trouble.
_BAD_INPUT_CODES = ("E004", "E006", "E009", "E012")


def add_daemon_arguments(parser: argparse.ArgumentParser) -> None:
    text = "the daemon's folder; or set FIELDHAND_URL and FIELDHAND_TOKEN"
    parser.add_argument("--data", type=Path, metavar="DIR", help=text)


def seconds(text: str) -> float:
    """An option's type, so that a refusal names the option."""
    try:
        if (duration := scalars.duration(text)) > LONGEST_WAIT:
            raise Invalid("give at most 1h")
    except Invalid as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return duration


def connect(arguments: argparse.Namespace) -> HttpClient:
    if not arguments.data and (url := os.environ.get("FIELDHAND_URL")):
        # The local token is never offered to an address that may be another machine's.
        if not (token := os.environ.get("FIELDHAND_TOKEN")):
            raise Invalid("FIELDHAND_URL is set, so set FIELDHAND_TOKEN too, from the daemon's admin.token")
        return HttpClient(url, token, ca_file=os.environ.get("FIELDHAND_CA_FILE", ""))
    folder = DataFolder(arguments.data)
    url, cert_file = folder.address()
    return HttpClient(url, folder.token_file.read_text(), pinned_file=cert_file)


def exit_code(response: dict[str, Any]) -> int:
    """Also says what went wrong, if anything did."""
    if response["status"] in ("completed", "queued", "running"):
        return 0
    result = response["result"]
    print(f"{response['status']}: {cell(result['error'])}", file=sys.stderr)
    return 2 if result["error_code"] in _BAD_INPUT_CODES or result.get("bad_request") else 1
