"""Each target's progress, through Apprise's real plugins and servers on loopback."""

import html
import random
import re
import socket
import threading
import time
from contextlib import suppress
from email.utils import formatdate

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.telegram import NotifyTelegram

from hazecut_core.model.time import HOUR
from hazecut_core.storage.sqlite import SqliteStore
from hazecut_stream.alerts.alert import Message, RuleResult
from hazecut_stream.alerts.delivery import worker as delivery
from hazecut_stream.alerts.delivery.failures import read_delivery_failures
from hazecut_stream.alerts.delivery.responses import parse_retry_after
from hazecut_stream.alerts.delivery.targets import DeliveryError, open_targets
from hazecut_stream.alerts.outbox import Outbox
from tests.stream.alerts.manager_harness import CLEARED, UNHEALTHY, ManagerHarness
from tests.stream.alerts.scenarios import NOON, make_recipient
from tests.stream.alerts.smtp_server import SmtpServer
from tests.support.hub import write_settings
from tests.support.servers import wait_until
from tests.support.webhook import TOKEN, extract_ids

DISCORD_URL, TELEGRAM_URL = f"discord://1234/{TOKEN}", f"tgram://1234:{TOKEN}"


@pytest.fixture
def harness(tmp_path):
    with SqliteStore(tmp_path / "store.sqlite") as store:
        yield ManagerHarness(tmp_path, store)


@pytest.fixture(autouse=True)
def redirect_chat_services(webhook, monkeypatch):
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{webhook.address}/api/webhooks")
    monkeypatch.setattr(NotifyTelegram, "notify_url", f"http://{webhook.address}/bot")


def make_message(body, title="puli: title"):
    return Message("residents", "id1", "puli", "silent", NOON, title, body)


def send_message(url, message):
    (target,) = open_targets("residents", url)
    for part in target.render_parts(message):
        target.send_part(part)


def test_webhook_that_answers_after_five_seconds_gets_each_alert_once(harness, webhook):
    webhook.answering.clear()
    with harness.open_manager(make_recipient(url=f"json://{webhook.address}")) as manager:
        harness.close_hours(manager, 60, 10, 10)
        wait_until(lambda: webhook.attempts)
        time.sleep(5)
        webhook.answering.set()
        wait_until(lambda: CLEARED in extract_ids(webhook.received))
    assert extract_ids(webhook.attempts) == [UNHEALTHY, CLEARED]


def test_response_that_never_ends_times_out():
    def send_header_slowly(listener):
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nName: ")
            for _ in range(100):
                connection.sendall(b"x")
                time.sleep(0.03)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_header_slowly, args=(listener,), daemon=True).start()
        url = f"json://127.0.0.1:{listener.getsockname()[1]}?rto=0.5&cto=0.1"
        with pytest.raises(DeliveryError, match="timeout"):
            send_message(url, make_message("text"))


@pytest.mark.parametrize(("field", "code"), [("to", 550), ("cc", 550), ("bcc", 450)])
def test_failing_address_causes_no_copy_for_the_others(harness, field, code, caplog):
    with SmtpServer() as server:
        server.reply_codes["dead@example.org"] = code
        separator = "," if field == "to" else f"&{field}="
        residents = make_recipient(
            url=f"{server.url}&to=live@example.org{separator}dead@example.org"
        )
        with harness.open_manager(residents) as manager:
            harness.close_hours(manager, 60, 10, 10)
            wait_until(lambda: len(server.received_ids["live@example.org"]) == 2)
            problem = wait_until(lambda: manager.get_problem("puli"))
        assert problem == (
            f"cannot reach recipient 'residents' (target 2 of 2): SMTP {code}, 2 messages waiting"
        )
        assert read_delivery_failures(harness.settings) == [problem]
        log_lines = [r.getMessage() for r in caplog.records if r.name == delivery.__name__]
        assert log_lines
        assert "dead@" not in " ".join(log_lines)
        assert not any(b"dead@" in path.read_bytes() for path in harness.data_directory.iterdir())
        server.reply_codes.clear()
        with harness.open_manager(residents) as manager:
            wait_until(lambda: not harness.run_sql("SELECT * FROM message"))
            assert manager.get_problem("puli") == ""
    assert list(server.received_ids.values()) == [[UNHEALTHY, CLEARED]] * 2


@pytest.mark.parametrize(
    ("url", "field", "live", "dead"),
    [
        (f"{TELEGRAM_URL}/111/222", "chat_id", 111, 222),
        (f"{TELEGRAM_URL}/111:7/111:8", "message_thread_id", 7, 8),
        ("ntfy://{address}/north/south?mode=private", "topic", "north", "south"),
    ],
)
def test_each_chat_or_topic_has_its_own_progress(harness, webhook, url, field, live, dead):
    residents = make_recipient(url=url.format(address=webhook.address))
    webhook.get_error = lambda payload: (503, {}, {}) if payload[field] == dead else None
    with harness.open_manager(residents) as manager:
        harness.close_hours(manager, 60, 10, 10)
        wait_until(lambda: len(webhook.received) == 2 and manager.get_problem("puli"))
    webhook.get_error = lambda payload: None
    with harness.open_manager(residents):
        wait_until(lambda: not harness.run_sql("SELECT * FROM message"))
    assert [payload[field] for payload in webhook.received] == [live, live, dead, dead]


