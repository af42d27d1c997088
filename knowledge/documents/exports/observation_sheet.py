"""Tags without an address, as an observations file for a person to fill in."""

import csv
import io
import re

from fieldhand.knowledge.proposal import Proposal

# What a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"[=+\-@\s]|[\d.,:/eE+-]*\d\Z")


def observations_csv(proposal: Proposal) -> bytes:
    """UTF-8 with a byte order mark, without which Excel misreads it."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow(["label", "value", "unit", "time"])
    for tag in proposal.unmatched_observations:
        writer.writerow([_as_text(tag.label), "", _as_text(tag.unit), ""])
    return out.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell
