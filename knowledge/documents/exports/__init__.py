"""Structured exports: files that an engineering tool wrote in a format of its own."""

from fieldhand.knowledge.documents.exports.observation_sheet import observations_csv
from fieldhand.knowledge.documents.exports.recognition import read_export

__all__ = ["observations_csv", "read_export"]
