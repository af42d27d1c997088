"""The layer that presents capabilities to MCP clients."""
