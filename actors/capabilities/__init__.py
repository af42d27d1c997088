"""The one door: every operation is declared in the registry and run by the dispatcher."""
