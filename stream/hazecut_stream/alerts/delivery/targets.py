"""Split an Apprise URL into targets (addresses, chats, topics), and a message into parts."""

import hashlib
import re
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from hazecut_core.errors import HazecutError, UnavailableError
from hazecut_stream.alerts.alert import Message
from hazecut_stream.alerts.delivery.responses import (
    Responses,
    current_responses,
    install_response_hooks,
)
from hazecut_stream.alerts.rules.registry import KIND_POLICIES

TIMEOUT_SECONDS = 30.0  # To connect, and for each read. `cto` and `rto` in the URL override it.

Part = dict[str, Any]  # The keyword arguments of one call of a plugin's `send`.

# The attributes in which Apprise's plugins list their destinations.
_ADDRESS_LISTS = (
    *("targets", "topics", "channels", "channel_ids", "rooms", "users", "dm_users", "members"),
    *("groups", "devices", "phone", "events", "subreddits"),
    *("target_phones", "target_groups", "target_contacts"),
)
_SMS_LENGTH = 160  # An SMS gateway splits a longer text itself, and the phone rejoins it.
# Escaping markup does not stop a mention in a node's name from notifying a whole chat.
_MENTION = re.compile(r"(?<=<)@|@(?=everyone|here|(?:channel|all|room)\b)")
_WORD = re.compile(r"\w{3,}")


class DeliveryError(UnavailableError):
    """A part was not accepted. Neither the message nor `reason` contains a word of the URL."""

    def __init__(self, label: str, responses: Responses, detail: str) -> None:
        super().__init__(f"cannot reach {label}: {detail} ({responses.reason})")
        self.reason = responses.reason
        self.is_rejection = responses.is_rejection
        self.retry_after_seconds = responses.retry_after_seconds


class Target:
    """One destination of a recipient. `key` identifies it in the outbox, and `label` in text."""

    def __init__(self, service: Any, url: str, address: object, label: str) -> None:
        self._service, self.label = service, label
        self.key = hashlib.sha256(repr(address).encode()).hexdigest()[:16]
        self._secret_words = set(_WORD.findall(f"{url} {unquote(url)}".lower()))

    def render_parts(self, message: Message) -> list[Part]:
        """Escape `message` for the service, and split it at the service's length limit."""
        import apprise
        from apprise.conversion import convert_between

        title, body = (
            _MENTION.sub("@\N{ZERO WIDTH SPACE}", text)
            for text in (message.title, f"{message.body}\n\nId: {message.id}")
        )
        if self._service.service_name == "Discord":
            title = convert_between("text", "markdown", title)  # type: ignore[no-untyped-call]
        parts: list[Part] = []

        def collect_part(**part: Any) -> bool:
            parts.append(part)
            return True

        # Apprise has no public call that only formats, so its calls of `send` are intercepted.
        self._service.send = collect_part
        notifier = apprise.Apprise(self._service, asset=self._service.asset)
        notify_type = policy.severity if (policy := KIND_POLICIES.get(message.kind)) else "info"
        notifier.notify(body, title, notify_type=notify_type, body_format="text").close()
        if not parts:
            responses = Responses("invalid message", is_rejection=True)
            raise DeliveryError(self.label, responses, "Apprise cannot format the message")
        return parts

    def send_part(self, part: Part) -> None:
        """Raise `DeliveryError` unless the server accepts `part`."""
        responses, accepted = Responses(), threading.Event()

        def call_plugin() -> None:
            current_responses.set(responses)
            try:
                if type(self._service).send(self._service, **part):
                    accepted.set()
            except Exception as error:  # A plugin's bug must not end delivery, or show the URL.
                responses.warnings.append(f"Apprise raised {type(error).__name__}")

        # A server that trickles bytes never reaches the read timeout, so the call has a deadline.
        thread = threading.Thread(target=call_plugin, name=f"send to {self.label}", daemon=True)
        thread.start()
        thread.join(deadline_seconds := sum(self._service.request_timeout))
        if accepted.is_set():
            return
        if thread.is_alive():
            detail = f"no complete response in {deadline_seconds:g} s"
            raise DeliveryError(self.label, Responses("timeout"), detail)
        detail = next(iter(responses.warnings), "Apprise reports a failure")
        raise DeliveryError(self.label, responses, self._mask_secrets(detail))

    def _mask_secrets(self, text: str) -> str:
        return _WORD.sub(
            lambda word: "…" if word[0].lower() in self._secret_words else word[0],
            " ".join(text.split()),
        )


