"""Hearing traffic without taking part, for captures and listen-only channels alike."""
