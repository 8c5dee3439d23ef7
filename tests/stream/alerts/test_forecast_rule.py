"""The `forecast` alert."""

from hazecut_core.analysis.forecast.records import Forecast, ForecastHour
from hazecut_core.config.alerts import Recipient
from hazecut_core.config.settings import Site
from hazecut_core.model.time import HOUR
from hazecut_core.simulation import NEW_YEAR_2026 as START
from hazecut_stream.alerts.engine import RuleEngine

SITE = Site(name="town", centre=(23.97, 120.97))
RECIPIENTS = [
    Recipient(name="school", url="json://127.0.0.1", kinds=("forecast",)),
    Recipient(name="default", url="json://127.0.0.1"),
]


def build_forecast(issue_hour, unhealthy_hours, status="ok"):
    hours = [
        ForecastHour(
            START + hour * HOUR,
            hour - issue_hour + 1,
            *((50, 35, 70, 0.85) if hour in unhealthy_hours else (30, 20, 45, 0.3)),
            "model",
        )
        for hour in range(issue_hour, issue_hour + 24)
    ]
    return Forecast(START + issue_hour * HOUR, status, 36, hours, [])


def test_each_period_warns_subscribers_once_across_restarts():
    state, alerts, messages = None, [], []
    for hour in range(60):
        forecast = build_forecast(hour, {30, 31, 35, 54, 55})
        engine = RuleEngine(SITE, RECIPIENTS, forecast.issued_at, state)
        for _ in range(2):
            result = engine.process_forecast(forecast, forecast.issued_at + 60)
            alerts += result.alerts
            messages += result.messages
        state = engine.save()
    assert [(alert.time - START) // HOUR for alert in alerts] == [30, 54]
    assert [message.recipient for message in messages] == ["school", "school"]
    assert "This is a forecast, not a measurement" in messages[0].body


def test_stale_and_immature_forecasts_do_not_warn():
    engine, now = RuleEngine(SITE, RECIPIENTS, START + 5 * HOUR), START + 5 * HOUR
    assert not engine.process_forecast(build_forecast(0, {10}), now).alerts
    assert not engine.process_forecast(build_forecast(5, {10}, "short_history"), now).alerts
    assert engine.process_forecast(build_forecast(5, {10}), now).alerts
