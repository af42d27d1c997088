"""How large a document may be. Each limit is far above any real register list."""

from fieldhand.config.errors import Invalid

LARGEST_FILE = 64 << 20
LARGEST_TEXT = 16 << 20
LARGEST_UNPACKED = 200 << 20
MOST_CELLS = 5_000_000
MOST_ROWS = 500_000
MOST_PAGES = 2000
MOST_SCANNED_PAGES = 200
MOST_PIXELS = 120_000_000
MOST_MEMORY = 1 << 30
# Of processor time: for one page or workbook, and for a whole file.
MOST_SECONDS_A_STEP = 30.0
MOST_SECONDS = 3600


def check_table_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS or rows > MOST_ROWS:
        raise Invalid(
            f"a table has {rows:,} rows and {columns:,} columns, more than {MOST_ROWS:,} rows "
            f"or {MOST_CELLS:,} cells; keep the part that is needed"
        )


def check_scan_size(pages: int) -> None:
    if pages > MOST_SCANNED_PAGES:
        raise Invalid(f"it has more than {MOST_SCANNED_PAGES} scanned pages; keep those with the tables")
