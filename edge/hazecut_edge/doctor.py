"""`hazecut edge doctor`: checks each component from the sensor to the hub."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from hazecut_edge import host
from hazecut_edge.agent import Agent, wait_for_ready_agents
from hazecut_edge.findings import Finding
from hazecut_edge.sensor.driver import READ_TIMEOUT_SECONDS
from hazecut_edge.service import load_findings
from hazecut_edge.settings import NodeSettings
from hazecut_edge.spool.queue import Spool

CHECK_TIMEOUT_SECONDS = READ_TIMEOUT_SECONDS + 5

_RUNNING = Finding("ok", "it is running")
_STOPPED = Finding("fault", "it is not running; start its service or `hazecut edge`")

Findings = dict[str, Finding]


def check_node(settings: NodeSettings) -> Findings:
    """Return the findings of the node that `settings` describes, by component.

    A running agent's saved findings are used, since a second port reader or login would disrupt it.
    """
    if _is_agent_running(settings.data):
        findings = _wait_for_findings(lambda: _poll_saved_findings(settings.data)) | {
            "agent": _RUNNING
        }
    else:
        findings = _run_probe_agent(settings) | {"agent": _STOPPED}
    if findings["spool"].state == "ok":
        findings["spool"] = _check_spool(settings.data)
    return findings


def _is_agent_running(data_directory: Path) -> bool:
    if not data_directory.is_dir():
        return False
    lock_descriptor = host.lock_directory(data_directory)
    if lock_descriptor is not None:
        os.close(lock_descriptor)
    return lock_descriptor is None


def _poll_saved_findings(data_directory: Path) -> Findings:
    time.sleep(0.2)
    return load_findings(data_directory)


def _run_probe_agent(settings: NodeSettings) -> Findings:
    # The warm-up outlasts the check, so the probe agent produces no readings.
    probe_settings = settings._replace(warm_up=10 * CHECK_TIMEOUT_SECONDS, sleep=False)
    with (
        tempfile.TemporaryDirectory() as directory,
        Agent(probe_settings, Spool(Path(directory))) as agent,
    ):

        def poll_agent() -> Findings:
            wait_for_ready_agents([agent])
            agent.poll_once()
            return agent.get_findings()

        return _wait_for_findings(poll_agent)


def _wait_for_findings(poll_findings: Callable[[], Findings]) -> Findings:
    """Poll until no component is waiting, other than on a failed one, or until the timeout."""
    deadline = time.monotonic() + CHECK_TIMEOUT_SECONDS
    while True:
        findings = poll_findings()
        waiting = {
            component for component, finding in findings.items() if finding.state == "waiting"
        }
        if "fault" in (findings["broker"].state, findings["hub"].state):
            waiting -= {"hub", "clock"}
        if not waiting or time.monotonic() > deadline:
            return findings


def _check_spool(data_directory: Path) -> Finding:
    if not any(data_directory.glob("spool-v*")):
        return Finding("ok", f"{data_directory} holds no readings yet")
    spool = Spool(data_directory)
    return Finding(
        "ok",
        f"{data_directory} holds {len(spool.unconfirmed)} unconfirmed readings; "
        f"{spool.damaged_count} were lost to damage and {spool.evicted_count} to a full spool",
    )
