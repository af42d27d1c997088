"""One folder a protocol. Nothing here knows an actor."""
