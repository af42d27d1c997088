"""What a person read off a display, from a table as they saved it."""

from fieldhand.knowledge.observations.table import Observation, read_observations

__all__ = ["Observation", "read_observations"]
