"""What is said of a file that cannot be opened, whatever its kind."""

from fieldhand.config.errors import Invalid

ENCRYPTED = "this file is encrypted; open it with its password and save a copy without one"


def damaged(cause: Exception) -> Invalid:
    return Invalid(f"this file is damaged ({str(cause)[:120]}); get it again, or open it and save a copy")
