"""What a unit says of itself."""

OBJECT_NAMES = ("vendor_name", "product_code", "revision", "vendor_url", "product_name", "model_name")


def take_objects(data: bytes, objects: dict[int, str]) -> int | None:
    """Adds one reply's objects. Returns the next to ask for, if more follow."""
    if len(data) < 5:
        return None
    _, _, more, following, _ = data[:5]
    at = 5
    while at + 2 <= len(data):
        end = at + 2 + data[at + 1]
        objects[data[at]] = printable(data[at + 2 : end])
        at = end
    return following if more else None


def printable(data: bytes) -> str:
    return "".join(c for c in data.decode(errors="ignore") if c.isprintable()).strip()
