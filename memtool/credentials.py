"""Recognising credentials, which must not enter a history that is permanent and pushed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

REDACTED = "[redacted]"


@dataclass(frozen=True)
class Credential:
    kind: str
    line: int
    value: str = field(default="", repr=False)


# Kind, text that must be present for the pattern to be worth running, pattern. Where a pattern has a
# group, only that is the secret. Tokens are looked for by their issuer's prefix, never by randomness
# alone, so commit hashes and checksums pass.
_SHAPES = (
    (
        "private key",
        ("PRIVATE KEY",),
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\s>]|\\[rn]){1,40}+[A-Z][\w-]{1,20}: [^\n\\]{0,200}+){0,5}"
        r"(?:(?:[\s>]|\\[rn]){0,40}+[A-Za-z0-9+/=]{16,}+)++"
        r"(?:[\s>\w+/=\\]{0,100}+-----END [A-Z0-9 ]{1,40}-----)?",
    ),
    ("age key", ("AGE-SECRET-KEY-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("AWS access key", ("AKIA", "ASIA"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (
        "AWS secret key",
        ("_access_key", "_ACCESS_KEY", "AccessKey"),
        r"(?i:secret_?access_?key)[\"']?\s{0,9}[=:]\s{0,9}[\"']?([A-Za-z0-9+/]{40})",
    ),
    ("GitHub token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("GitHub token", ("github_pat_",), r"github_pat_\w{40,}"),
    ("GitLab token", ("glpat-",), r"glpat-[\w-]{20,}"),
    ("Slack token", ("xox", "xapp-"), r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{15,}"),
    ("Slack webhook", ("hooks.slack.com",), r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})"),
    ("API key", ("sk-",), r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{24,}|[A-Za-z0-9]{32,})"),
    ("Stripe key", ("k_live_", "k_test_"), r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}"),
    ("Google API key", ("AIza",), r"AIza[\w-]{35}"),
    ("Google OAuth secret", ("GOCSPX-", "ya29."), r"(?:GOCSPX-|ya29\.)[\w-]{24,}"),
    ("Hugging Face token", ("hf_",), r"hf_[A-Za-z0-9]{30,}"),
    ("npm token", ("npm_",), r"npm_[A-Za-z0-9]{36,}"),
    ("PyPI token", ("pypi-Ag",), r"pypi-Ag[\w-]{40,}"),
    ("SendGrid key", ("SG.",), r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("Azure storage key", ("AccountKey=",), r"AccountKey=([A-Za-z0-9+/]{60,}=*)"),
    ("JSON web token", (".eyJ",), r"eyJ[\w-]{10,500}+\.eyJ[\w-]{10,}+\.[\w-]{20,}"),
    ("bearer token", ("Bearer ",), r"Bearer ((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{32,}=*)"),
    ("password in a URL", ("://",), r"://[^\s/:@?#\"<>]{0,200}+:([^\s/?#\"]{1,200})@[\w\[]"),
)

# What documentation writes where a secret would go.
_PLACEHOLDER = (
    r"(?i)x{8}|\*{3}|\.{3}|…|^[$%<{\[]|^x+$|your[-_]"
    r"|^(?:my|the)?[-_]?(?:pass(?:word|wd)?|pwd|pw|token|secret|api[-_]?key)$"
)


def _spans(text: str) -> Iterator[tuple[int, int, str]]:
    for kind, hints, pattern in _SHAPES:
        if any(hint in text for hint in hints):
            for match in re.finditer(pattern, text, re.ASCII):
                start, end = match.span(match.lastindex or 0)
                before = text[max(start - 2, 0) : start]
                inside_word = not match.lastindex and re.search(r"(?<!\\)[A-Za-z0-9]\Z", before)
                if kind == "private key" or not (inside_word or re.search(_PLACEHOLDER, text[start:end])):
                    yield start, end, kind


def _separate_spans(text: str) -> Iterator[tuple[int, int, str]]:
    reached = 0
    for start, end, kind in sorted(_spans(text), key=lambda span: (span[0], -span[1])):
        if end > reached:
            yield max(start, reached), end, kind
            reached = end


def find(text: str) -> list[Credential]:
    """What looks like a credential, in order, with lines counted from 1."""
    found, line, position = [], 1, 0
    for start, end, kind in _separate_spans(text):
        line += text.count("\n", position, start)
        position = start
        found.append(Credential(kind, line, text[start:end]))
    return found


def redact(text: str) -> str:
    """The text with every credential replaced by `[redacted]`."""
    pieces, position = [], 0
    for start, end, _ in _separate_spans(text):
        pieces += [text[position:start], REDACTED]
        position = end
    return "".join(pieces) + text[position:]


def echoes(name: str, text: str) -> bool:
    """Whether a name that was made from `text`, such as a file's, holds part of a credential in it."""
    letters = re.sub(r"[\W_]", "", name.casefold())
    for credential in find(text):
        secret = re.sub(r"[\W_]", "", credential.value.casefold())
        if any(secret[start : start + 6] in letters for start in range(max(len(secret) - 5, 1))):
            return True
    return False
