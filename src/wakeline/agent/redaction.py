"""Keeps secrets out of what is shown of an agent's work.

A secret can look like any word, so a command shows only the words that are recognised as harmless.
"""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from itertools import groupby, pairwise
from pathlib import Path

HIDDEN = "…"

_MAX_LENGTH = 2000
_SENSITIVE = r"pass|pwd|secret|token|key|auth|cred|login|cookie|bearer|session|sign"
_SENSITIVE_WORD = re.compile(_SENSITIVE, re.IGNORECASE)
_HARMLESS_VARIABLE = re.compile(r"LANG|LANGUAGE|LC_\w+|TERM|COLORTERM|USER|LOGNAME|HOSTNAME|EDITOR|TZ|PWD|OLDPWD")
_URL = re.compile(r"\b([a-z][a-z0-9+]{0,20}://)(\S*)", re.IGNORECASE)
_HOST = re.compile(r"[\w.-]+(?::\d{1,5})?(?=[/?#]|$)")
_LABELLED_VALUE = re.compile(
    rf"((?:{_SENSITIVE})[\w-]{{0,30}}[\"']?\s?[=:]\s?|\b(?:bearer|password is|token is)\s|(?-i:\b[A-Z_]{{2,40}}=))"
    r"(?:(?:bearer|basic|token)\s)?(?:\"[^\"]*\"|'[^']*'|`[^`]*`|[^\s`]+)",
    re.IGNORECASE,
)
_KNOWN_TOKEN = re.compile(
    r"\b(?:[sprw][kh][-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|npm_|pypi-|AKIA|ASIA|AIza|ya29\.|eyJ)"
    r"[\w.+/=-]{8,}|-----BEGIN.*",
    re.DOTALL,
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+]{16,}")

_OPERATORS = ("&&", "||", "|", ";", "&")
_SHELLS = {"sh", "bash", "zsh", "dash"}
_WRAPPERS = {"sudo", "env", "exec", "time", "nohup", "npx", "uvx", "xargs", "do", "then"}
_PRINTERS = {"echo", "printf", "export", "set", "yes"}
_COUNTERS = {"sleep", "head", "tail", "timeout", "seq"}
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|npm|pnpm|yarn|bun|deno|pip3?|uv|poetry|cargo|go|make|just|docker|podman|kubectl|helm|terraform|aws|gcloud"
    r"|az|apt|apt-get|brew|systemctl|mvn|gradlew?|dotnet|bundle|rake|ruff|wakeline"
)
_ASSIGNMENT = re.compile(r"\w+\+?=")
_PROGRAM = re.compile(r"[\w.+\[-]{1,40}")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,19}")
_FLAG = re.compile(r"--[a-z][a-z-]{0,30}(?==|$)|--$|-(?![pPua])[A-Za-z]{1,3}$|-[A-Za-z]")
_SOURCE_FILE = re.compile(
    r"[\w./*-]+\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|c|h|cpp|cs|swift|sh|sql|md|txt|json|ya?ml|toml|html|css|csv|log)"
)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    """The values that are never shown, longest first. Paths, and short values with ordinary names, are left out."""
    values = {
        value
        for name, value in environment.items()
        if not _HARMLESS_VARIABLE.fullmatch(name)
        and (len(value) >= 4 if _SENSITIVE_WORD.search(name) else len(value) >= 8 and not value.startswith("/"))
    }
    return sorted(values, key=len, reverse=True)


def redact_text(text: str, secrets: Iterable[str]) -> str:
    """For prose, patterns and names: hides known values, labelled values, tokens, and all of a URL but its host."""
    text = _without(text, secrets)
    text = _URL.sub(_origin, text)
    text = _LABELLED_VALUE.sub(rf"\1{HIDDEN}", _KNOWN_TOKEN.sub(HIDDEN, text))
    return _LONG_RUN.sub(lambda run: run[0] if run[0].isalpha() else HIDDEN, text)


def redact_command(command: str, directory: Path, secrets: Iterable[str]) -> str:
    """The programs, subcommands, flag names, files and hosts in the command's first line."""
    return redact_text(" ".join(word for word, _ in groupby(_outline(_without(command, secrets), directory))), ())


