"""Confirmed register maps, kept without site details, and the recognition of a device by its traffic."""

from fieldhand.knowledge.base.precedents import precedents_for

__all__ = ["precedents_for"]
