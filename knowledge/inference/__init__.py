"""From recorded traffic and a few displayed values to a proposal. `docs/reverse.md` explains the model."""

from fieldhand.knowledge.inference.precedents import NamedMapping, Precedent
from fieldhand.knowledge.inference.proposing import infer

__all__ = ["NamedMapping", "Precedent", "infer"]
