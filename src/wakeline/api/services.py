"""The running parts that routes use."""

from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def readiness(self) -> Readiness:
        return Readiness(self.store)
