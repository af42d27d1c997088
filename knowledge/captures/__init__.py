"""Reads recorded traffic: packet captures, serial logs and raw dumps. Nothing here opens a connection."""

from fieldhand.knowledge.captures.reading import PROTOCOLS, SURE_ENOUGH, read_capture, survey_capture

__all__ = ["PROTOCOLS", "SURE_ENOUGH", "read_capture", "survey_capture"]
