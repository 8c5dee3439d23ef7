"""Assemble the page into one HTML file. A report is the live page with its documents embedded."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from pathlib import Path
from string import punctuation
from urllib.parse import quote, urlsplit

import msgspec

from hazecut_core.analysis.air_quality.records import UNCONFIRMED_FLAG
from hazecut_core.analysis.quality.flags import VALID_LABELS
from hazecut_core.config.settings import Settings
from hazecut_view.page.catalogs import load_catalogs
from hazecut_view.palette import PM25_RAMP

_ASSET_DIRECTORY = Path(__file__).parent
# Percent-encoding compresses to half the size of base64. "<" could close the script element.
_UNESCAPED_CHARACTERS = re.sub("[%#<]", "", punctuation) + " "
_URI_COMPONENT_CHARACTERS = "!'()*"  # Unescaped by encodeURIComponent: a preload's URL must match.
# Whole-line comments and indentation. Line breaks stay, so stack traces keep their line numbers.
_COMMENT_OR_INDENT = re.compile(rb"(?m)^ *(?://.*|/\*\*.*\*/)$|^ +")
_STATIC_IMPORT = re.compile(r'(?:from|import) "hazecut/([^"]+)"')
_PRELOAD_LINK = '<link rel="preload" as="fetch" crossorigin href="{}" />'


def render_live_page(settings: Settings, is_simulated: bool, preloaded_site: str | None) -> bytes:
    """Render the hub's page. It lists the sites, so its first request can be for their air.

    The browser fetches the first screen's data of `preloaded_site` while the page downloads.
    """
    sites = [
        {"name": site.name, "timezone": site.timezone, "language": site.language}
        for site in settings.sites
    ]
    hub = {"sites": sites, "simulated": is_simulated}
    preloads = []
    if preloaded_site is not None:
        segment = quote(preloaded_site, _URI_COMPONENT_CHARACTERS)
        preloads = [f"api/v1/sites/{segment}/{resource}" for resource in ("now", "forecast")]
    return b"".join(render_page([("hub", hub)], settings.hub.tile_url, preloads, is_live=True))


def render_page(
    documents: Iterable[tuple[str, object]] = (),
    tile_url: str | None = None,
    preload_urls: Iterable[str] = (),
    *,
    is_live: bool = False,
) -> Iterator[bytes]:
    """Yield the HTML in chunks, embedding `documents`, which are (element id, JSON value).

    The page's content security policy allows images from the origin of `tile_url` only.
    """
    head, tail = (_ASSET_DIRECTORY / "index.html").read_bytes().split(b"$documents")
    style = b"".join(path.read_bytes() for path in sorted(_ASSET_DIRECTORY.glob("*.css")))
    tile_origin = "{0.scheme}://{0.netloc}".format(urlsplit(tile_url)) if tile_url else ""
    head = head.replace(b"$tile_origin", escape(tile_origin).encode())
    links = "".join(_PRELOAD_LINK.format(escape(url)) for url in preload_urls)
    head = head.replace(b"$preloads", links.encode())
    yield head.replace(b"$style", style).replace(b"$modules", _build_import_map(is_live))
    for name, document in documents:
        # With "<" escaped, no user-supplied name can close the script element.
        text = msgspec.json.encode(document).replace(b"<", rb"\u003c")
        yield b'<script type="application/json" id="%s">%s</script>\n' % (name.encode(), text)
    yield tail


@cache
def load_modules() -> dict[str, bytes]:
    """Return the source of each JavaScript module, by file name."""
    sources = {path.name: path.read_bytes() for path in sorted(_ASSET_DIRECTORY.glob("*.js"))}
    sources["palette.js"] = _export_constant("PM25_RAMP", PM25_RAMP)
    sources["constants.js"] = _export_constant(
        "VALID_FLAGS", sorted({*VALID_LABELS, UNCONFIRMED_FLAG})
    )
    sources["catalogs.js"] = _export_constant("CATALOGS", load_catalogs())
    return sources


def _find_initial_modules() -> set[str]:
    """Return the modules that the page imports before the user opens another tab."""
    found, pending = set(), ["main.js", "shell.js"]
    while pending:
        if (file_name := pending.pop()) not in found:
            found.add(file_name)
            pending += _STATIC_IMPORT.findall(load_modules()[file_name].decode())
    return found


@cache
def _build_import_map(is_live: bool) -> bytes:
    """Map modules to data URLs, so that imports need no bundler, and a report needs no server."""
    embedded_modules = _find_initial_modules() if is_live else load_modules().keys()
    urls = {}
    for file_name, source in load_modules().items():
        name = f"hazecut/{file_name}"
        if file_name not in embedded_modules:
            urls[name] = f"./modules/{file_name}"
            continue
        code = _COMMENT_OR_INDENT.sub(b"", source)
        encoded = quote(code + f"//# sourceURL={name}".encode(), _UNESCAPED_CHARACTERS)
        urls[name] = f"data:text/javascript;charset=utf-8,{encoded}"
    return msgspec.json.encode({"imports": urls})


def _export_constant(name: str, value: object) -> bytes:
    return b"export const %s = %s;\n" % (name.encode(), msgspec.json.encode(value))
