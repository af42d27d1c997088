"""Shows what was read off a photo, and saves it for correction."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from fieldhand.knowledge.observations import Observation, is_photo, observations_csv
from fieldhand.ui_api.cli.output import cell, print_table


def offer_for_correction(observations: list[Observation], arguments: argparse.Namespace) -> None:
    file = arguments.save_observations
    with redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        if arguments.observations and is_photo(arguments.observations):
            _show(observations)
            file = file or (arguments.output and arguments.output.with_suffix(".observations.csv"))
            if not file:
                print("To correct them, save them with --save-observations FILE.\n")
        if file:
            print(cell(_save(observations_csv(observations), file)) + "\n")


def _show(observations: list[Observation]) -> None:
    taken = observations[0].time_text
    print(f"Read off the photo, {f'taken at {taken}' if taken else 'which does not say when it was taken'}:")
    print_table(("label", "value", "unit"), ((it.label, it.text, it.unit) for it in observations))


def _save(table: bytes, file: Path) -> str:
    try:
        with file.open("xb") as stream:
            stream.write(table)
    except FileExistsError:
        return (
            f"{file} exists and may hold corrections, so it is kept; pass it as --observations, or remove it."
        )
    return f"The readings are in {file}. Correct them there, and pass it as --observations."
