"""Reads Modbus register tables out of a document's rows, whatever container they came in."""

from fieldhand.knowledge.documents.registers.interpreter import read_registers

__all__ = ["read_registers"]
