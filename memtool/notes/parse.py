"""From a file's bytes to its notes and passages. Nothing here fails: what is wrong becomes a Problem.

Lines of the form `key:: value` straight under the heading are an entry's fields, as in Obsidian's Dataview.
"""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from memtool.notes import header, links
from memtool.notes.blocks import Block, cut_passages, find_blocks, mask_code
from memtool.notes.links import find_links, find_tags
from memtool.notes.names import anchor, clean_tags
from memtool.notes.note import JOURNAL, Link, Note, Origin, Passage, Problem, strings
from memtool.text import is_binary, read_text

_JOURNAL = re.compile(r"(?:^|/)journal/(\d{4}-\d\d-\d\d)\.md$", re.IGNORECASE)
_HEADING = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?(?:\s+|$)(.*)")
FIELD = re.compile(r"(\w[\w-]*)::[ \t]*(.*)")


@dataclass(frozen=True)
class Entry:
    anchor: str  # unique in its file
    heading: str
    time: str
    topic: str
    fields: dict[str, str]
    start: int  # lines of the body, from 0: the heading, the text after the fields, and the end
    text_start: int
    end: int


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


KEY = "auto_title"  # a checksum of the derived title; a title that is changed by hand no longer matches it
_LONGEST_TITLE = 70


def title_from(text: str, skipped: Collection[str] = ()) -> str:
    """A title for a text that has none: its first sentence, cut at a word, outside the `skipped` lines."""
    text = links.strip(text[:4000]).strip().removeprefix("**What went wrong:** ")
    lines = (line for line in text.splitlines() if re.search(r"\w", line) and line[:3] != "```")
    line = next((line for line in lines if line.strip() not in skipped), text.strip()[:_LONGEST_TITLE])
    line = re.sub(r"^\s*(?:(?:#{1,6}|[-*+>]|\d+[.)]|\[.\])\s+)*", "", line)
    line = re.sub(r"!?\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]", r"\1", line)
    line = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", line)
    line = " ".join(re.sub(r"`|\*\*", "", line).split())
    if sentence := re.match(r"(.{10,}?(?<!\.\w)[.!?](?= [^a-z])|.{4,}?[。！？])", line):
        line = sentence[0]
    if len(line) <= _LONGEST_TITLE:
        return line.rstrip(".。:") or line
    cut = line[:_LONGEST_TITLE]
    return (cut.rpartition(" ")[0] if " " in cut[_LONGEST_TITLE // 2 :] else cut).rstrip(",;:") + "…"


def derived(title: str) -> dict[str, object]:
    """The header keys for a title that came from the text."""
    return {"title": title, KEY: checksum(title)}


def checksum(title: str) -> str:
    return f"t{zlib.crc32(title.strip().encode(errors='replace')):08x}"


def retitled(note: Note, origin: Origin, body: str) -> Note:
    """A note that has no checksum of its title, but whose history shows the title to be derived."""
    if not origin.title or note.text("title") != origin.title:
        return note
    title = following(origin.title, body)
    return replace(note, title=title, fields=note.fields | {"title": title})


def following(title: str, body: str) -> str:
    """What a derived title is for the text as it now stands. A template's headings say nothing."""
    if title == title_from(body):
        return title
    headings = {line.strip() for line in body[:4000].splitlines() if re.match(r"#{2,6} ", line)}
    return title_from(body, headings) or title


_DATED_NAME = re.compile(r"\d{4}-\d\d-\d\d")
_BRACKETED = re.compile(r"\[\[([^\[\],\n]+)")


@dataclass(frozen=True)
class Parsed:
    """One note, or one journal entry."""

    note: Note
    body: str
    passages: tuple[Passage, ...]
    unreadable: bool = False  # its frontmatter is broken, so its state is unknown


def parse_note(path: str, data: bytes) -> Parsed:
    """The file itself, without its entries or problems."""
    parsed = parse_file(path, data)[0]
    return parsed[0] if parsed else Parsed(Note(path[:-3], path, path[:-3], {}), "", ())


def parse_file(path: str, data: bytes) -> tuple[list[Parsed], list[Problem]]:
    """The file as a note, followed by its entries if it is a journal. A binary file gives none."""
    text = read_text(data)
    if is_binary(text):
        return [], [Problem(path, 0, "binary", "not a text file, so it is not searched")]
    parts, problems = header.split(text), []
    body, first_line = parts.body, parts.head.count("\n") + 1
    try:
        fields = _lowered(header.read(text))
    except header.HeaderError as error:
        fields = {}
        problems.append(Problem(path, error.line, "header", f"{error}; the text is still searched"))
    lines, blocks = body.split("\n"), find_blocks(body)
    prose = mask_code(body, blocks)
    name = path.rpartition("/")[2][:-3]
    if (dated := _DATED_NAME.match(name)) and not {"created", "date"} & fields.keys():
        fields["date"] = dated[0]
    note = Note(path[:-3], path, "", fields)
    if note.text(KEY) == checksum(note.text("title")):
        fields["title"] = following(note.text("title"), body)
    title = note.text("title") or _first_heading(blocks) or name
    note = replace(note, title=" ".join(title.split())[:300])
    day = journal_day(path)
    entries = find_entries(lines, blocks) if day else []
    if entries:
        note = replace(note, fields={"type": JOURNAL} | fields, title=note.text("title") or name)
        blocks_of = _by_entry(blocks, entries)
        masked = prose.split("\n")
        blocks = [block for block in blocks if block.start < entries[0].start]
        prose = "\n".join(masked[: entries[0].start])
    note = _with_links_and_tags(note, prose, first_line, parts.head)
    passages = list(cut_passages(lines, blocks, first_line))
    if problems and 0 < len(parts.header) <= header.LARGEST_HEADER:
        unread = parts.header.split("\n")
        passages += cut_passages(unread, [Block(0, len(unread))], parts.opening.count("\n") + 1)
    for key in ("description", "summary"):
        if (about := note.text(key)[:1000]) and about not in body:
            passages.append(
                Passage("", parts.head.count("\n", 0, parts.head.lower().find(f"\n{key}") + 1) + 1, about)
            )
    if entries and all(block.level for block in blocks):
        passages = []
    elif not passages:
        passages = [Passage("", 1, note.title)]
    found = [Parsed(note, body, tuple(passages), bool(problems))]
    for entry in entries:
        own = {"created": f"{day}T{entry.time}:00", **entry.fields, "type": JOURNAL}
        inherited = {key: fields[key] for key in ("lifecycle",) if key in fields}
        line = first_line + entry.start
        item = Note(
            f"{note.id}#{entry.anchor}", path, entry.topic or entry.heading, inherited | own, line=line
        )
        item = _with_links_and_tags(item, "\n".join(masked[entry.start : entry.end]), line, "")
        cut = [
            replace(p, heading=entry.heading) for p in cut_passages(lines, blocks_of[entry.start], first_line)
        ]
        text = "\n".join(lines[entry.text_start : entry.end]).strip()
        found.append(Parsed(item, text, tuple(cut or [Passage(entry.heading, line, item.title)])))
    return found, problems


def _first_heading(blocks: Sequence[Block]) -> str:
    """The heading that names the whole note. `## Options`, further down or among its like, names a part."""
    headings = [block for block in blocks if block.heading]
    if not headings:
        return ""
    first = headings[0]
    opens_all = first is blocks[0] and all(other.level > first.level for other in headings[1:])
    return first.heading if first.level == 1 or opens_all else ""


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


def _with_links_and_tags(note: Note, prose: str, first_line: int, head: str) -> Note:
    links = [*_header_links(note.fields, head), *(f.link for f in find_links(prose, first_line=first_line))]
    declared: list[str] = []
    for key in ("tags", "tag"):
        value = note.fields.get(key)
        spaced = isinstance(value, str) and not re.search("[,;]", value)  # `tags: a b` is two tags
        declared += str(value).split() if spaced else strings(value)
    return replace(note, links=tuple(links), tags=clean_tags([*declared, *find_tags(prose)]))


def _header_links(fields: dict[str, Any], head: str) -> Iterator[Link]:
    if "[[" not in head or not fields:
        return
    bracketed, lines = {name.strip() for name in _BRACKETED.findall(head)}, _link_lines(head)
    for key, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, list):  # YAML reads an unquoted [[link]] as a list in a list
                inner = strings(item[0] if item and isinstance(item[0], list) else item)
                item = f"[[{', '.join(inner)}]]" if inner and inner[0] in bracketed else ""
            for found in find_links(item, key=key) if isinstance(item, str) else ():
                target = found.link.target
                yield replace(found.link, line=lines.get((key, target)) or lines.get(("", target), 1))


def _link_lines(head: str) -> dict[tuple[str, str], int]:
    """The line on which each target first stands under each key, and under "" in the whole header."""
    lines: dict[tuple[str, str], int] = {}
    key = ""
    for number, line in enumerate(head.split("\n"), 1):
        key = line.partition(":")[0].lower() if line[:1].isalnum() else key
        for found in find_links(line):
            lines.setdefault((key, found.link.target), number)
            lines.setdefault(("", found.link.target), number)
    return lines
