"""From a file's bytes to its notes and passages. Nothing here fails: what is wrong becomes a Problem.

A journal is also cut into entries. Lines of the form `key:: value` straight under an entry's heading are its
fields, as in Obsidian's Dataview.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from memtool.notes import header, titles
from memtool.notes.blocks import Block, cut_passages, find_blocks, mask_code
from memtool.notes.dates import day_in_name, day_names
from memtool.notes.dialects import MARKDOWN, Dialect
from memtool.notes.links import find_links
from memtool.notes.names import anchor, clean_tags, page_name
from memtool.notes.note import (
    CREATED_KEYS,
    JOURNAL,
    UPDATED_KEYS,
    Link,
    Note,
    Passage,
    Problem,
    note_id,
    note_name,
    strings,
)
from memtool.notes.tags import find_tags
from memtool.text import is_binary, read_text

_JOURNAL = re.compile(r"(?:^|/)journal/(\d{4}-\d\d-\d\d)\.md$", re.IGNORECASE)
_HEADING = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?(?:\s+|$)(.*)")
FIELD = re.compile(r"(\w[\w-]*)::[ \t]*(.*)")
_PROPERTIES = re.compile(r"\s*+(?:- )?((?:[ \t]*\w[\w-]*::.*(?:\n|$))+)")
_PAGE_KEYS = {"title", "alias", "tags", "description", *CREATED_KEYS, *UPDATED_KEYS}
_BRACKETED = re.compile(r"\[\[([^\[\],\n]+)")


@dataclass(frozen=True)
class Parsed:
    """One note, or one journal entry."""

    note: Note
    body: str
    passages: tuple[Passage, ...]
    unreadable: bool = False  # its frontmatter is broken, so its state is unknown


@dataclass(frozen=True)
class Entry:
    """Where one entry of a journal is: from a heading such as `## 09:30 Topic` to the next."""

    anchor: str  # unique in its file
    heading: str
    time: str
    topic: str
    fields: dict[str, str]
    start: int  # lines of the body, from 0: the heading, the text after the fields, and the end
    text_start: int
    end: int


def parse_note(path: str, data: bytes) -> Parsed:
    """The file itself, without its entries or problems."""
    parsed = parse_file(path, data)[0]
    return parsed[0] if parsed else Parsed(Note(note_id(path), path, note_id(path), {}), "", ())


def parse_file(path: str, data: bytes, dialect: Dialect = MARKDOWN) -> tuple[list[Parsed], list[Problem]]:
    """The file as a note, followed by its entries if it is a journal. A binary file gives none."""
    text = read_text(data)
    if is_binary(text):
        return [], [Problem(path, 0, "binary", "not a text file, so it is not searched")]
    parts, problems = header.split(text), []
    try:
        fields = _lowered(header.read_parts(parts))
    except header.HeaderError as error:
        fields = {}
        problems.append(Problem(path, error.line, "header", f"{error}; the text is still searched"))
    body, first_line = parts.body, parts.head.count("\n") + 1
    lines, blocks = body.split("\n"), find_blocks(body)
    prose = mask_code(body, blocks)
    note = _titled_note(path, _page_properties(body, dialect) | fields, body, blocks, dialect)

    parsed_entries: list[Parsed] = []
    if entries := find_entries(lines, blocks) if journal_day(path) else []:
        masked, blocks_of = prose.split("\n"), _by_entry(blocks, entries)
        note = replace(
            note, fields={"type": JOURNAL} | note.fields, title=note.text("title") or note_name(path)
        )
        parsed_entries = [
            _parse_entry(note, entry, lines, masked, blocks_of[entry.start], first_line, dialect)
            for entry in entries
        ]
        # The journal itself keeps only what stands above its first entry.
        blocks = [block for block in blocks if block.start < entries[0].start]
        prose = "\n".join(masked[: entries[0].start])

    note = _with_links_and_tags(note, prose, first_line, parts.head, dialect)
    passages = [*cut_passages(lines, blocks, first_line), *_header_passages(note, parts, bool(problems))]
    if entries and all(block.level for block in blocks):
        passages = []
    elif not passages:
        passages = [Passage("", 1, note.title)]
    return [Parsed(note, body, tuple(passages), bool(problems)), *parsed_entries], problems


def _page_properties(body: str, dialect: Dialect) -> dict[str, Any]:
    """What the `key:: value` lines that open a Logseq page say of its names, tags and dates.

    `private::` counts in every dialect, so that privacy does not hang on a marker file.
    """
    found: dict[str, Any] = {}
    for key, value in FIELD.findall(opening[1]) if (opening := _PROPERTIES.match(body)) else ():
        if (key := key.lower()) == "private" or (dialect.named_pages and key in _PAGE_KEYS):
            items = re.findall(r"\[\[([^\[\]]+)\]\]|([^,，#\[\]\s][^,，#\[\]]*)", value)
            found[key] = (
                [(one or other).strip() for one, other in items] if key in ("alias", "tags") else value
            )
    return found


def _titled_note(
    path: str, fields: dict[str, Any], body: str, blocks: Sequence[Block], dialect: Dialect
) -> Note:
    """It adds to `fields` the date in the file's name, and brings a derived title up to date."""
    name = note_name(path)
    note = Note(note_id(path), path, "", fields)
    if (day := day_in_name(name)) and not note.created:
        fields.setdefault("date" if "date" not in fields else "created", day)
    if titles.is_derived(note):
        fields["title"] = titles.current_title(note.text("title"), body)
    title = note.text("title")
    if dialect.named_pages and not title:
        title = next(iter(day_names(name)), page_name(path))
    title = title or _first_heading(blocks) or name
    return Note(note.id, path, " ".join(title.split())[:300], fields)


