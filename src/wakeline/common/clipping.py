"""Shortens text to a limit, and marks the cut."""


def shorten(text: str, most: int, mark: str = "…") -> str:
    """Keeps the first `most` characters. The mark is added to those."""
    return text if len(text) <= most else text[:most] + mark
