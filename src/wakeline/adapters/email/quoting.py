"""Separates the sender's own words from the signature, the quoted history or the forwarded mail below them."""

import re

from wakeline.adapters.api import Forward, Part, Quote, Text

_FORWARD_MARK = re.compile(
    r"-{2,} ?(?:Forwarded message|Weitergeleitete Nachricht|Message transféré|Mensaje reenviado"
    r"|転送メッセージ|转发的邮件) ?-{2,}|Begin forwarded message:|転送されたメッセージ[:：]",
    re.IGNORECASE,
)
_ORIGINAL_MARK = re.compile(
    r"-{2,} ?(?:Original Message|Ursprüngliche Nachricht|Message d'origine|元のメッセージ|原始邮件) ?-{2,}",
    re.IGNORECASE,
)
_FROM = re.compile(r"\*?(?:From|Von|De|差出人|发件人) ?[:：]\*? *(.+)")
_SENT = re.compile(r"\*?(?:Sent|Date|Gesendet|Envoyé|Enviado(?: el)?|送信日時|日時|发送时间) ?[:：]")
# In any language, the line that introduces a quotation has a date or an address, and ends in a colon.
_ATTRIBUTION = re.compile(r"(?=.*(?:\d{4}|\d:\d\d|@)).*[:：]|.* wrote:")
_LONGEST_ATTRIBUTION = 300
_SIGNATURE = re.compile(r"--|Sent from my \w+(?: \w+)?|Get Outlook for .{1,60}|i(?:Phone|Pad)から送信")
_LONGEST_SIGNATURE = 12


def split_text(text: str, *, is_reply: bool) -> tuple[str, list[Part]]:
    """Answers between quoted lines stay in the sender's words, with those lines."""
    lines, below = _cut_copied_mail([line.rstrip() for line in text.split("\n")], is_reply)
    lines, signature = _cut_signature(lines)
    if is_reply:
        lines, quote = _cut_quotation(lines)
        if quote and not signature:
            lines, signature = _cut_signature(lines)
        below = quote + below
    return _joined(lines), signature + below


def _cut_copied_mail(lines: list[str], is_reply: bool) -> tuple[list[str], list[Part]]:
    """Outlook, and every client in a forward, puts a whole mail below a mark or below a copy of its headers."""
    for number, line in enumerate(lines):
        is_forward = _FORWARD_MARK.fullmatch(line)
        is_marked = is_forward or _ORIGINAL_MARK.fullmatch(line)
        if is_marked or (_FROM.match(line) and any(map(_SENT.match, lines[number + 1 : number + 3]))):
            copied = lines[number + bool(is_marked) :]
            author = next((found[1] for it in copied[:4] if (found := _FROM.match(it.lstrip("> ")))), None)
            text = _joined(copied)
            part = Quote(text, author) if is_reply and not is_forward else Forward([Text(text)], author=author)
            return _without_end(lines[:number], "_"), [part]
    return lines, []


def _cut_quotation(lines: list[str]) -> tuple[list[str], list[Part]]:
    start = len(lines)
    while start and lines[start - 1][:1] in ("", ">"):
        start -= 1
    if not any(lines[start:]):
        return lines, []
    quoted = [line.removeprefix(">").removeprefix(" ") for line in lines[start:]]
    # Gmail wraps a long attribution over two lines.
    is_wrapped = start > 1 and lines[start - 2].startswith("On ") and not lines[start - 1].startswith("On ")
    above = max(start - 1 - is_wrapped, 0)
    attribution = " ".join(lines[above:start])
    if len(attribution) <= _LONGEST_ATTRIBUTION and _ATTRIBUTION.fullmatch(attribution):
        return lines[:above], [Quote(_joined([attribution, *quoted]))]
    return lines[:start], [Quote(_joined(quoted))]


def _cut_signature(lines: list[str]) -> tuple[list[str], list[Part]]:
    lines = _without_end(lines)
    for number in range(max(len(lines) - _LONGEST_SIGNATURE, 1), len(lines)):
        if _SIGNATURE.fullmatch(lines[number]) and not any(line.startswith(">") for line in lines[number:]):
            return lines[:number], [Text(_joined(lines[number:]))]
    return lines, []


def _without_end(lines: list[str], rule: str = "") -> list[str]:
    """Without the last lines that are empty, or that are a rule drawn with this character."""
    end = len(lines)
    while end and not lines[end - 1].strip(rule):
        end -= 1
    return lines[:end]


def _joined(lines: list[str]) -> str:
    return "\n".join(lines).strip()
