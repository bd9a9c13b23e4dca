"""The GitHub adapter. It acts as a user with a token, or as a GitHub App."""

from wakeline.adapters.github.adapter import GitHubAdapter
from wakeline.adapters.github.config import GitHubConfig
from wakeline.adapters.github.webhook import GitHubHandler

__all__ = ["GitHubAdapter", "GitHubConfig", "GitHubHandler"]
