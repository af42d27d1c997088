"""`fieldhand watch`."""

import argparse
import time
from datetime import datetime
from typing import Any

from fieldhand.config.errors import Invalid
from fieldhand.ui_api.cli.output import cell, print_json
from fieldhand.ui_api.cli.read import shown_value
from fieldhand.ui_api.cli.remote import add_daemon_arguments, connect, exit_code, seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", metavar="DEVICE", help="an id, name or alias")
    parser.add_argument("points", nargs="*", metavar="POINT", help="ids, addresses or names (default: all)")
    parser.add_argument(
        "--every", type=seconds, default="200ms", metavar="TIME", help="how often to look (default: 200ms)"
    )
    parser.add_argument("--count", type=int, metavar="N", help="stop after this many lines")
    add_daemon_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.count is not None and arguments.count < 1:
        raise Invalid("--count: give 1 or more, or leave it out to watch until Ctrl-C")
    pause, client = max(arguments.every, 0.01), connect(arguments)
    # Only the shadow, so that watching adds nothing to the bus.
    request = {"device_id": arguments.device, "point_ids": arguments.points or None, "shadow_only": True}
    shown: dict[str, object] = {}
    lines = 0
    while not (code := exit_code(response := client.invoke("read_points", request))):
        for point in response["result"]["values"]["values"]:
            if shown.get(point["point_id"]) != (state := (point["value"], point["quality"])):
                shown[point["point_id"]] = state
                _print(point, as_json=arguments.json)
                if (lines := lines + 1) == arguments.count:
                    return 0
        time.sleep(pause)
    return code


def _print(point: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        print_json(point, one_line=True)
        return
    good = point["quality"] == "Good"
    when = datetime.fromtimestamp(point["timestamp"] / 1000) if good else datetime.now()
    what = shown_value(point) if good else f"{point['quality']} ({cell(point['reason'])})"
    print(f"{when.time().isoformat('milliseconds')}  {cell(point['point_id']):<20} {what}", flush=True)
