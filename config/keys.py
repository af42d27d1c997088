"""Keys as people type them."""

import re

NO_BREAK_SPACE_HINT = "there is a no-break space here, as pasted from a web page; type a plain one"


def fold(key: str) -> str:
    """Makes `baudRate`, `baud_rate` and `Baud-Rate` one key."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def bare_key(key: str) -> str:
    """For messages: `password:secret`, with no space, is all key."""
    return re.split("[:=]", key)[0]
