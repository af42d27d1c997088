"""Connections to brokers: commands in, streams out."""
