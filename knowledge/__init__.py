"""The layer for plain functions that reason about devices. Nothing here knows an actor."""
