"""The page's message catalogs."""

import re

import pytest
from babel.messages.extract import extract_from_dir

from hazecut_core.analysis.air_quality.categories import CATEGORY_LABELS
from hazecut_core.analysis.forecast.records import STATUS_NOTES
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.i18n import TARGET_LANGUAGES
from hazecut_core.model.regions import describe_cell_region
from hazecut_core.storage.queries.node_health import PROBLEM_STATES
from hazecut_view.page.catalogs import LOCALES_DIRECTORY, load_catalogs


def list_message_ids():
    """List the literals of the page's modules, and the ids that its documents carry."""
    entries = extract_from_dir(
        LOCALES_DIRECTORY.parent,
        [("*.js", "javascript")],
        {"*.js": {"template_string": "true", "parse_template_string": "true"}},
        keywords={"translate": None, "translatePlural": (1, 2)},
    )
    literals = {entry[2] if isinstance(entry[2], str) else entry[2][0] for entry in entries}
    assert len(literals) > 100
    regions = {describe_cell_region(row, column, 3) for row in range(3) for column in range(3)}
    labels = {*CATEGORY_LABELS.values(), *STATUS_NOTES.values(), *PROBLEM_STATES}
    return (literals | regions | labels | {flag.label for flag in Flag}) - {""}


@pytest.mark.parametrize("language", TARGET_LANGUAGES)
def test_every_message_is_translated_with_its_placeholders(language):
    catalog, message_ids = load_catalogs()[language], list_message_ids()
    assert sorted(message_ids - catalog.keys()) == []
    for message_id in message_ids:
        expected = set(re.findall(r"\{\w+\}", message_id))
        assert set(re.findall(r"\{\w+\}", catalog[message_id])) == expected, message_id
