"""Typed actors, bounded mailboxes, supervision, child processes and threads."""