def _header_passages(note: Note, parts: header.Parts, is_unreadable: bool) -> Iterator[Passage]:
    """What is searched of the frontmatter: its description, or all of it if it is broken."""
    if is_unreadable and 0 < len(parts.header) <= header.LARGEST_HEADER:
        lines = parts.header.split("\n")
        yield from cut_passages(lines, [Block(0, len(lines))], parts.opening.count("\n") + 1)
    for key in ("description", "summary", "desc"):
        if (about := note.text(key)[:1000]) and about not in parts.body:
            start = parts.head.lower().find(f"\n{key}") + 1
            yield Passage("", parts.head.count("\n", 0, start) + 1, about)


def journal_day(path: str) -> str | None:
    return found[1] if (found := _JOURNAL.search(path)) else None


def find_entries(lines: Sequence[str], blocks: Sequence[Block]) -> list[Entry]:
    headed = [(b, found) for b in blocks if b.level == 2 and (found := _HEADING.match(b.heading))]
    ends = [*(block.start for block, _ in headed[1:]), len(lines)]
    entries = []
    seen: Counter[str] = Counter()
    for (block, found), end in zip(headed, ends, strict=False):
        fields, position = {}, block.end
        while position < end and (field := FIELD.fullmatch(lines[position])):
            fields[field[1].lower()] = field[2].strip()
            position += 1
        name = anchor(block.heading)
        while seen[name]:
            seen[name] += 1
            name = f"{name}-{seen[name]}"
        seen[name] = 1
        time = f"{int(found[1]):02}:{found[2]}"
        entries.append(Entry(name, block.heading, time, found[3], fields, block.start, position, end))
    return entries