def relative_path(path: str, directory: Path) -> str:
    """A path outside the agent's directory is cut to its last part."""
    whole = Path(os.path.normpath(directory.absolute() / path))
    for root in (directory.absolute(), directory.resolve()):
        if whole.is_relative_to(root):
            return str(whole.relative_to(root))
    return f"{HIDDEN}/{whole.name}"


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    # The cut could leave the start of a token too short to be recognised, so the last word goes too.
    return text if len(text) <= _MAX_LENGTH else f"{text[:_MAX_LENGTH].rpartition(' ')[0]} {HIDDEN}"


def _origin(url: re.Match[str]) -> str:
    address = url[2].rpartition("@")[2] if url[2].count("@") == 1 and "?" not in url[2].partition("@")[0] else url[2]
    # An `@` after a `/` may end a password or be part of the path, so neither side of it is safe to show.
    is_ambiguous = "@" in address or "/" in url[2].rpartition("@")[0]
    host = None if is_ambiguous else _HOST.match(address)
    return url[1] + (host[0] + (f"/{HIDDEN}" if address[host.end() :].strip("/") else "") if host else HIDDEN)


def _outline(command: str, directory: Path) -> list[str]:
    words = _split(command)
    if len(words) == 3 and Path(words[0]).name in _SHELLS and re.fullmatch(r"-l?c", words[1]):
        return _outline(words[2], directory)
    shown: list[str] = []
    for is_operator, group in groupby(words, _OPERATORS.__contains__):
        part = list(group)
        shown += part if is_operator else _simple_command(part, directory)
    return shown


def _split(command: str) -> list[str]:
    """Splits into words, as far as the first heredoc, substitution, comment, line end or unclosed quote."""
    lexer = shlex.shlex(command.replace("\\\n", " ").strip(), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            is_punctuation = not word.strip("();<>|&\n")
            # A quoted `;` cannot be told from a real one, and would make the next argument look like a program.
            is_quoted = is_punctuation and any(f"{mark}{word}" in command for mark in "'\"\\") and word != ";"
            is_quoted |= word == ";" and any(form in command for form in ("';'", '";"', "\\;"))
            opens_more = is_punctuation and any(mark in word for mark in ("<<", "(", "\n"))
            if is_quoted or opens_more or word.startswith("#") or ("`" in word and " " not in word) or "$'" in word:
                return [*words, HIDDEN]
            words.append(word)
    except ValueError:
        words.append(HIDDEN)
    return words


def _simple_command(words: list[str], directory: Path) -> list[str]:
    shown = []
    while words and (_ASSIGNMENT.match(words[0]) or words[0] in _WRAPPERS):
        word = words.pop(0)
        shown.append(word if word in _WRAPPERS else HIDDEN)
    program = words[0].rpartition("/")[2] if words else ""
    if not _PROGRAM.fullmatch(program) or program.startswith("-"):
        return [*shown, HIDDEN]
    shown.append(program)
    subcommands = 2 if _WITH_SUBCOMMANDS.fullmatch(program) else 0
    for previous, word in pairwise(words):
        follows_secret_label = previous is not words[0] and _SENSITIVE_WORD.search(previous) and "." not in previous
        if program in _PRINTERS or follows_secret_label:
            return [*shown, HIDDEN]
        is_module = previous == "-m" and program.startswith("python")
        if (subcommands or is_module) and _SUBCOMMAND.fullmatch(word):
            shown.append(word)
            subcommands = max(subcommands - 1, 0)
        else:
            shown.append(word if program in _COUNTERS and word.isdecimal() else _argument(word, directory))
            subcommands = 0
    return shown


def _argument(word: str, directory: Path) -> str:
    if flag := _FLAG.match(word):
        return flag[0] + (HIDDEN if word[flag.end() :] else "")
    if word in (">", ">>", "<") or _URL.fullmatch(word):
        return word
    path = word.partition("::")[0]
    is_file = path and (_SOURCE_FILE.fullmatch(path) or os.path.lexists(directory / path))
    return relative_path(path, directory) if is_file else HIDDEN
