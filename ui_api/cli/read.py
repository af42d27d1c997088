"""`fieldhand read`."""

import argparse
from datetime import datetime
from typing import Any

from fieldhand.ui_api.cli.output import cell, print_json, print_table
from fieldhand.ui_api.cli.remote import add_daemon_arguments, connect, exit_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", metavar="DEVICE", help="an id, name or alias")
    parser.add_argument("points", nargs="*", metavar="POINT", help="ids, addresses or names (default: all)")
    parser.add_argument("--live", action="store_true", help="ask the device, not its shadow")
    add_daemon_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    request = {"device_id": arguments.device, "point_ids": arguments.points or None, "live": arguments.live}
    response = connect(arguments).invoke("read_points", request)
    if (values := response["result"].get("values")) and arguments.json:
        print_json(values)
    elif values:
        print_table(("point", "value", "quality", "sampled", "reason"), map(_row, values["values"]))
    return exit_code(response)


def _row(point: dict[str, Any]) -> list[object]:
    time = point["timestamp"] and datetime.fromtimestamp(point["timestamp"] / 1000).isoformat(
        " ", "milliseconds"
    )
    return [point["point_id"], shown_value(point), point["quality"], time, point.get("reason", "")]


def shown_value(point: dict[str, Any]) -> str:
    unit = f" {point['unit']}" if point.get("unit") and point["value"] is not None else ""
    label = f" ({point['label']})" if point.get("label") else ""
    return cell(point["value"]) + cell(unit + label)
