"""The running parts that routes use."""

from dataclasses import dataclass, field
from functools import cached_property

from wakeline.api.bodies import AnonymousBodies
from wakeline.gateway.gateway import Gateway
from wakeline.identity.authenticator import Authenticator
from wakeline.identity.vault import Vault
from wakeline.live.hub import Hub
from wakeline.operations.readiness import Readiness
from wakeline.settings import Settings
from wakeline.store.store import Store


@dataclass
class Services:
    settings: Settings
    store: Store
    vault: Vault
    authenticator: Authenticator
    hub: Hub
    gateway: Gateway
    public_url: str
    """Without a trailing slash."""
    draining: bool = False
    anonymous_bodies: AnonymousBodies = field(init=False)

    def __post_init__(self) -> None:
        self.anonymous_bodies = AnonymousBodies(self.settings)

    @cached_property
    def readiness(self) -> Readiness:
        return Readiness(self.store)
