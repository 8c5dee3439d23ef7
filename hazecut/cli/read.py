"""`hazecut read`."""

import io
import sys

from hazecut.cli import reading_options as reading


def read(
    files: reading.Files,
    sensors: reading.Sensors = None,
    alias: reading.Aliases = None,
    timezone: reading.Timezone = None,
    column: reading.Columns = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    stamps: reading.Stamps = None,
) -> None:
    """Print files as they are understood, as CSV."""
    from hazecut_core.spreadsheet import write_csv

    options = reading.build_read_options(timezone, column, date_order, decimal, encoding, stamps)
    readings = reading.read_readings(files, options, sensors, alias)
    for index, rows in enumerate(readings.build_sorted_table().iter_slices(100_000)):
        # Write through sys.stdout, so that a closed pipe raises BrokenPipeError.
        write_csv(rows, text := io.BytesIO(), header=index == 0)
        sys.stdout.buffer.write(text.getbuffer())
    sys.stdout.flush()
    reading.print_to_stderr(readings.format_report())
