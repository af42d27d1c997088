"""A proposal as one HTML page that needs no network and runs no script."""

from fieldhand.knowledge.page.document import render_page

__all__ = ["render_page"]
