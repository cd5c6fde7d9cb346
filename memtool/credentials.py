"""Recognising credentials, which must not enter a history that is permanent and pushed.

`find` refuses writes and holds files back, so it reports only what is a credential by its shape.
`redact` costs less when it is wrong, so it also hides what the surrounding words call a secret.
"""

import re
from collections.abc import Iterable, Iterator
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

# A development service's login, which every tutorial prints: `postgres:postgres@localhost`.
_STOCK_LOGIN = (
    r"(?i)://(?:([\w-]+):\1|[\w-]*:(?:postgres(?:ql)?|mysql|redis|mongo|root|admin|guest|test|dev|example"
    r"|changeme))@(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\]|host\.docker\.internal|[a-z][\w-]*)"
    r"(?![\w@-]|\.\w)"
)

# One argument of a command, or one value of a setting.
_VALUE = (
    r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]|\\"(?=\w)){1,500}+)\\?"|'(?P<single>[^'\n]{1,500}+)'"""
    r"""|[`"']?(?P<bare>[^\s"'`]{1,500}+))"""
)
_IN_COMMAND = r"\b(?:[^\n|;]|(?<=\\)\n){0,400}?\s"
_USER = r"[^\s:\"']{0,100}:"
# Text in lower case that must be present, and what comes before a secret.
_INTRODUCTIONS = (
    (("mysql", "mariadb", "7z"), rf"\b(?:mysql\w*|mariadb[\w-]*|7za?){_IN_COMMAND}-p"),
    (("sshpass",), r"\bsshpass\s+-p ?"),
    (("mongo", " login"), rf"\b(?:mongo\w*|(?:docker|podman|az|oc|cf|registry) login){_IN_COMMAND}-p[ =]?"),
    (("redis-cli",), rf"\bredis-cli{_IN_COMMAND}-a "),
    (("sqlcmd", "zip", "mosquitto"), rf"\b(?:sqlcmd|(?:un)?zip|mosquitto_\w+){_IN_COMMAND}-P ?"),
    (("ldap",), rf"\bldap[a-z]+{_IN_COMMAND}-w ?"),
    (("smbclient",), rf"\bsmbclient{_IN_COMMAND}-U ?[^\s%]{{1,100}}%"),
    (("htpasswd",), r"\bhtpasswd -\w*b\w* \S+ \S+ "),
    (("curl",), rf"\bcurl{_IN_COMMAND}(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =])[\"']?{_USER}"),
    (("http ", "https "), rf"\bhttps? (?:\S+ ){{0,6}}(?:-a|--auth)[ =][\"']?{_USER}"),
    (
        ("sudo", "-stdin", "chpasswd"),
        r"\becho (?:-n )?(?=[^|\n]{1,200}\|[^|\n]{0,200}(?:sudo -S|-stdin|chpasswd))",
    ),
    (("pass:",), r"-pass\w* pass:"),
    (
        ("--", "-storepass", "-keypass"),
        r"(?<![\w-])(?:--(?!no-|ask-)(?:\w+-){0,3}"
        r"(?:pass(?:word|wd|phrase)?|token|secret|(?:api|access|secret)-?key)"
        r"|-(?:store|key)pass)[ =](?!-|(?:to|is|and|or|flag|option|for)\b(?![#-]))",
    ),
    (("authorization",), r"(?i:authorization[\"']?\s?[:=]\s?[\"']?(?:basic|bearer|token|api-?key) )"),
    (("cookie:",), r"\bCookie: (?=[\w.-]+=)"),
    (
        ("identified", "password"),
        r"(?i:\bidentified (?:with \w+ )?by |\b(?:with|encrypted|login) password )(?=['\"])",
    ),
    (("login",), r"\bmachine \S+\s+login \S+\s+password "),
)
_PASSWORD = r"pass(?:word|wd|phrase|code)|secret|(?<![a-z])(?:pass|pwd|pw)"
_KEY = r"token|key|key_base|credentials?|auth|salt"
_SETTING = (
    rf"(?<![\w.-])(?P<name>[\w.-]{{0,60}}?(?i:(?P<password>{_PASSWORD})|{_KEY})(?:_[A-Z\d]{{1,5}}|\d)?)"
    rf"(?:\\?[\"']\]?|\*\*)?(?P<sign>[ \t]{{0,9}}(?:=>|:=|=(?!=)|:(?![:/]))(?:\*\*)?[ \t]{{0,9}})(?={_VALUE})"
)
_SETTING_HINTS = ("pass", "pw", "secret", "token", "key", "credential", "auth", "salt")
# In lower case. It finds what `_SETTING` finds and more, and is much quicker.
_ROUGH_SETTING = rf"(?:{'|'.join(_SETTING_HINTS)})\w{{0,20}}+[\\\"'\]* \t]{{0,14}}+[=:]"
_SENTENCE_HINTS = (
    *("passw", "passphrase", "passcode", "pw", "secret", "token"),
    *("api key", "access key", "license key", "密", "口令"),
)
_ELEMENT = r"(?i)<(\w{0,20}(?:password|secret|token|apikey))>([^<\n]{1,200})</\1>"
_SENTENCE = (
    r"(?i:\b(?:pass(?:word|phrase|code|wd|wort)|pwd?|secret|token|(?:api|access|secret|license) key)"
    r"(?P<verb>(?: (?:for|of|on|to) (?:[\w.@'-]+ ){0,3}?[\w.@'-]+)?"
    r" (?:is|ist|was|to|should be)(?: now| still)?:?)? "
    rf"|(?P<chinese>(?:密码|口令|密钥)[是为:： ]+))(?={_VALUE})"
)
# Where a secret would go, but standing for it: a variable, a template, or what is hidden already.
_REFERENCE = (
    r"\$[{(]|\$[A-Z_][A-Z_\d]*\b|\$[a-z_:]+\b|%\w+%|%\(?\w*\)?s$"
    r"|[<{\[]|[*.…]{3}|…|(?i:x{3,}\W*$|your[-_ ])|\W*$"
)
_CODE = (
    r"[A-Za-z_][\w.]*[(\[<]|[A-Za-z_]+(?:\??\.[A-Za-z_]+)+\W*$|[~.]{0,2}/[\w.-]+(?:/|$)|https?://"
    r"|(?i:true|false|yes|no|none|null|nil|undefined|str|string|bool|boolean|int|bytes|text|any|required"
    r"|optional|await|new)\W*$"
)
_SHAPE_HINTS = {hint for _, hints, _ in _SHAPES for hint in hints}
_CONTEXT_HINTS = {*_SETTING_HINTS, *_SENTENCE_HINTS, *(hint for hints, _ in _INTRODUCTIONS for hint in hints)}


