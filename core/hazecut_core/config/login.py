"""The address and credentials with which the hub connects to its broker."""

from dataclasses import dataclass, field
from ssl import SSLContext


@dataclass(frozen=True)
class BrokerLogin:
    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: SSLContext | None = None
