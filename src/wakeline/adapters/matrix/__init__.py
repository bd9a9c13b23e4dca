"""The Matrix adapter. It is a client of one homeserver. Encrypted rooms need the extra `matrix`."""

from wakeline.adapters.matrix.adapter import MatrixAdapter

__all__ = ["MatrixAdapter"]
