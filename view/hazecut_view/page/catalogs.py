"""Collect the page's translations from its gettext catalogs and the core's."""

from pathlib import Path

from hazecut_core.i18n import (
    TARGET_LANGUAGES,
    Language,
    get_catalog_path,
    load_translations,
    read_catalog,
)

LOCALES_DIRECTORY = Path(__file__).with_name("locales")


def load_catalogs() -> dict[Language, dict[str, str]]:
    """Map each target language to its messages.

    The core's messages without placeholders are included, since documents carry their ids as
    categories, advice and regions.
    """
    catalogs = {}
    for language in TARGET_LANGUAGES:
        core_messages = load_translations(language)
        messages = {key: text for key, text in core_messages.items() if "{" not in key}
        pattern = get_catalog_path(Path(), "*", language)
        for path in sorted(LOCALES_DIRECTORY.glob(pattern.as_posix())):
            messages |= read_catalog(path)
        catalogs[language] = messages
    return catalogs
