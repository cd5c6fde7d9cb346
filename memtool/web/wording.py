"""The library's messages in the page's words: they name the page's controls, and no command-line flag."""

import re

_IN_THE_PAGE = {
    r"`memtool recall` and `memtool list` find ids": "search for it, or look under Deleted",
    r"`memtool history` (?:shows|lists)": "History shows",
    r"set keys with --set, or use `memtool edit`": "change it with Edit",
    r"`memtool forget --delete [^`]*` deletes it": "open it under Memories to delete it",
    r"`memtool update [^`]*--set lifecycle=pending`": "changing its lifecycle to pending with Edit",
    r"`memtool review[^`]*`": "Review",
    r"`memtool unarchive [^`]*`": "Unarchive",
    r"`memtool unprotect [^`]*`": "Unprotect",
    r"`memtool update --code` ties it": "Edit ties it",
    r"add --set memory=true": "add `memory: true` to its properties",
    r"go to one, or name the file with --file": "start `memtool look` in one",
    r"--keep (\w+) does not apply": r"keeping \1 does not apply",
}
# A whole command in backticks can be typed as it stands, and what is quoted is the user's own text.
_LITERAL = re.compile(r"`[^`]*`|(?<!\w)'[^']*'|\"[^\"]*\"")
_FLAG = re.compile(r"(?<!\S)--[a-z]")
_CLAUSE = re.compile(r"(?=; |, or |, which )")


def for_page(message: str) -> str:
    for pattern, words in _IN_THE_PAGE.items():
        message = re.sub(pattern, words, message)
    first, *rest = _CLAUSE.split(message)
    return first + "".join(clause for clause in rest if not _FLAG.search(_LITERAL.sub("", clause)))