def open_targets(recipient_name: str, url: str) -> list[Target]:
    """Return the targets of `url`, numbered in the order in which it lists them."""
    label = f"recipient {recipient_name!r}"
    service = _create_service(label, url)
    addresses = sorted(_list_addresses(service), key=_make_position_key(url))
    if len(addresses) <= 1:
        return [Target(service, url, next(iter(addresses), None), label)]
    targets = []
    for number, (attribute, address) in enumerate(addresses, start=1):
        service = _create_service(label, url)
        for name in _find_address_lists(service):
            setattr(service, name, [address] if name == attribute else [])
        if number > 1 and hasattr(service, "bcc"):
            service.cc, service.bcc = set(), set()  # Else they get one copy for each target.
        target_label = f"{label} (target {number} of {len(addresses)})"
        targets.append(Target(service, url, (attribute, address), target_label))
    return targets


def _create_service(label: str, url: str) -> Any:
    import apprise  # Slow to import, and a hub may have no recipient.

    install_response_hooks()
    asset = apprise.AppriseAsset(
        app_id="hazecut", app_desc="hazecut", app_url="", async_mode=False, service_timeout=0
    )
    service: Any = apprise.Apprise.instantiate(url.strip(), asset=asset)
    if service is None:
        raise HazecutError(
            f"the URL of {label} is not one that Apprise can use; "
            "a webhook, for one, starts with json:// or jsons://, not http://"
        )
    options = set(re.findall(r"[?&;](\w+)=", url.lower()))
    service.retry = 0
    if "rto" not in options:
        service.socket_read_timeout = TIMEOUT_SECONDS
    if "cto" not in options:
        service.socket_connect_timeout = TIMEOUT_SECONDS
    if "overflow" not in options and service.body_maxlen > _SMS_LENGTH:
        service.overflow_mode = apprise.OverflowMode.SPLIT
    if service.service_name in ("Discord", "Telegram"):
        # A byte count is within the limit whether the service counts code points or UTF-16 units.
        service.maxlen_in_bytes = True
    if service.service_name == "Discord":
        # Discord renders Markdown in what Apprise sends as plain text.
        service.notify_format = apprise.NotifyFormat.MARKDOWN
    if hasattr(service, "smtp_host"):
        # In a shared envelope, one refused address fails the message for the others too.
        listed = {address for _, address in service.targets}
        copied = sorted((service.cc | service.bcc) - listed)
        service.targets += [(service.names.get(address, False), address) for address in copied]
        service.cc, service.bcc = set(), set()
    return service


def _find_address_lists(service: Any) -> list[str]:
    return [name for name in _ADDRESS_LISTS if isinstance(vars(service).get(name), list)]


def _list_addresses(service: Any) -> list[tuple[str, Any]]:
    """Return each address with its list's name; none if one request serves several addresses."""
    addresses = [
        (name, address) for name in _find_address_lists(service) for address in vars(service)[name]
    ]
    if len(addresses) != len(service):  # A plugin's length is its number of requests.
        return []
    return list({repr(address): address for address in addresses}.values())


def _make_position_key(url: str) -> Callable[[tuple[str, Any]], int]:
    """Apprise sorts addresses, but the operator must find "target 2" by counting in `url`."""
    text = unquote(url)

    def find_position(entry: tuple[str, Any]) -> int:
        fields = entry[1] if isinstance(entry[1], tuple) else (entry[1],)
        longest = max((str(field).lstrip("@#+") for field in fields if field), key=len, default="")
        match = re.search(rf"(?<![\w.]){re.escape(longest)}(?![\w.:@]*@\w)\b", text)
        return match.start() if match else len(text)

    return find_position
