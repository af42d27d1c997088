"""Decodes someone else's Modbus traffic: bytes and times in, paired exchanges out. No socket, no clock."""
