from fieldhand.knowledge.documents.containers import read_content
from fieldhand.knowledge.documents.exports import read_export


def parsed(text, encoding="utf-8"):
    data = text if isinstance(text, bytes) else text.encode(encoding)
    return read_export(data, "plant.dat", lambda: read_content(data))


def places(proposal):
    return {point.name: (point.address, point.datatype) for point in proposal.points}


def named(proposal, name):
    return next(point for point in proposal.points if point.name == name)


def reasons(proposal):
    return {row.text: row.reason for row in proposal.skipped_rows}
