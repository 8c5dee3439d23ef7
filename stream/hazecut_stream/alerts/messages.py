"""Render a message in its recipient's language, with a link to the page."""

from collections.abc import Sequence
from urllib.parse import quote, urlencode

from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.i18n import SOURCE_LANGUAGE, Language, _, join_texts, render_value
from hazecut_core.model.time import truncate_to_hour


def get_language(site: Site, recipient: Recipient) -> Language:
    return recipient.language or site.language


def render_message(
    site: Site,
    recipient: Recipient,
    headline: str,
    lines: Sequence[str],
    public_url: str | None = None,
    link_time: int = 0,
) -> tuple[str, str]:
    """Return the title and the body. With `public_url`, it links to the hour of `link_time`."""
    language, footer = get_language(site, recipient), []
    if public_url:
        query = {"site": site.name} | ({} if language == site.language else {"lang": language})
        address = f"{public_url.rstrip('/')}/?{urlencode(query, quote_via=quote)}"
        url = f"{address}#watch/{truncate_to_hour(link_time)}"
        footer.append(_("Map: {url}", url=url))
    if language != SOURCE_LANGUAGE:
        footer.append(_("This translation was written by a language model."))
    body = join_texts("\n", [*lines, "", *footer] if footer else lines)
    return f"{site.name}: {render_value(headline, language)}", body.render(language)
