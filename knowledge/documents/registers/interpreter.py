"""The steps from a document's content to its proposal."""

from pathlib import PurePath

from fieldhand.config.errors import Invalid
from fieldhand.knowledge.documents.content import Content
from fieldhand.knowledge.documents.registers.assembling import MOST_POINTS, assemble
from fieldhand.knowledge.documents.registers.listings import Survey
from fieldhand.knowledge.documents.registers.locating import locate
from fieldhand.knowledge.documents.registers.numbering import FROM_0, FROM_1, has_references, numberings
from fieldhand.knowledge.documents.registers.proposing import Proposer, Reading, slug
from fieldhand.knowledge.documents.registers.prose import Prose
from fieldhand.knowledge.documents.registers.word_order import word_order
from fieldhand.knowledge.proposal import DriverParameters, Proposal, ProtocolModel


def read_registers(content: Content, name: str) -> Proposal:
    """Raises `Invalid` if the document has no register table."""
    survey = Survey(content, PurePath(name).stem)
    prose = Prose(survey.prose)
    readings = _readings(survey, prose, name)
    if not readings:
        cause = "no table in it has a column of addresses and a column of names"
        if not any(block.is_table for block in content.blocks):
            cause = "it has no table"
        raise Invalid("; ".join([f"{name}: no register table was found: {cause}", *content.warnings[:3]]))
    channel = slug(PurePath(name).stem) or "device"
    order = word_order([(entry, each.numberings[0]) for each in readings for entry in each.entries], prose)
    proposer = Proposer(channel, prose, order)
    for reading in readings:
        proposer.add(reading)
    protocol, port = ("modbus-rtu", 0) if prose.is_serial else ("modbus-tcp", 502)
    sheets = {block.sheet: index for index, block in enumerate(content.blocks)}
    return Proposal(
        ProtocolModel(protocol, 0.9),
        [DriverParameters(channel, protocol, {"ip": "", "port": port, "slave_id": 1})],
        proposer.points,
        warnings=list(content.warnings),
        questions=proposer.questions.asked(),
        skipped_rows=sorted(
            survey.skipped, key=lambda s: (sheets[s.source.sheet], s.source.page or 0, s.source.row)
        ),
    )


def _readings(survey: Survey, prose: Prose, name: str) -> list[Reading]:
    tables, total = [], 0
    for listing in survey.listings:
        places = locate(listing)
        if entries := assemble(listing, places.places, survey.skipped, has_floats=prose.has_floats):
            tables.append((entries, places))
        if (total := total + len(entries)) > MOST_POINTS:
            raise Invalid(f"{name}: it has over {MOST_POINTS:,} points; split it")
    refers = any(has_references(entries) for entries, _ in tables)
    readings = [
        Reading(entries, *numberings(entries, places, prose, beside_references=refers))
        for entries, places in tables
    ]
    # A document counts one way: what one of its tables settles holds for the others.
    settled = {each.numberings[0] for each in readings if len(each.numberings) == 1}
    for reading in readings:
        shared = [way for way in reading.numberings if way in settled]
        if (
            len(reading.numberings) > 1
            and len(shared) == 1
            and (shared[0] is reading.numberings[0] or reading.numberings == [FROM_0, FROM_1])
        ):
            reading.numberings, reading.why = shared, "another table shows it"
        numbering = reading.numberings[0]
        reading.why = reading.why and f"{numbering.text}: {reading.why}"
        outside = [entry for entry in reading.entries if not numbering.fits(entry)]
        survey.skipped += (entry.line.skipped("its address is outside Modbus's range") for entry in outside)
        reading.entries = list(filter(numbering.fits, reading.entries))
    return [reading for reading in readings if reading.entries]