def _parse_entry(
    journal: Note,
    entry: Entry,
    lines: list[str],
    masked: list[str],
    blocks: list[Block],
    first_line: int,
    dialect: Dialect,
) -> Parsed:
    """`lines` are the journal's body, `masked` the same without code, and `blocks` the entry's own."""
    inherited = {"lifecycle": journal.fields["lifecycle"]} if "lifecycle" in journal.fields else {}
    created = f"{journal_day(journal.path)}T{entry.time}:00"
    fields = {**inherited, "created": created, **entry.fields, "type": JOURNAL}
    line = first_line + entry.start
    note = Note(f"{journal.id}#{entry.anchor}", journal.path, entry.topic or entry.heading, fields, line=line)
    note = _with_links_and_tags(note, "\n".join(masked[entry.start : entry.end]), line, "", dialect)
    passages = [replace(each, heading=entry.heading) for each in cut_passages(lines, blocks, first_line)]
    text = "\n".join(lines[entry.text_start : entry.end]).strip()
    return Parsed(note, text, tuple(passages or [Passage(entry.heading, line, note.title)]))


def _first_heading(blocks: Sequence[Block]) -> str:
    """The heading that names the whole note. `## Options`, further down or among its like, names a part."""
    headings = [block for block in blocks if block.heading]
    if not headings:
        return ""
    first = headings[0]
    is_above_all = all(other.level > first.level for other in headings[1:])
    return first.heading if is_above_all and (first.level == 1 or first is blocks[0]) else ""


def _by_entry(blocks: Sequence[Block], entries: Sequence[Entry]) -> dict[int, list[Block]]:
    """Each entry's blocks, without its heading and fields, by the line at which it starts."""
    starts = {entry.start: entry for entry in entries}
    grouped: dict[int, list[Block]] = {start: [] for start in starts}
    entry = None
    for block in blocks:
        entry = starts.get(block.start, entry)
        if entry and block.end > entry.text_start:
            grouped[entry.start].append(replace(block, start=max(block.start, entry.text_start)))
    return grouped


def _lowered(fields: dict[str, Any]) -> dict[str, Any]:
    """Keys in lower case, as Obsidian compares them. One that is already so wins."""
    return {key.lower(): value for key, value in fields.items()} | {
        key: value for key, value in fields.items() if key.islower()
    }


def _with_links_and_tags(note: Note, prose: str, first_line: int, head: str, dialect: Dialect) -> Note:
    in_body = (found.link for found in find_links(prose, dialect, first_line=first_line))
    links = [*_header_links(note.fields, head, dialect), *in_body]
    declared: list[str] = []
    for key in ("tags", "tag"):
        value = note.fields.get(key)
        spaced = isinstance(value, str) and not re.search("[,;]", value)  # `tags: a b` is two tags
        declared += str(value).split() if spaced else strings(value)
    tags = clean_tags([*declared, *find_tags(prose, dialect)])
    return replace(note, links=tuple(links), tags=tags) if links or tags else note


def _header_links(fields: dict[str, Any], head: str, dialect: Dialect) -> Iterator[Link]:
    if not fields or not any(sign in head for sign in ("[[", "](", "obsidian://")):
        return
    bracketed, lines = {name.strip() for name in _BRACKETED.findall(head)}, _link_lines(head, dialect)
    for key, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, list):  # YAML reads an unquoted [[link]] as a list in a list
                inner = strings(item[0] if item and isinstance(item[0], list) else item)
                item = f"[[{', '.join(inner)}]]" if inner and inner[0] in bracketed else ""
            for found in find_links(item, dialect, key=key) if isinstance(item, str) else ():
                target = found.link.target
                yield replace(found.link, line=lines.get((key, target)) or lines.get(("", target), 1))


def _link_lines(head: str, dialect: Dialect) -> dict[tuple[str, str], int]:
    """The line on which each target first stands under each key, and under "" in the whole header."""
    lines: dict[tuple[str, str], int] = {}
    key = ""
    for number, line in enumerate(head.split("\n"), 1):
        key = line.partition(":")[0].lower() if line[:1].isalnum() else key
        for found in find_links(line, dialect):
            lines.setdefault((key, found.link.target), number)
            lines.setdefault(("", found.link.target), number)
    return lines
