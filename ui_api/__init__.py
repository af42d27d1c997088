"""Where people come in, and the assembly of the daemon."""
