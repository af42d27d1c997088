"""The databases, which the core process alone opens."""
