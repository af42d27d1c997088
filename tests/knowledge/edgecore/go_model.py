"""What the Go gateway's usual Modbus decoder publishes and writes. It shares no code with the importer."""

import math
import re
import struct

TABLES = {
    **dict.fromkeys(("Input Registers", "input", "INPUT", "input_register", "3x", "4", 3), "input"),
    **dict.fromkeys(("Coils (outputs)", "coil", "Coil", "1", 1), "coil"),
    **dict.fromkeys(("Discrete Inputs", "discrete", "discrete_input", "2", 2), "discrete"),
    **dict.fromkeys(("Custom", "0", 4), "custom"),
}
CODES = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
LEVELS = (("|",), ("^",), ("&",), ("<<", ">>"), ("+", "-"), ("*", "/"))


class NoValue(Exception):
    pass


def evaluate(formula, v):
    tokens = re.findall(r"\d+|<<|>>|\S", formula)

    def operand():
        token = tokens.pop(0)
        if token == "(":
            inner = level(0)
            tokens.pop(0)
            return inner
        return -operand() if token == "-" else v if token == "v" else int(token)

    def level(depth):
        if depth == len(LEVELS):
            return operand()
        left = level(depth + 1)
        while tokens and tokens[0] in LEVELS[depth]:
            left = _operate(left, tokens.pop(0), level(depth + 1))
        return left

    if re.search(r"[.x]", formula):
        raise NoValue
    return level(0)


def _operate(a, sign, b):
    if (sign == "/" and b == 0) or (sign in ("<<", ">>") and not 0 <= b < 63):
        raise NoValue
    if sign == "/":
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    names = {
        "|": "or",
        "^": "xor",
        "&": "and",
        "<<": "lshift",
        ">>": "rshift",
        "+": "add",
        "-": "sub",
        "*": "mul",
    }
    if abs(result := getattr(a, f"__{names[sign]}__")(b)) >= 2**63:
        raise NoValue
    return result


def location(point, base):
    """The table that is read, the offset, and the table that is written."""
    declared, digits = TABLES.get(point["register_type"], "holding"), point["address"].split("-")[0].strip()
    n = int(digits) if digits.isdigit() else None
    if n is None or n - base > 65535:
        table, offset = "holding", 0
    elif 40001 <= n <= 50000:
        table, offset = "holding", n - 40001
    elif 30001 <= n <= 40000:
        table, offset = "input", n - 30001
    elif 10001 <= n <= 20000:
        table, offset = "discrete", n - 10001
    elif 1001 <= n <= 10000:
        table, offset = "coil", n - 1
    else:
        table, offset = "holding", max(n - base, 0)
    return table if declared == "holding" else declared, offset, declared


def _in_order(data, order):
    known = len(data) == 4 and order in ("CDAB", "BADC", "DCBA")
    return bytes(data["ABCD".index(letter)] for letter in order) if known else data


def read(point, base, order, cell):
    table, offset, _ = location(point, base)
    if table in ("coil", "discrete"):
        return bool(cell(table, offset))
    parse_type, kind = point.get("parse_type", "").lower(), point["datatype"]
    count = {"int32": 2, "uint32": 2, "float32": 2, "int64": 4, "uint64": 4, "float64": 4}.get(kind, 1)
    if re.fullmatch(r"(u?int|float)(16|32|64)|bcd(16|32)", parse_type):
        count = int(parse_type[-2:]) // 16
    code = CODES.get(parse_type if parse_type in (*CODES, "float64") else kind, ">H")
    if table == "custom" or offset + count > 65536 or struct.calcsize(code) > 2 * count:
        raise NoValue
    data = b"".join(cell(table, offset + n).to_bytes(2) for n in range(count))
    [raw] = struct.unpack_from(code, data if struct.calcsize(code) == 2 else _in_order(data, order))
    if not math.isfinite(raw):
        raise NoValue
    if formula := point.get("read_formula"):
        return evaluate(formula, int(raw))
    return raw * (point["scale"] or 1) + point["offset"]


def may_write(point):
    return "W" in point["readwrite"] or not point["readwrite"]


def written(point, base, order, value):
    """The cells that a write changes. It rounds to the nearest step, where the Go gateway cuts off."""
    _, offset, table = location(point, base)
    if table == "coil":
        return {(table, offset): int(value)}
    kind = point.get("parse_type", "").lower().removesuffix("_swap").replace("bcd", "uint")
    code = CODES.get(kind) or CODES[point["datatype"].lower().replace("word", "uint16")]
    if formula := point.get("write_formula"):
        raw = evaluate(formula, int(value))
    else:
        raw = (value - point["offset"]) / (point["scale"] or 1)
    data = _in_order(struct.pack(code, raw if code == ">f" else round(raw)), order)
    return {(table, offset + n): word for n, (word,) in enumerate(struct.iter_unpack(">H", data))}
