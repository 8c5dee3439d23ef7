"""The state that request handlers share, and the helpers that give it to them."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated

import msgspec
from fastapi import Depends, HTTPException, Request, Response

from hazecut_core.config.settings import Settings, Site
from hazecut_core.model.time import DAY, Clock
from hazecut_core.storage.base import Store
from hazecut_core.storage.queries.node_health import NodeAccounts
from hazecut_core.storage.queries.problems import HEARTBEAT_TIMEOUT, list_hub_problems
from hazecut_view.api.conditions_cache import ConditionsCache

JSON_MEDIA_TYPE = "application/json; charset=utf-8"


@dataclass
class HubContext:
    settings: Settings
    store: Store
    clock: Clock
    is_simulated: bool
    get_accounts: Callable[[], NodeAccounts]

    def __post_init__(self) -> None:
        self.sites = {site.name: site for site in self.settings.sites}
        self.conditions = ConditionsCache(self.store, self.settings.sites, self.clock)
        self._start_time = self.clock()

    def get_site(self, name: str | None) -> Site:
        """Return the site `name`, or the first site for None or an empty name."""
        if not name:
            return self.settings.sites[0]
        if name not in self.sites:
            raise HTTPException(HTTPStatus.NOT_FOUND, "This hub has no site of that name.")
        return self.sites[name]

    def list_problems(self, site_name: str) -> list[str]:
        # A simulated clock advances by hours between two heartbeats.
        timeout = DAY if self.is_simulated else HEARTBEAT_TIMEOUT
        return list_hub_problems(self.store, site_name, self.clock(), self._start_time, timeout)


async def _get_context(request: Request) -> HubContext:
    context: HubContext = request.app.state.context
    return context


Context = Annotated[HubContext, Depends(_get_context)]


def encode_response(document: object, media_type: str = JSON_MEDIA_TYPE) -> Response:
    """Encode `document` with msgspec, which is far faster than FastAPI's own encoder."""
    return Response(msgspec.json.encode(document), media_type=media_type)
