"""A meter's register table that says neither where it counts from nor which word comes first."""

import struct

from tests.support.proposals import METER, parameters, point, proposal

TRUTH = {"address-base": "one", "byte-order": "CDAB"}


def swapped(value):
    data = struct.pack(">f", value)
    return data[2:] + data[:2]


def meter_table(rows=METER, datatype="float32", step=2):
    """Printed from 1. It assumes that these are wire addresses, and that the high word is first."""
    points = [
        point(f"p{n}", f"holding:{step * n + 1}", datatype, name=name, unit=unit, confidence=0.5)
        for n, (name, unit, _) in enumerate(rows)
    ]

    def question(name, assumed, other, changes):
        answers = [{"id": assumed, "text": assumed}, {"id": other, "text": other, "changes": changes}]
        waiting = {entry["id"]: 0.9 for entry in points}
        return {
            "id": name,
            "text": f"Which {name}?",
            "channel": "meter",
            "answers": answers,
            "waiting": waiting,
        }

    lower = {entry["id"]: {"address": f"holding:{step * n}"} for n, entry in enumerate(points)}
    questions = [
        question("address-base", "zero", "one", lower),
        question("byte-order", "ABCD", "CDAB", {entry["id"]: {"byte_order": "CDAB"} for entry in points}),
    ]
    return proposal(*points, devices=[parameters(ip="", port=0)]) | {"questions": questions}


def meter_registers(pack=swapped):
    return struct.unpack(f">{2 * len(METER)}H", b"".join(pack(value) for _, _, value in METER))
