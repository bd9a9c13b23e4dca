"""Where a session's turns are to run. The gateway says what is wanted, and the daemon finds the directory."""

from collections.abc import Collection

from msgspec import Struct

NO_DIRECTORY = "no_directory"
"""The `interruptedReason` of a turn for which the daemon has no directory, so that nothing was run."""
ANY_REPOSITORY = "*"
"""Among a daemon's `repositories`, it says that the daemon clones those that it lacks."""


class Workplace(Struct, rename="camel", kw_only=True, frozen=True, omit_defaults=True):
    cwd: str | None = None
    """The name of the directory that `/cwd`, or else the binding's `directories`, chose for this conversation."""
    repository: str | None = None
    """`owner/name` in lower case, if the conversation belongs to a repository."""
    fallback_cwd: str | None = None
    """The name that `directories` gives for `*`. A clone of `repository` comes before it."""
    clone_url: str | None = None
    head_ref: str | None = None
    """The ref under which the repository keeps the conversation's pull request."""
    own_checkout: bool = False
    """The conversation is a group's thread, an issue, a pull request or a task."""

    def cwd_name(self, repositories: Collection[str]) -> str | None:
        """The name of the directory for a daemon that has clones of `repositories`, if a name decides it."""
        return self.cwd or (None if self.repository in repositories else self.fallback_cwd)
