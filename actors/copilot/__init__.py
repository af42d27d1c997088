"""The copilot in the daemon: its tasks, the AI host that runs them, and applying what they propose."""
