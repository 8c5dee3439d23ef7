"""`hazecut broker`, and the reload that follows a change of accounts."""

import logging
from typing import TYPE_CHECKING

from hazecut.cli.options import DEFAULT_CONFIG, Config
from hazecut.cli.service import init_service

if TYPE_CHECKING:
    from hazecut_core.config.settings import Settings

log = logging.getLogger(__name__)


def run_broker(config: Config = DEFAULT_CONFIG) -> None:
    """Run the broker alone: Mosquitto if the hub has an address, else the embedded one."""
    stop = init_service()

    from hazecut_broker.factory import create_broker
    from hazecut_broker.login import build_hub_login
    from hazecut_core.config.loading import load_settings

    settings = load_settings(config)
    with create_broker(settings):
        login = build_hub_login(settings)
        log.info("the broker is at %s:%d", login.host, login.port)
        stop.wait()


def reload_broker_config(settings: "Settings") -> None:
    """Apply the accounts to Mosquitto and print the outcome. The caller holds `lock_accounts`."""
    from hazecut_broker.mosquitto.config import reload_mosquitto_config

    if settings.hub.address is None:
        print("`address` is not set, so hazecut does not manage the broker's accounts.")
    elif reload_mosquitto_config(settings):
        print("Mosquitto has applied the change.")
    else:
        print("Mosquitto is not running. It applies the change when the hub starts.")
