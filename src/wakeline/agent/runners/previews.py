"""Shows a command, a diff or a plan to the people who decide on it.

Unlike progress, a preview must show all that will happen. So it hides only single words that are secrets, and never
anything that a shell could run.
"""

import difflib
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from wakeline.common.clipping import shorten
from wakeline.common.inline_text import as_code_block
from wakeline.wire.approvals import MAX_FULL_TEXT_LENGTH, Excerpt

MASK = "[hidden]"

# With these a card fits one message at every provider.
_SHOWN_LENGTH, _SHOWN_LINES = 1200, 40
_SHOWN_PROSE_LENGTH = 6000
# Comparing lines takes quadratic time at worst, so longer texts are shown as replaced whole.
_MAX_COMPARED_LINES = 2000

_LABEL = r"passw(?:or)?d|passphrase|secret|token|credential|(?:api|access|private|secret|signing)[_-]?key|_key|_pass\b"
_SECRET_NAME = re.compile(_LABEL, re.IGNORECASE)
_WORD = r"[\w+=@%^*!#~-][\w+/=.@%^*!#~-]"
_SECRETS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<kept>://[^\s/:@]{0,100}:)[\w+=.%^*!~-]++(?=@)",
        r"(?P<kept>\b(?:bearer|authorization: ?(?:basic|token)) )(?=[a-z]*+[^a-z\s])[\w+/=.-]{8,}+",
        r"(?P<kept>\s(?:-u|--user) ['\"]?[\w.@-]{1,100}:)(?!\d+\s)[\w+=.@%^*!~-]{4,}+",
        rf"(?P<kept>(?:{_LABEL})\w{{0,30}}+[\"']? ?[=:] ?[\"']){_WORD}{{3,}}+(?=[\"'])",
        rf"(?P<kept>(?:{_LABEL})\w{{0,30}}+ ?[=:] ?|--[\w-]{{0,20}}(?:{_LABEL}) )"
        rf"(?=[a-z_.-]*+\d){_WORD}{{5,}}+(?![(\[])",
        rf"(?P<kept>(?-i:PASSWORD|SECRET|TOKEN|_KEY|_PASS|--password|--token)=){_WORD}{{3,}}+(?![(\[])",
        r"(?P<kept>)(?<![\w-])(?-i:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|npm_|pypi-|AKIA|ASIA|AIza"
        r"|ya29\.|eyJ)(?=[a-z_.-]*+\d|[a-z]{20})[\w.+=-]{12,}+",
    )
]
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)(?:(?:\r?\n[+ -]?|\\n)[A-Za-z0-9+/=]{16,}+)++")
_UNUSUAL = re.compile(r"[^\n\t -~]")


def masked(text: str, environment: Mapping[str, str] = os.environ) -> str:
    """Hides secrets, and spells out the characters that could conceal or reorder text."""
    known = (it for name, it in environment.items() if _SECRET_NAME.search(name) and len(it) >= 8 and it[0] != "/")
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    text = _PRIVATE_KEY.sub(rf"\1 {MASK}", text)
    for pattern in _SECRETS:
        text = pattern.sub(rf"\g<kept>{MASK}", text)
    return _UNUSUAL.sub(_visible, text.replace("\r\n", "\n"))


def _visible(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1] if unicodedata.category(found[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp") else found[0]


def code_preview(heading: str, code: str, language: str, file_name: str) -> Excerpt:
    """The model's text is fenced, so that it cannot pose as Wakeline's."""
    whole, hidden = _bounded(code)
    shown = "\n".join(whole[:_SHOWN_LENGTH].split("\n")[:_SHOWN_LINES])
    return _excerpt(f"{heading}\n\n{as_code_block(shown, language)}", whole, len(whole) - len(shown), hidden, file_name)


def prose_preview(heading: str, markdown: str, file_name: str) -> Excerpt:
    whole, hidden = _bounded(markdown)
    shown = whole[:_SHOWN_PROSE_LENGTH]
    closing = "\n```" if shown.count("```") % 2 else ""
    return _excerpt(f"{heading}\n\n{shown}{closing}", whole, len(whole) - len(shown), hidden, file_name)


def _bounded(text: str) -> tuple[str, int]:
    """As much as is kept of the text, masked, and how many characters are left out."""
    most = MAX_FULL_TEXT_LENGTH - 100
    # More is masked than is kept, so that the cut cannot leave half a secret.
    whole = masked(text[: most + 5000]).strip("\n")
    return whole[:most], max(len(whole) - most, 0) + max(len(text) - most - 5000, 0)


def _excerpt(text: str, whole: str, not_shown: int, not_kept: int, file_name: str) -> Excerpt:
    if not not_shown:
        return Excerpt(text=text)
    text += f"\n\n**{not_shown + not_kept:,} more characters are not shown.**"
    if not_kept:
        text += f" The last {not_kept:,} are too many to be shown anywhere."
    return Excerpt(text=text, full_text=f"{whole}\n", file_name=file_name)


def shown_path(path: str, directory: Path) -> str:
    """Where a write would land: relative if that is in the directory, and otherwise in full."""
    try:
        whole, root = (directory / path).resolve(), directory.resolve()
    except (ValueError, OSError, RuntimeError):
        return shorten(path, 300)
    return str(whole.relative_to(root) if whole.is_relative_to(root) else whole)


def file_diff(name: str, old: str | None, new: str | None) -> str:
    """`old` is None for a new file, and `new` for a deleted one."""
    before, after = ((text or "").removesuffix("\n").split("\n") if text else [] for text in (old, new))
    if max(len(before), len(after)) > _MAX_COMPARED_LINES:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    header = [f"--- {'/dev/null' if old is None else name}", f"+++ {'/dev/null' if new is None else name}"]
    return "\n".join([*header, *lines])
