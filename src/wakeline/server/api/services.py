"""The shared services that routes use."""

from dataclasses import dataclass, field
from functools import cached_property

from wakeline.common.settings import Settings
from wakeline.pipeline.drafts.live import LiveDrafts
from wakeline.pipeline.providers.adapter_registry import AdapterRegistry
from wakeline.server.api.bodies import AnonymousBodies
from wakeline.server.api.draft_frames import DraftFrames
from wakeline.server.ops.readiness import Readiness
from wakeline.store.store import Store
from wakeline.workspace.events.hub import Hub
from wakeline.workspace.identity.authenticator import Authenticator
from wakeline.workspace.identity.vault import Vault


@dataclass
class Services:
    settings: Settings
    store: Store
    vault: Vault
    authenticator: Authenticator
    hub: Hub
    adapters: AdapterRegistry
    public_url: str
    """Without a trailing slash."""
    draining: bool = False
    requests: int = 0
    """How many have arrived."""
    anonymous_bodies: AnonymousBodies = field(init=False)
    drafts: LiveDrafts = field(init=False)

    def __post_init__(self) -> None:
        self.anonymous_bodies = AnonymousBodies(self.settings)
        self.drafts = LiveDrafts(self.adapters)

    @cached_property
    def draft_frames(self) -> DraftFrames:
        return DraftFrames(self.drafts)

    @cached_property
    def readiness(self) -> Readiness:
        return Readiness(self.store)
