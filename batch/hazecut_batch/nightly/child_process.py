"""The scheduler's subprocess: unpickle a request from stdin, pickle log lines to stdout."""

import logging
import pickle
import sys

from hazecut_batch.nightly.runner import format_outcome, run_batch
from hazecut_core.errors import HazecutError
from hazecut_core.storage.factory import open_store


def main() -> None:
    settings, now, sites = pickle.load(sys.stdin.buffer)
    try:
        with open_store(settings) as store:
            outcomes = run_batch(settings, store, now, sites)
        lines = [
            (
                logging.WARNING if isinstance(outcome, str) else logging.INFO,
                format_outcome(site_name, outcome),
            )
            for site_name, outcome in outcomes.items()
        ]
    except HazecutError as error:
        lines = [(logging.WARNING, str(error))]
    pickle.dump(lines, sys.stdout.buffer)


if __name__ == "__main__":
    main()
