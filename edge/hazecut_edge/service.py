"""The agent as a long-running process."""

import json
import logging
import signal
import time
from contextlib import suppress
from pathlib import Path

from hazecut_edge import VERSION, host
from hazecut_edge.agent import Agent, wait_for_ready_agents
from hazecut_edge.findings import Finding, NodeError
from hazecut_edge.settings import NodeSettings
from hazecut_edge.spool.queue import Spool

log = logging.getLogger(__name__)

_FINDINGS_FILE = "findings.json"


def run_service(settings: NodeSettings) -> None:
    """Run the agent that `settings` describes until SIGTERM or SIGINT."""
    settings.data.mkdir(parents=True, exist_ok=True)
    if host.lock_directory(settings.data) is None:
        raise NodeError(f"another agent is using {settings.data}")
    received_signals: list[int] = []
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(
            signal_number, lambda signal_number, frame: received_signals.append(signal_number)
        )
    host.release_memory()
    watchdog = host.Watchdog()
    spool = Spool(settings.data, host.read_boot_id())
    log.info(
        "hazecut %s, node %s of site %s, %d readings to send",
        *(VERSION, settings.node, settings.site, len(spool.unconfirmed)),
    )
    with Agent(settings, spool) as agent:
        previous_findings = agent.get_findings()
        _save_findings(settings.data, previous_findings)
        log.info("clock: %s", previous_findings["clock"].text)
        while not received_signals:
            agent.poll_once()
            if (findings := agent.get_findings()) != previous_findings:
                _log_changes(previous_findings, findings)
                _save_findings(settings.data, findings)
                previous_findings = findings
            watchdog.send_keepalive(time.monotonic())
            wait_for_ready_agents([agent])


def load_findings(data_directory: Path) -> dict[str, Finding]:
    """Return the findings last saved by the agent that uses `data_directory`."""
    saved = json.loads((data_directory / _FINDINGS_FILE).read_bytes())
    return {component: Finding(*finding) for component, finding in saved.items()}


def _save_findings(data_directory: Path, findings: dict[str, Finding]) -> None:
    temporary_path = data_directory / f"{_FINDINGS_FILE}.new"
    with suppress(OSError):  # An unwritable directory is already logged as the spool's finding.
        temporary_path.write_text(json.dumps(findings))
        temporary_path.replace(data_directory / _FINDINGS_FILE)


def _log_changes(previous: dict[str, Finding], current: dict[str, Finding]) -> None:
    for component, finding in current.items():
        if finding != previous[component] and finding.state != "waiting":
            level = logging.WARNING if finding.state == "fault" else logging.INFO
            log.log(level, "%s: %s", component, finding.text)
