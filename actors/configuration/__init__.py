"""Changing the configuration at run time: edits, revisions, point tables and backups."""
