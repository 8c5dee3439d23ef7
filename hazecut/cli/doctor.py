"""`hazecut doctor`."""

import re
import time
from pathlib import Path

from hazecut.cli.options import DEFAULT_CONFIG, Config
from hazecut_core.errors import HazecutError

_INSTALLED_NODE_CONFIG = Path("/etc/hazecut/node.toml")


def run_doctor(config: Config = DEFAULT_CONFIG) -> None:
    """Check each link of a hub or a node, and say how to fix the first broken one."""
    if config == DEFAULT_CONFIG and not config.exists() and _INSTALLED_NODE_CONFIG.exists():
        config = _INSTALLED_NODE_CONFIG
    if _is_node_config(config):
        from hazecut_edge.main import main

        main(["doctor", "--config", str(config)])
        return

    from hazecut.doctor import run_checks

    faults = []
    for component, state, message in run_checks(config, time.time()):
        print(f"{state:8}{component}: {message}", flush=True)
        if state == "fault":
            faults.append(f"first fix the {component}: {message}")
    if faults:
        raise HazecutError(faults[0])


def _is_node_config(path: Path) -> bool:
    # A pattern instead of a parser, so that an invalid node file still reaches the node's doctor.
    pattern = rb"(?m)^(\xef\xbb\xbf)?\s*node\s*="
    return path.is_file() and re.search(pattern, path.read_bytes()) is not None
