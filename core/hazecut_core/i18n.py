"""Translate text with gettext catalogs. The .po files are read directly, so nothing is compiled.

A message id is the English text, with `str.format` placeholders.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Literal, Self, TypeVar, get_args

Language = Literal["en", "zh-TW"]
T = TypeVar("T")

LANGUAGES: tuple[Language, ...] = get_args(Language)
SOURCE_LANGUAGE: Language = "en"
TARGET_LANGUAGES = tuple(language for language in LANGUAGES if language != SOURCE_LANGUAGE)


class Text(str):
    """English text that `translate` can render in another language, with the same arguments.

    String operations return a plain `str`: combine instances with `_` or `join_texts`.
    """

    render: Callable[[Language], str]

    def __new__(cls, render: Callable[[Language], str]) -> Self:
        text = super().__new__(cls, render(SOURCE_LANGUAGE))
        text.render = render
        return text


def get_catalog_path(locales_directory: Path, domain: str, language: Language) -> Path:
    return locales_directory / language.replace("-", "_") / "LC_MESSAGES" / f"{domain}.po"


@cache
def read_catalog(path: Path) -> dict[str, str]:
    """Map each translated message id in the .po file at `path` to its translation. Both ids of a
    plural entry are keys."""
    from babel.messages.pofile import read_po

    with path.open("rb") as file:
        catalog = read_po(file, abort_invalid=True)
    translations: dict[str, str] = {}
    for message in catalog:
        ids = [message.id] if isinstance(message.id, str) else message.id
        strings = [message.string] if isinstance(message.string, str) else message.string or [""]
        if ids[0] and strings[0] and not message.fuzzy:
            translations |= {ids[-1]: strings[-1], ids[0]: strings[0]}
    return translations


@cache
def load_translations(language: Language) -> dict[str, str]:
    """Return the catalog of alerts, categories and indices for `language`."""
    if language == SOURCE_LANGUAGE:
        return {}
    return read_catalog(get_catalog_path(Path(__file__).with_name("locales"), "hazecut", language))


def translate(text: str, language: Language) -> str:
    """Render a `Text`, or look up a message id. Other text is returned unchanged."""
    if isinstance(text, Text):
        return text.render(language)
    return load_translations(language).get(text, text)


def _(message_id: str, /, **arguments: object) -> Text:
    """Format `message_id`. Only `Text` arguments are translated, so users' names never are."""

    def render(language: Language) -> str:
        values = {name: render_value(value, language) for name, value in arguments.items()}
        template = translate(message_id, language)
        return template.format_map(values) if values else template

    return Text(render)


def N_(message_id: str) -> str:
    """Mark `message_id` for extraction. It is translated where it is displayed."""
    return message_id


def ngettext(singular: str, plural: str, count: int, /, **arguments: object) -> Text:
    """Format the message id that fits `count`, which is also the placeholder `{count}`."""
    return _(singular if count == 1 else plural, count=count, **arguments)


def join_texts(separator: str, texts: Iterable[str]) -> Text:
    parts = list(texts)
    return Text(
        lambda language: render_value(separator, language).join(
            render_value(part, language) for part in parts
        )
    )


def render_value(value: T, language: Language) -> T | str:
    """Render `value` if it is a `Text`, and otherwise return it unchanged."""
    return value.render(language) if isinstance(value, Text) else value


def render_translations(text: str) -> dict[str, str]:
    """Render `text` in each of `TARGET_LANGUAGES`, for storage."""
    return {language: translate(text, language) for language in TARGET_LANGUAGES}