def find(text: str) -> list[Credential]:
    """What looks like a credential, in order, with lines counted from 1."""
    found, line, position = [], 1, 0
    for start, end, kind in _without_overlaps(_spans_by_shape(text)):
        line += text.count("\n", position, start)
        position = start
        found.append(Credential(kind, line, text[start:end]))
    return found


def redact(text: str, mark: str = REDACTED, *, keep_lines: bool = False) -> str:
    """The text with `mark` in place of every credential, and of whatever it calls a password or token.

    With `keep_lines`, the line breaks inside a secret stay, so that later lines keep their numbers.
    """
    pieces: list[str] = []
    position = 0
    for start, end, _ in _without_overlaps([*_spans_by_shape(text), *_spans_by_context(text)]):
        if start > position or not pieces:  # secrets that touch share one mark
            pieces += [text[position:start], mark]
        if keep_lines:
            pieces.append("\n" * text.count("\n", start, end))
        position = end
    return "".join(pieces) + text[position:]


def called_secret(text: str) -> set[str]:
    """The values that only the words around them show to be secrets. `redact` hides them; `find` does not."""
    return {text[start:end] for start, end, _ in _spans_by_context(text)}


def echoes(name: str, text: str) -> bool:
    """Whether a name that was made from `text`, such as a file's, holds part of a credential in it."""
    letters = re.sub(r"[\W_]", "", name.casefold())
    for credential in find(text):
        secret = re.sub(r"[\W_]", "", credential.value.casefold())
        if any(secret[start : start + 6] in letters for start in range(max(len(secret) - 5, 1))):
            return True
    return False


