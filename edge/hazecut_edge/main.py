"""The node's command line. It uses argparse because a node has no third-party CLI library."""

# Imported first, while the heap is small: compiling it from the zip sets the agent's peak memory.
import paho.mqtt.client  # noqa: F401

# isort: split
import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from hazecut_edge import VERSION
from hazecut_edge.doctor import check_node
from hazecut_edge.findings import NodeError
from hazecut_edge.sensor.plantower import MODELS
from hazecut_edge.service import run_service
from hazecut_edge.settings import NodeSettings, load_settings


def main(argv: Sequence[str] | None = None) -> None:
    options = vars(_build_parser().parse_args(argv))
    action, config = options.pop("action"), options.pop("config", None)
    try:
        settings = load_settings(config, options)
        if action == "doctor":
            _run_doctor(settings)
        else:
            logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
            run_service(settings)
    except KeyboardInterrupt:
        sys.exit(130)
    except NodeError as error:
        sys.exit(f"hazecut: {error}")
    except OSError as error:
        sys.exit(f"hazecut: cannot use {error.filename}: {error.strerror}")


def _run_doctor(settings: NodeSettings) -> None:
    findings = check_node(settings)
    for component, (state, text) in findings.items():
        print(f"{state:8}{component}: {text}")
    for component, (state, text) in findings.items():
        if state != "ok":
            raise NodeError(f"first fix the {component}: {text}")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hazecut edge",
        description="The node agent: reads the sensor and keeps each reading until it is stored.",
        argument_default=argparse.SUPPRESS,
    )
    add_argument, defaults = parser.add_argument, NodeSettings._field_defaults
    add_argument(
        "action", nargs="?", choices=["run", "doctor"], default="run", help="run, or check the node"
    )
    add_argument("--config", metavar="FILE", type=Path, help="TOML with these keys, and `password`")
    add_argument(
        "--port", metavar="DEV", help=f"the sensor's serial port (default {defaults['port']})"
    )
    add_argument("--broker", metavar="URL", help="mqtt://host:1883 or mqtts://host:8883")
    add_argument("--site", metavar="NAME", help="the site's name at the hub")
    add_argument("--node", metavar="NAME", help="this node's name")
    add_argument("--data", metavar="DIR", help="where the spool is kept")
    add_argument(
        "--interval", metavar="S", type=int, help=f"per reading (default {defaults['interval']})"
    )
    add_argument(
        "--warm-up", metavar="S", type=int, help=f"after waking (default {defaults['warm_up']})"
    )
    add_argument("--model", metavar="NAME", help=", ".join(MODELS))
    add_argument("--sleep", action="store_true", help="rest the laser between readings")
    add_argument(
        "--username", metavar="NAME", help="for the broker; the password is HAZECUT_PASSWORD"
    )
    add_argument("--ca", metavar="FILE", help="the certificate that signed the hub's")
    add_argument("--version", action="version", version=VERSION)
    return parser
