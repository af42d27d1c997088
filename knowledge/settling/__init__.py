"""Settles what a document leaves open by what the device really answers, in a capture or to test reads."""
