"""`fieldhand inspect`: what a capture holds."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from fieldhand.config.gateway import join_host
from fieldhand.knowledge.captures import PROTOCOLS, question, survey_capture
from fieldhand.protocols.traffic import Read, Series, Source, Traffic, Write
from fieldhand.ui_api.cli.output import cell, print_json, print_table

Json = dict[str, Any]
_MOST_ROWS, _MOST_LISTED, _BYTES_SHOWN = 200, 12, 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "capture",
        type=Path,
        metavar="CAPTURE",
        help="pcap, pcapng, a serial log or a raw dump; gzipped or not",
    )
    parser.add_argument("--protocol", choices=PROTOCOLS, help="decode as this, where it is not recognised")


def run(arguments: argparse.Namespace) -> int:
    traffic = survey_capture(arguments.capture, arguments.protocol)
    if doubt := question(traffic):
        traffic.warnings.append(doubt)
    summary = _summarise(traffic)
    if arguments.json:
        print_json(summary)
    else:
        _show(summary)
    return 0


def _summarise(traffic: Traffic) -> Json:
    replies = {(one.source, one.area, one.start, one.count): one for one in traffic.series}
    ends = [time for one in traffic.series for time in (one.times[0], one.times[-1])]
    return {
        "protocol": traffic.protocol,
        "confidence": traffic.confidence,
        "other_protocols": traffic.other_protocols,
        "servers": traffic.servers,
        "masters": traffic.masters,
        "units": sorted({source.unit for source in traffic.sources}),
        "exchanges": traffic.exchanges,
        "seconds": round(max(ends) - min(ends), 3) if ends and traffic.has_times else None,
        "reads": [
            _read(read, replies.get((read.source, read.area, read.start, read.count)), traffic.has_times)
            for read in traffic.reads
        ],
        "writes": [
            _place(write) | {"times_seen": write.times_seen, "last_hex": write.data.hex()}
            for write in traffic.writes
        ],
        "identities": [_device(source) | facts for source, facts in traffic.identities.items()],
        "warnings": traffic.warnings,
    }


def _device(source: Source) -> Json:
    return {"server": join_host(source.host, source.port) if source.host else None, "unit": source.unit}


def _place(place: Read | Write) -> Json:
    return _device(place.source) | {"table": place.area, "address": place.start, "count": place.count}


def _read(read: Read, series: Series | None, has_times: bool) -> Json:
    facts = _place(read) | {"asked": read.asked, "answered": read.answered, "exception": read.refusal}
    facts |= dict.fromkeys(("interval", "changes", "first_values", "first_hex"))
    if series:
        first = bytes(series.data[: series.width])
        facts["changes"] = series.data.count(first) < len(series.times)
        facts["first_hex"] = first[: 2 * _BYTES_SHOWN].hex()
        if series.width == 2 * series.count:
            shown = range(0, min(series.width, _BYTES_SHOWN), 2)
            facts["first_values"] = [int.from_bytes(first[at : at + 2]) for at in shown]
        if has_times and len(series.times) > 1:
            steps = map(float.__sub__, series.times[1:1000], series.times)
            # A thinned series has fewer samples than there were replies.
            facts["interval"] = round(median(steps) / max(round(read.answered / len(series.times)), 1), 3)
    return facts


def _show(summary: Json) -> None:
    lasting = f" in {summary['seconds']:,.1f} s" if summary["seconds"] else ""
    facts = {
        "Protocol": f"{summary['protocol']} (confidence {summary['confidence']:.2f})",
        "Also": _listed(summary["other_protocols"]),
        "Servers": _listed(summary["servers"]),
        "Masters": _listed(summary["masters"]),
        "Units": _listed(summary["units"]),
        "Exchanges": f"{summary['exchanges']:,}{lasting}" if summary["units"] else "",
    }
    sys.stdout.writelines(f"{name:<10} {cell(text)}\n" for name, text in facts.items() if text)
    _table(
        ("read", "count", "asked", "answered", "every", "changes", "first reply"),
        summary["reads"],
        [
            (
                *_range(read),
                read["asked"],
                read["answered"],
                None if read["interval"] is None else f"{read['interval']:g} s",
                {True: "yes", False: "no"}[read["changes"]] if read["answered"] > 1 else None,
                _outcome(read),
            )
            for read in summary["reads"]
        ],
    )
    _table(
        ("write", "count", "times", "last data"),
        summary["writes"],
        [(*_range(one), one["times_seen"], _words(one["last_hex"])) for one in summary["writes"]],
    )
    _table(
        ("says it is",),
        summary["identities"],
        [(", ".join(list(one.values())[2:]),) for one in summary["identities"]],
    )
    sys.stdout.flush()
    sys.stderr.writelines(f"warning: {cell(warning)}\n" for warning in summary["warnings"])


def _table(headers: Sequence[str], devices: list[Json], rows: Sequence[Sequence[object]]) -> None:
    """Each row gets its device in front; the server only if there are several."""
    if not rows:
        return
    keys = ("server", "unit") if len({one["server"] for one in devices}) > 1 else ("unit",)
    print()
    shown = zip(devices, rows[:_MOST_ROWS], strict=False)
    print_table((*keys, *headers), ((*(device[key] for key in keys), *row) for device, row in shown))
    if len(rows) > _MOST_ROWS:
        print(f"... and {len(rows) - _MOST_ROWS:,} more; --json lists them all")


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(map(str, items[:_MOST_LISTED])) + more


def _range(place: Json) -> tuple[str, int]:
    return f"{place['table']}:{place['address']}", place["count"]


def _outcome(read: Json) -> str | None:
    refusal = "" if read["exception"] is None else f"exception {read['exception']:02X}"
    return "; ".join(filter(None, (_words(read["first_hex"] or ""), refusal))) or None


def _words(digits: str) -> str:
    data = bytes.fromhex(digits)
    return data[:_BYTES_SHOWN].hex(" ", -2).upper() + " ..." * (len(data) > _BYTES_SHOWN)
