"""Reads recorded traffic: packet captures, serial logs and raw dumps. Nothing here opens a connection."""

from fieldhand.knowledge.captures.reading import PROTOCOLS, question, read_capture, survey_capture

__all__ = ["PROTOCOLS", "question", "read_capture", "survey_capture"]
