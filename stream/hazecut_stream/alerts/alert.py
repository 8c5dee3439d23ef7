"""Alerts that rules raise and messages that recipients get. The field names are stored."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import force_setattr, replace

from hazecut_core.i18n import (
    SOURCE_LANGUAGE,
    TARGET_LANGUAGES,
    Language,
    Text,
    join_texts,
    render_value,
)
from hazecut_core.model.time import HOUR, format_iso
from hazecut_core.model.wire import build_site_topic

MAX_ALERT_AGE_SECONDS = 3 * HOUR  # An older event is no longer reported.


def format_alert_id(site: str, kind: str, key: int) -> str:
    return f"{site}-{kind}-{datetime.fromtimestamp(key, UTC):%Y%m%dT%H%MZ}"


class Alert(msgspec.Struct, frozen=True):
    """`headline` and `lines` may be given as `Text`. They are stored in each language."""

    site: str
    kind: str  # A key of the `KINDS` of the rule that raised it.
    time: int  # The start of the condition.
    raised_at: int
    key: int  # The time in the id. Raising the same alert again must give the same key.
    headline: str
    lines: list[str]
    facts: dict[str, Any]  # The content of `lines`, as fields of the MQTT payload.
    translations: dict[str, list[str]] = {}  # By language: the headline, then the lines.
    language: Language = SOURCE_LANGUAGE  # Of the MQTT payload.

    def __post_init__(self) -> None:
        if isinstance(self.headline, Text):
            texts = [self.headline, *self.lines]
            translations = {
                code: [render_value(t, code) for t in texts] for code in TARGET_LANGUAGES
            }
            facts = {
                name: render_value(value, SOURCE_LANGUAGE) for name, value in self.facts.items()
            }
            force_setattr(self, "translations", translations)
            force_setattr(self, "headline", str(self.headline))
            force_setattr(self, "lines", list(map(str, self.lines)))
            force_setattr(self, "facts", facts)

    def get_texts(self) -> list[Text]:
        """Return the headline, then the lines. Release 0.1.0 stored them in English only."""
        english = [self.headline, *self.lines]

        def get_text(index: int) -> Text:
            return Text(lambda language: self.translations.get(language, english)[index])

        return list(map(get_text, range(len(english))))

    def extend(self, lines: Sequence[str], facts: dict[str, Any]) -> "Alert":
        headline, *own_lines = self.get_texts()
        return replace(
            self, headline=headline, lines=[*own_lines, *lines], facts=self.facts | facts
        )

    def get_title_text(self) -> Text:
        return join_texts(": ", [self.site, self.get_texts()[0]])

    @property
    def id(self) -> str:
        return format_alert_id(self.site, self.kind, self.key)

    @property
    def title(self) -> str:
        return f"{self.site}: {self.headline}"

    @property
    def topic(self) -> str:
        return build_site_topic(self.site, "boundaries" if self.kind == "boundary" else "alerts")

    def encode_payload(self) -> str:
        """Encode the MQTT payload. A boundary's `facts` override `kind`: rise, fall or shift."""
        header = {
            "id": self.id,
            "site": self.site,
            "kind": self.kind,
            "time": format_iso(self.time),
        }
        title, message = self.get_title_text(), join_texts("\n", self.get_texts()[1:])
        text = {"title": title.render(self.language), "message": message.render(self.language)}
        fields = header | {"raised_at": format_iso(self.raised_at)} | self.facts | text
        return msgspec.json.encode(fields).decode()


class Message(msgspec.Struct, frozen=True):
    recipient: str
    id: str
    site: str
    kind: str  # An alert's kind, or "digest", "missed" or "test".
    written_at: int
    title: str
    body: str


class RuleResult(NamedTuple):
    alerts: Sequence[Alert] = ()  # For the log and MQTT.
    messages: Sequence[Message] = ()  # For recipients.
