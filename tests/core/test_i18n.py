"""Every message id has a translation with the same placeholders."""

import re
from pathlib import Path
from string import Formatter

import pytest
from babel.messages.extract import extract_from_file

import hazecut_core
import hazecut_stream
from hazecut_core.analysis.forecast.records import STATUS_NOTES
from hazecut_core.analysis.quality.flags import Flag
from hazecut_core.i18n import TARGET_LANGUAGES, _, join_texts, load_translations, translate
from hazecut_core.model.regions import describe_bearing, describe_cell_region


def extract_message_ids():
    ids = {*STATUS_NOTES.values(), *(flag.label for flag in Flag)} - {""}
    ids |= {f"in the {describe_cell_region(*divmod(cell, 3), 3)}" for cell in range(9)}
    ids |= {describe_bearing(degrees) for degrees in range(360)}
    for package in (hazecut_core, hazecut_stream):
        for path in Path(package.__file__).parent.rglob("*.py"):
            if "hazecut_core.i18n import" in path.read_text("utf-8"):
                for _line, message, *_rest in extract_from_file("python", path):
                    ids.update([message] if isinstance(message, str) else message)
    return ids


def get_placeholders(template):
    fields = (field for _text, field, *_rest in Formatter().parse(template) if field)
    return {re.match(r"\w+", field)[0] for field in fields}


@pytest.mark.parametrize("language", TARGET_LANGUAGES)
def test_catalog_is_complete(language):
    ids, translations = extract_message_ids(), load_translations(language)
    assert {"Hazardous", "the air has cleared"} <= ids
    assert ids - translations.keys() == set()
    for message_id, translation in translations.items():
        assert get_placeholders(translation) == get_placeholders(message_id), message_id


def test_only_text_arguments_are_translated():
    text = _("Seen by {names}.", names=join_texts(_(", "), ["Good", "{x}", _("Good")]))
    assert text == "Seen by Good, {x}, Good."
    assert translate(text, "zh-TW") == "測得的感測器：Good、{x}、良好。"  # noqa: RUF001
