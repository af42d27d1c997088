"""`fieldhand write`."""

import argparse

from fieldhand.ui_api.cli.output import print_json, print_table
from fieldhand.ui_api.cli.read import shown_value
from fieldhand.ui_api.cli.remote import add_daemon_arguments, connect, exit_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", metavar="DEVICE", help="an id, name or alias")
    parser.add_argument("point", metavar="POINT", help="an id, address or name")
    parser.add_argument("value", metavar="VALUE", help="in the point's unit, or one of its labels")
    add_daemon_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    request = {"device_id": arguments.device, "point_id": arguments.point, "value": arguments.value}
    response = connect(arguments).invoke("write_points", request)
    report = response["result"].get("values")
    if report and arguments.json:
        print_json(report)
    elif report and report["outcome"] != "not_written":
        read_back = shown_value(report["read_back"]) if "read_back" in report else None
        row = [arguments.point, report.get("value"), report["outcome"], read_back]
        print_table(("point", "sent", "outcome", "read back"), [row])
    return exit_code(response)
