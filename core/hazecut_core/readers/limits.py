"""Input size limits of the reader and of `analyze`. Exceeding one raises an error."""

MAX_READINGS = 200_000_000
MAX_SENSORS = 20_000
MAX_COLUMNS = 20_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MIN_YEAR, MAX_YEAR = 1971, 2099  # A clock that was never set reads 1970.
MAX_ANALYSIS_YEARS = 30
MAX_FRAME_CELLS = 200_000_000  # Hour count times cell count.