def _spans_by_context(text: str) -> Iterator[tuple[int, int, str]]:
    """What a command's option, a setting's name or a sentence says is a secret."""
    lower = text.lower()
    present = set(filter(lower.__contains__, _CONTEXT_HINTS))
    spans = []
    for hints, before in _INTRODUCTIONS if present else ():
        if not present.isdisjoint(hints):
            spans += [_value(match) for match in re.finditer(before + _VALUE, text)]
    if not present.isdisjoint(_SETTING_HINTS) and re.search(_ROUGH_SETTING, lower):
        spans += [_value(match) for match in re.finditer(_SETTING, text) if _sets_secret(match)]
    if "</" in text:
        spans += [match.span(2) for match in re.finditer(_ELEMENT, text)]
    if not present.isdisjoint(_SENTENCE_HINTS):
        spans += [_value(match) for match in re.finditer(_SENTENCE, text) if _states_secret(match)]
    for start, end in spans:
        if not re.match(_REFERENCE, text[start:end]):
            yield start, end, "password"


def _value(match: re.Match[str]) -> tuple[int, int]:
    """Where the value is, without its quotes or the punctuation of the sentence around it."""
    if not (bare := match["bare"]):
        return match.span("double" if match["double"] else "single")
    bare = re.split(r"[;&](?=[A-Za-z_ ]+=)|[，。；]", bare, maxsplit=1)[0]  # the next in a connection string
    return match.start("bare"), match.start("bare") + len(bare.rstrip(".,;:)}\\"))


def _is_random(value: str, shortest: int) -> bool:
    """Unlike a word or a name: one piece of ASCII, with letters and also digits or signs."""
    is_mixed = re.search(r"[A-Za-z]", value) and re.search(r"\d|[!@#$%^&*+]\w", value)
    return bool(is_mixed) and len(value) >= shortest and value.isascii() and " " not in value


def _sets_secret(match: re.Match[str]) -> bool:
    start, end = _value(match)
    name, sign, value = match["name"], match["sign"], match.string[start:end]
    if (match["bare"] and re.match(_CODE, value)) or value.lower() in name.lower():
        return False
    is_variable = name.isupper() and sign == "="
    if not match["password"]:
        if re.search(r"(?i)(?:token|(?:api|access|secret|private|master|encryption|signing)[_-]?key)$", name):
            return is_variable or _is_random(value, 8)
        return name.lower() != "key" and _is_random(value, 16)
    if name.lower() == "pass" or name == "PWD":  # of a test, and the working folder
        return _is_random(value, 6)
    ends_line = bool(re.match(r"[ \t\r]*(?:\n|\Z)", match.string[end : end + 20]))
    return not match["bare"] or sign == "=" or ends_line or value.isdigit() or _is_random(value, 4)


def _states_secret(match: re.Match[str]) -> bool:
    start, end = _value(match)
    value, is_password = match.string[start:end], bool(match["chinese"]) or match[0][0] in "pP"
    if match["bare"] and re.match(_CODE, value):
        return False
    if not is_password:
        return _is_random(value, 12)
    is_quoted = bool(match["verb"]) and not match["bare"]
    return is_quoted or _is_random(value, 6) or (value.isdigit() and len(value) >= 4)


def _spans_by_shape(text: str) -> Iterator[tuple[int, int, str]]:
    present = set(filter(text.__contains__, _SHAPE_HINTS))
    for kind, hints, pattern in _SHAPES if present else ():
        if not present.isdisjoint(hints):
            for match in re.finditer(pattern, text, re.ASCII):
                start, end = match.span(match.lastindex or 0)
                before = text[max(start - 2, 0) : start]
                inside_word = not match.lastindex and re.search(r"(?<!\\)[A-Za-z0-9]\Z", before)
                if kind == "password in a URL" and re.compile(_STOCK_LOGIN).match(text, match.start()):
                    continue
                if kind == "private key" or not (inside_word or re.search(_PLACEHOLDER, text[start:end])):
                    yield start, end, kind


def _without_overlaps(spans: Iterable[tuple[int, int, str]]) -> Iterator[tuple[int, int, str]]:
    reached = 0
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > reached:
            yield max(start, reached), end, kind
            reached = end