def test_removing_a_failing_target_clears_its_messages_and_repeats_nothing(harness, webhook):
    webhook.get_error = lambda payload: (403, {}, {}) if payload["chat_id"] == 111 else None
    with harness.open_manager(make_recipient(url=f"{TELEGRAM_URL}/111/222")) as manager:
        harness.close_hours(manager, 60)
        wait_until(lambda: webhook.received and manager.get_problem("puli"))
    with harness.open_manager(make_recipient(url=f"{TELEGRAM_URL}/222")):
        wait_until(lambda: not harness.run_sql("SELECT * FROM message"))
    assert len(webhook.received) == 1


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("json://{address}", (503, {"Retry-After": "2"}, {})),
        (DISCORD_URL, (429, {"Retry-After": "2"}, {})),
        (f"{TELEGRAM_URL}/111", (429, {}, {"ok": False, "parameters": {"retry_after": 2}})),
    ],
)
def test_retry_after_is_respected_across_a_restart(harness, webhook, url, error):
    residents = make_recipient(url=url.format(address=webhook.address))
    webhook.get_error = lambda payload: None if webhook.attempts else error
    with harness.open_manager(residents) as manager:
        harness.close_hours(manager, 60, 10, 10)
        wait_until(lambda: manager.get_problem("puli"))
    with harness.open_manager(residents):
        wait_until(lambda: len(webhook.received) == 2)
    assert len(webhook.attempts) == 3
    assert webhook.attempt_times[1] - webhook.attempt_times[0] >= 2


@pytest.mark.parametrize(
    ("header", "expected"),
    [(formatdate(NOON + 90, usegmt=True), 90), ("1.5", 1.5), ("-3", 0), ("inf", 0), ("soon", 0)],
)
def test_retry_after_is_a_number_or_a_date(header, expected):
    assert parse_retry_after(header, NOON) == expected


@pytest.mark.parametrize("status", [400, 404, 413, 500])
def test_rejected_message_blocks_no_newer_one(harness, webhook, status, monkeypatch):
    monkeypatch.setattr(delivery, "_SERVER_ERROR_LIMIT_SECONDS", 0)
    webhook.get_error = lambda payload: (
        (status, {}, {}) if extract_ids([payload]) == [UNHEALTHY] else None
    )
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        harness.close_hours(manager, 60, 10, 10)
        wait_until(lambda: len(webhook.received) == 2 and not manager.get_problem("puli"))
    assert extract_ids(webhook.received) == [CLEARED, f"{UNHEALTHY}-missed"]
    assert not harness.run_sql("SELECT * FROM message")


def test_message_is_abandoned_when_even_its_title_is_rejected(harness, webhook, caplog):
    webhook.get_error = lambda payload: (400, {}, {}) if UNHEALTHY in payload["message"] else None
    with harness.open_manager(make_recipient(url=webhook.url)) as manager:
        harness.close_hours(manager, 60, 10, 10)
        wait_until(lambda: f"never got {UNHEALTHY}" in caplog.text)
    assert extract_ids(webhook.received) == [CLEARED]
    assert not harness.run_sql("SELECT * FROM message")


def test_split_message_resumes_at_the_failed_part_after_a_restart(harness, webhook):
    words = [f"word{number}" for number in range(700)]
    outbox = Outbox(harness.data_directory, ["puli"])
    outbox.enqueue_result("puli", b"", RuleResult(messages=[make_message(" ".join(words))]))
    outbox.close()
    webhook.get_error = lambda payload: (503, {}, {}) if webhook.received else None
    with harness.open_manager(make_recipient(url=DISCORD_URL)) as manager:
        wait_until(lambda: manager.get_problem("puli"))
    assert len(webhook.received) == 1
    webhook.get_error = lambda payload: None
    harness.now += HOUR
    with harness.open_manager(make_recipient(url=DISCORD_URL)):
        wait_until(lambda: not harness.run_sql("SELECT * FROM message"))
    assert re.findall(r"word\d+", " ".join(part["content"] for part in webhook.received)) == words


def decode_discord(payload):
    title, _, body = payload["content"].partition("\r\n")
    assert len(payload["content"].encode("utf-16-le")) <= 2 * 2000
    assert not re.search(r"[*_~`|>#\[\\]|@everyone", re.sub(r"\\.", "", body))
    assert title.startswith(r"puli: \*a\_b\*")
    return re.sub(r"\\(\W|_)", r"\1", body)


def decode_telegram(payload):
    assert payload["parse_mode"] == "HTML"
    text = payload["text"].removeprefix("<b>puli: *a_b*</b>")
    assert not re.search(r"[<>]|&(?!(lt|gt|amp|quot);)", text)
    assert len(payload["text"].encode("utf-16-le")) <= 2 * 4096
    return html.unescape(text)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("url", "decode"), [(DISCORD_URL, decode_discord), (f"{TELEGRAM_URL}/111", decode_telegram)]
)
def test_long_text_with_markup_arrives_whole_within_the_limits(webhook, url, decode, seed):
    tokens = [*"*_~`|>#\\<&-ż空🌫", "[a](b)", "<b>", "&amp;", "@everyone", ":x:", "abc"]
    tokens += [" ", "\n"] * (seed % 2)
    body = "".join(random.Random(seed).choices(tokens, k=3000))
    send_message(url, make_message(body, "puli: *a_b*"))
    assert len(webhook.received) > 1
    shown = "".join(map(decode, webhook.received))
    assert re.sub(r"[\s\u200b]", "", shown) == re.sub(r"\s", "", f"{body}Id:id1")


def test_alerts_test_names_the_failing_target_by_its_position(hazecut, tmp_path):
    with SmtpServer() as server:
        server.reply_codes["zoe@example.org"] = 550
        url = f"{server.url}&to=zoe@example.org,amy@example.org"
        write_settings(tmp_path, site_lines=f'[[recipient]]\nname = "list"\nurl = "{url}"')
        process = hazecut("alerts", "test", check=False)
    assert (process.returncode, process.stdout) == (1, "Sent a sample to 1 of 2 targets of list.\n")
    assert re.search(r"'list' \(target 1 of 2\).*SMTP 550", process.stderr)
    assert "zoe" not in process.stderr
