"""Tables in the layouts of many kinds of manual. They are constructed, and their readings model-labelled."""

import random
from pathlib import Path

import pytest

from fieldhand.config.errors import Invalid
from tests.support.register_tables import read, spelled

CASES = {
    title: rest.split("\n=>\n")
    for case in f"\n{Path(__file__).with_name('layouts.txt').read_text('utf-8')}".split("\n== ")[1:]
    for title, rest in [case.split("\n", 1)]
}


@pytest.mark.parametrize("title", CASES)
def test_a_layout_is_read(title):
    table, expected = CASES[title]
    assert spelled(read(table)) == expected.splitlines()


@pytest.mark.parametrize("change", [str.upper, str.lower])
@pytest.mark.parametrize("title", CASES)
def test_letter_case_changes_no_reading(title, change):
    def readings(text):
        return [(p.address, p.datatype, p.scale, p.offset) for p in read(text).points]

    assert readings(change(CASES[title][0])) == readings(CASES[title][0])


def test_scrambled_cells_give_valid_points_under_every_answer():
    rng = random.Random(1)
    cells = [cell for table, _ in CASES.values() for line in table.splitlines() for cell in line.split("|")]
    cells += [
        "0",
        "1/0",
        "65535",
        "99999",
        "1e99",
        "0x",
        "bit 70",
        "0-99999",
        "string[999]",
        "bcd",
        "\x1b[2J",
        "²",
    ]
    proposed = 0
    for table, _ in [*CASES.values()] * 12:
        lines = [
            [rng.choice(cells) if rng.random() < 0.12 else c for c in line.split("|")]
            for line in table.splitlines()
        ]
        text = "\n".join(map("|".join, lines))
        try:
            questions = read(text).questions
        except Invalid as error:
            assert "no register table" in str(error), text
        else:
            proposed += len(read(text, {q.id: rng.choice(q.answers).id for q in questions}).points)
    assert proposed > 500
