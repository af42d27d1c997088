"""Vendor documents and tag exports become proposals."""
