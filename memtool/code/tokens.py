"""Source text as tokens that stay the same when it is only re-indented, re-wrapped or commented.

Layout that carries meaning is kept: spaces inside strings, the nesting of Python and YAML, the ends of
a shell script's lines. A language that is not known keeps its comments and the gaps between its words.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

_DOUBLE = r'"(?:[^"\\\n]|\\.)*"'
_SINGLE = r"'(?:[^'\\\n]|\\.)*'"
_TRIPLE = r'"""(?:[^"\\]|\\.|"(?!""))*+"""' + r"|'''(?:[^'\\]|\\.|'(?!''))*+'''"
_QUOTED = rf"(?<!\w)(?:{_DOUBLE}|{_SINGLE})"  # an apostrophe in prose opens nothing
_BACKTICKS = r"`(?:[^`\\]|\\.)*+`"
_REGEX = r"(?:(?<=[(=,:])|(?<=[(=,:] ))/(?![/* ])(?:[^/\\\n]|\\.)+/"
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_HASH = r"(?<!\S)#(?![!{])[^\n]*"
_NEVER = "(?!)"
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
_TIGHT = _OPENING | _CLOSING | {",", ";"}  # a gap beside these means nothing
_KEYWORDS = frozenset("return in and or not if elif else while yield assert for is await".split())  # noqa: SIM905
_CONDITIONS = frozenset(("if", "elif", "while", "with"))
_BEFORE_VALUE = _CONDITIONS | {"=", ":", "=>", "return", "import"}


@dataclass(frozen=True)
class Language:
    name: str
    comment: str = _NEVER
    string: str = _QUOTED
    gaps: bool = False  # whether `a -b` differs from `a-b`
    lines: bool = False  # whether the end of a line, outside brackets, ends a statement
    nesting: bool = False  # whether indentation does the work of braces
    any_quote: bool = False  # whether 'a' and "a" are the same


PYTHON = Language(
    "python", r"#[^\n]*", rf"[rRbBuUfF]{{0,2}}(?:{_TRIPLE}|{_DOUBLE}|{_SINGLE})", False, True, True, True
)
TEXT = Language("text", gaps=True)
COMMENTS = Language("comments", r"(?<!\S)(?:#+|//+|/\*+|\*+/?(?!\S))", _NEVER, gaps=True)
_SUFFIXES = {
    PYTHON: "py pyi pyw pyx bzl",
    Language("javascript", _SLASHES, f"{_DOUBLE}|{_SINGLE}|{_BACKTICKS}|{_REGEX}", any_quote=True): (
        "js jsx mjs cjs ts tsx mts cts"
    ),
    Language("c", _SLASHES, f"{_TRIPLE}|{_DOUBLE}|{_SINGLE}|`[^`]*`"): (
        "c h cc cpp cxx hh hpp cs java kt kts scala swift go dart groovy gradle proto zig json jsonc"
    ),
    Language("php", _SLASHES, r'"(?:[^"\\]|\\.)*+"' + r"|'(?:[^'\\]|\\.)*+'"): "php",
    Language("rust", _SLASHES, r'"(?:[^"\\]|\\.)*+"' + r"|'(?:[^'\\]|\\.)'"): "rs",
    Language("sql", r"--[^\n]*|/\*.*?(?:\*/|\Z)", rf"'[^']*'|{_DOUBLE}"): "sql",
    Language("script", _HASH, f"{_TRIPLE}|{_DOUBLE}|{_SINGLE}", gaps=True, lines=True): (
        "sh bash zsh fish rb rake ex exs toml tf ini cfg conf dockerfile"
    ),
    Language("indented", _HASH, gaps=True, lines=True, nesting=True): "yaml yml mk makefile nim coffee gd",
    Language("offside", gaps=True, lines=True, nesting=True): "hs elm fs sass pug haml",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def suffix_of(path: str) -> str:
    """The ending of a file's name, or all of a name such as Makefile."""
    return path.rpartition("/")[2].rpartition(".")[2].lower()


def language_of(path: str) -> Language:
    return _LANGUAGES.get(suffix_of(path), TEXT)


def related_suffixes(paths: Iterable[str]) -> tuple[str, ...]:
    """The endings of the files that code from these could have moved to: those in the same language."""
    lists = (_SUFFIXES.get(language_of(path), suffix_of(path)).split() or [""] for path in paths)
    return tuple({ending for endings in lists for ending in endings})


@dataclass
class Row:
    """A line that has tokens."""

    first: int  # the position of its first token
    line: int
    last_line: int  # later than `line` if a bracket that was left out closes further down
    indent: int
    step: str  # how it follows the row above, where that has a meaning: a new statement, and how deep


@dataclass
class Source:
    language: Language
    tokens: list[str] = field(default_factory=list)  # each row's `step` is a token too, just before the row
    rows: list[Row] = field(default_factory=list)

    def end(self, row: int) -> int:
        """The position after a row's last token."""
        if row + 1 == len(self.rows):
            return len(self.tokens)
        return self.rows[row + 1].first - bool(self.rows[row + 1].step)


@cache
def _pattern(language: Language) -> re.Pattern[str]:
    other = r"\w+|\+\+|--|&&|\|\||[=!<>]=|=>|\*\*|\\[^\n]|\S"
    return re.compile(
        rf"([^\S\n]*+)(?:({language.string})|({language.comment})|(\\?\n)|({other}))", re.DOTALL
    )


def read(text: str, language: Language) -> Source:
    reader = _Reader(language)
    for gap, string, comment, newline, token in _pattern(language).findall(f"{text.rstrip()}\n"):
        if token:
            reader.add(token, gap)
        elif newline:
            reader.end_line(continued=newline != "\n")
        elif string:
            reader.add_string(string, gap)
        else:
            reader.line += comment.count("\n")
    reader.unwrap("")
    return reader.source


class _Reader:
    def __init__(self, language: Language) -> None:
        self.language, self.source = language, Source(language)
        self.tokens, self.rows = self.source.tokens, self.source.rows
        self.line = 1
        self.is_new_line = self.is_new_statement = True
        self.depths = [0]  # the indentation of each open block
        self.brackets: list[list[int]] = []  # for each open one, its position and its count of commas
        self.group: tuple[int, int] | None = None  # the same for one just closed, if it may only wrap a value
        self.string_at = -1  # the position of the latest string of one line

    def end_line(self, *, continued: bool) -> None:
        self.line += 1
        self.is_new_line = True
        if not continued:
            self.is_new_statement = not self.brackets or self.is_new_statement

    def add(self, token: str, gap: str) -> None:
        tokens = self.tokens
        if self.group:
            self.unwrap(token)
        if token in _CLOSING:
            self._close(token)
        if self.is_new_line:
            self._begin_row(len(gap.expandtabs()))
            gap = " "
        if token in _OPENING:
            self.brackets.append([len(tokens), 0])
        elif token == ",":
            if self.brackets:
                self.brackets[-1][1] += 1
        elif gap and self.language.gaps and tokens and token not in _TIGHT and tokens[-1] not in _TIGHT:
            token = " " + token
        tokens.append(token)

    def add_string(self, string: str, gap: str) -> None:
        is_python = self.language is PYTHON
        body = string.lstrip("rRbBuUfF") if is_python else string
        prefix = string[: len(string) - len(body)].lower().replace("u", "")
        if is_python and body[:3] in ('"""', "'''") and self.is_new_statement:
            self._add_lines(['"""', *body[3:-3].split("\n"), '"""'], gap, as_words=True)
        elif "\n" in string:
            self._add_lines(["", *string.split("\n"), ""], gap, as_words=False)
        elif self.language.any_quote and body[0] in "'\"" and body[:3] not in ('"""', "'''"):
            body = body[1:-1] if "r" in prefix else body[1:-1].replace("\\'", "'").replace('\\"', '"')
            follows_string = is_python and self.string_at == len(self.tokens) - 1 >= 0
            if follows_string and not self.is_new_statement and self.tokens[-1].startswith(f'{prefix}"'):
                self.tokens[-1] += body  # a long string that was cut in two
                self.rows[-1].last_line = self.line
            else:
                self.add(f'{prefix}"{body}', gap)
                self.string_at = len(self.tokens) - 1
        else:
            self.add(string, gap)

    def _add_lines(self, parts: list[str], gap: str, *, as_words: bool) -> None:
        """A string of several lines, between two marks: a docstring's words, or else its dedented lines."""
        opening, *lines, closing = parts
        margin = min((len(line) - len(line.lstrip()) for line in lines[1:] if line.strip()), default=0)
        self.add(opening or lines[0], gap)
        indent = self.rows[-1].indent + 1
        for number, line in enumerate(lines):
            self.line += bool(number)
            pieces = line.split() if as_words else [f"\n{line[margin:]}"] * bool(number)
            if number and pieces:
                self.rows.append(Row(len(self.tokens), self.line, self.line, indent, ""))
            self.tokens += pieces
        self.tokens.append(closing)
        self.rows[-1].last_line = self.line

    def _begin_row(self, indent: int) -> None:
        step = ""
        if self.language.lines and self.is_new_statement:
            step = "\n"
            while self.language.nesting and indent < self.depths[-1]:
                step += "<"
                self.depths.pop()
            if self.language.nesting and indent > self.depths[-1]:
                step += ">"
                self.depths.append(indent)
        elif self.language.name == "javascript" and self.tokens[-1:] == ["return"]:
            step = "\n"  # it returns nothing
        if step:
            self.tokens.append(step)
        self.rows.append(Row(len(self.tokens), self.line, self.line, indent, step))
        self.is_new_line = self.is_new_statement = False

    def _close(self, bracket: str) -> None:
        """Leave out the comma that a formatter puts before a bracket, unless it makes a tuple of one."""
        if not self.brackets:
            return
        (at, commas), tokens = self.brackets.pop(), self.tokens
        before = tokens[at - 1] if at else ""
        follows_value = (before.isidentifier() and before not in _KEYWORDS) or before in _CLOSING
        is_tuple = bracket == ("]" if follows_value else ")") and self.language is PYTHON
        if tokens[-1] == "," and (commas > 1 or not is_tuple):
            self._remove(len(tokens) - 1)
        is_value = before in (_BEFORE_VALUE if self.language is PYTHON else _BEFORE_VALUE - _CONDITIONS)
        may_be_bare = not commas or (self.language is PYTHON and not self.brackets and before != ":")
        if bracket == ")" and is_value and may_be_bare and at + 1 < len(tokens) and not self.language.gaps:
            self.group = (at, commas)

    def unwrap(self, following: str) -> None:
        """Leave out parentheses around all of a value, which a formatter adds in order to wrap it."""
        if not self.group:
            return
        (opening, commas), self.group = self.group, None
        if self.language is PYTHON:
            ends = self.is_new_statement or (following == ":" and not self.brackets)
        else:
            ends = self.is_new_line and following.isidentifier()
        if ends or following in ("", ";") or (not commas and (following == "," or following in _CLOSING)):
            self._remove(len(self.tokens) - 1)
            self._remove(opening)

    def _remove(self, position: int) -> None:
        del self.tokens[position]
        self.string_at = -1
        rows = self.rows
        for row in reversed(rows):
            if row.first <= position:
                break
            row.first -= 1
        if rows[-1].first == len(self.tokens):
            rows[-2].last_line = rows[-1].line
            rows.pop()
