"""Polling: scan hosts, their channel actors, and the core's manager of them."""
