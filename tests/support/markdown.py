"""Markdown that is far costlier to format than its length suggests."""

COSTLY = {
    "deep quotes": (">" * 90 + "a\n\n") * 4800,
    "deep lists": "1. " * 10_000 + "a",
    "lazy lines in a deep quote": ">" * 200_000 + "a\n" * 100_000,
    "blank lines in a deep list": "- " * 8000 + "a" + "\n" * 16_000,
    "a long table": "|a|b|c|\n|-|-|-|\n" + "|1|abc|2|\n" * 45_000,
    "wide tables of short rows": ("|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 400 + "\n") * 20,
    "one long address used often": "[a]: https://a.example/" + "b" * 1000 + "\n\n" + "[a] " * 100,
}
