"""Readings as the table that `read_observations` takes, for a person to correct."""

import csv
import io
from collections.abc import Iterable

from fieldhand.config.text_cells import as_text_cell
from fieldhand.knowledge.observations.table import Observation


def observations_csv(observations: Iterable[Observation]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(("label", "value", "unit", "time"))
    for reading in observations:
        # A spreadsheet would save a time without its seconds.
        time = f"'{reading.time_text}" if reading.time_text else ""
        writer.writerow((*map(as_text_cell, (reading.label, reading.text, reading.unit)), time))
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8-sig")
