"""Listen-only channels: live values from the traffic of another master. Nothing here can send."""
