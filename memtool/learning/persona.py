"""The persona: a short note on how the user works, built from preferences and approved rules.

The note's `generated` key remembers each line that was written, as `source-line` hashes. A line that is
still as it was written follows its source. Every other line, and every deletion, is the user's and stays,
so its record is kept even while the source is in review or archived.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from memtool import credentials, files, write
from memtool.errors import MemtoolError
from memtool.learning.rules.reading import saved_rules
from memtool.notes import edits, header, hidden
from memtool.notes.note import Note, note_id
from memtool.notes.parse import Parsed, parse_note
from memtool.operations import lookup
from memtool.policy import PERSONA, require_person
from memtool.recall.filters import select
from memtool.recall.projects import project_of
from memtool.text import clip, sha256_hash
from memtool.workspace import Workspace
from memtool.write import Change

_ID = note_id(PERSONA)
_LINES_IN_A_SECTION = 6
_LINK = re.compile(r" \(\[\[[^\[\]]*\]\]\)$", re.MULTILINE)
# A line goes where most of its words point, and in the last section if none do.
_SECTIONS = {
    "Stack": r"stack|tooling|p?npm|yarn|bun|pip|uv|poetry|cargo|python|rust|golang|java|kotlin|swift|ruby"
    r"|typescript|javascript|node|react|vue|svelte|django|rails|postgres\w*|mysql|sqlite|redis|docker|aws|php"
    r"|kubernetes|linux|macos|windows|n?vim|framework|librar(?:y|ies)|database|editor|框架|数据库|技术栈",
    "Coding style": r"coding|style|nam(?:e|ing)|tab|space|indent\w*|quote|semicolon|comment|docstring"
    r"|class(?:es)?|variable|type|hint|annotation|import|lint\w*|format\w*|\w+[_-]?case|exception"
    r"|function|print|logg\w+|return|代码|命名|注释|缩进|函数|类型|风格",
    "Communication": r"communication|answer|repl(?:y|ies)|respon\w+|expla\w+|concise|brief|terse|verbose|tone"
    r"|emoji|ask|question|summar\w+|apolog\w+|english|chinese|bullet|回答|回复|解释|中文|英文|简洁|语气",
    "Common tasks": r"workflow|task|deploy\w*|release|commit\w*|review|test|build|branch|merg\w+|push|pull"
    r"|migration|部署|发布|提交|测试|分支",
}


@dataclass(frozen=True)
class Persona:
    id: str
    path: str
    text: str  # the note's body
    changed: bool
    dry_run: bool


@dataclass(frozen=True)
class _Line:
    section: str
    text: str


def persona(ws: Workspace, *, dry_run: bool = False) -> Persona:
    """Build or refresh persona.md from preferences and approved rules, keeping the user's edits."""
    require_person(ws, "build the persona")
    with write.lock(ws), ws.one_scan():
        before = files.read_if_present(files.inside(ws.root, PERSONA))
        wanted = _shortlist(_offered(ws))
        if before is None and not wanted:
            return Persona(_ID, PERSONA, "", False, dry_run)
        data = before or edits.compose({"type": "persona", "created": ws.clock()}, "# Persona")
        parsed = _read(data)
        lines, written = _merged(parsed, wanted)
        text = "\n".join(lines)
        marks = {"generated": [f"{source}-{line}" for source, line in written.items()]}
        after = edits.edit(
            data, PERSONA, assign=marks, body=None if text == parsed.body.rstrip("\n") else text
        )
        change = Change(PERSONA, before, after)
        write.save(ws, [change], operation="persona", message="Build the persona", dry_run=dry_run)
    return Persona(_ID, PERSONA, text, after != before, dry_run)


def persona_text(ws: Workspace, *, own_only: bool = False) -> str:
    """The persona as it may be injected; empty if there is none. This writes nothing.

    Links are left out, and so are the lines whose source has been withdrawn or changed. With `own_only`,
    just the lines that the user wrote or reworded are left.
    """
    with ws.as_agent_sees(), ws.one_scan():
        note = ws.snapshot().get(_ID)
        if note is None or note.type != "persona" or note.lifecycle != "active":
            return ""
        parsed = parse_note(PERSONA, files.read_if_present(files.inside(ws.root, PERSONA)) or b"")
        standing = set() if own_only else {_hash(line.text) for line in _offered(ws).values()}
        withdrawn = set(_written(parsed.note).values()) - standing
        # Spans go first: a withdrawn line may hold the mark that opens one.
        lines = zip(parsed.body.split("\n"), hidden.strip(parsed.body).split("\n"), strict=True)
        text = "\n".join(shown for line, shown in lines if _hash(line) not in withdrawn)
        text = credentials.redact(ws.conceal_links(_LINK.sub("", text), PERSONA))
    text = re.sub(r"(?m)^## .*\s*(?=^## |\Z)", "", text)  # sections that are now empty
    return re.sub(r"^# Persona(?:\n|$)", "", text.strip()).strip()


def overruled(ws: Workspace, ids: Iterable[str]) -> set[str]:
    """Those of these notes whose line in the persona the user has deleted or reworded."""
    if (note := ws.snapshot().get(_ID)) is None or note.type != "persona":
        return set()
    parsed = parse_note(PERSONA, files.read_if_present(files.inside(ws.root, PERSONA)) or b"")
    present = set(map(_hash, parsed.body.split("\n")))
    changed = {source for source, line in _written(parsed.note).items() if line not in present}
    return {id for id in ids if _hash(id) in changed}


def _read(data: bytes) -> Parsed:
    parsed = parse_note(PERSONA, data)
    if parsed.note.type != "persona":
        # If the cause is a header that cannot be read, this raises and says so.
        edits.transform(data, PERSONA, lambda text: header.set_key(text, "type", "persona"))
        raise MemtoolError(
            f"{PERSONA} is an ordinary note; move it, or, if you wrote it, give it `type: persona`"
        )
    return parsed


def _offered(ws: Workspace) -> dict[str, _Line]:
    """A line for each source that holds in every project, by the hash of its id; the weightiest first."""
    with ws.as_agent_sees():  # they read the persona, so nothing that is hidden from them goes into it
        snapshot = ws.snapshot()
        preferences = sorted(
            select(ws, {"type": "preference"}),
            key=lambda note: (-(0.5 if note.importance is None else note.importance), note.id),
        )
        sources = [(note, snapshot.text(note)) for note in preferences]
        sources += [(snapshot.find(r.id), r.text) for r in saved_rules(ws, ("approved", "promoted"))]
    found = {}
    for note, text in sources:
        if not project_of(note.scope) and not re.search(r"[\[\]|#\n]", note.path):
            summary = _summary(text) or note.title
            line = f"- {summary} ({lookup.wikilink(ws.snapshot(whole=True).files, note.path)})"
            found[_hash(note.id)] = _Line(_section(summary, note.tags), line)
    return found


def _summary(text: str) -> str:
    """The first paragraph, on one line."""
    prose = re.sub(r"(?sm)<!--.*?-->|^```.*?(?:^```|\Z)|^#{1,6} [^\n]*", "", text).strip()
    return clip(re.sub(r"(?m)^\s*[-*] ", "", prose.partition("\n\n")[0]), 160)


def _section(text: str, tags: tuple[str, ...]) -> str:
    words = " ".join([text, *tags * 3]).lower()

    def votes(section: str) -> int:
        return len(re.findall(rf"(?<![a-z])(?:{_SECTIONS[section]})s?(?![a-z])", words))

    return max(reversed(_SECTIONS), key=votes)


def _shortlist(offered: dict[str, _Line]) -> dict[str, _Line]:
    taken: Counter[str] = Counter()
    kept = {}
    for source, line in offered.items():
        taken[line.section] += 1
        if taken[line.section] <= _LINES_IN_A_SECTION:
            kept[source] = line
    return kept


def _merged(parsed: Parsed, wanted: dict[str, _Line]) -> tuple[list[str], dict[str, str]]:
    """The note's new lines, and the new record of what was written."""
    earlier, present = _written(parsed.note), parsed.body.rstrip("\n").split("\n")
    # A source that has moved has a new id, and is known by its line.
    arrived = {_hash(line.text): source for source, line in wanted.items() if source not in earlier}
    earlier = {old if old in wanted else arrived.get(line, old): line for old, line in earlier.items()}
    source_of = {line: source for source, line in earlier.items()}
    written, lines = dict(earlier), []
    for line in present:
        if (source := source_of.get(_hash(line))) is None:
            lines.append(line)
        elif source in wanted:
            lines.append(wanted[source].text)
            written[source] = _hash(wanted[source].text)
        else:
            written.pop(source, None)
    for source, new in sorted(wanted.items(), key=lambda item: list(_SECTIONS).index(item[1].section)):
        if source not in earlier:
            _insert(lines, new)
            written[source] = _hash(new.text)
    return lines, written


def _insert(lines: list[str], new: _Line) -> None:
    """Add a line at the end of its section."""
    heading = f"## {new.section}"
    start = next((i for i, line in enumerate(lines) if line.strip().lower() == heading.lower()), None)
    if start is None:
        if lines[-1].strip():
            lines.append("")
        lines += [heading, "", new.text]
        return
    end = next((i for i in range(start + 1, len(lines)) if re.match("#{1,2} ", lines[i])), len(lines))
    while not lines[end - 1].strip():
        end -= 1
    lines[end:end] = [new.text] if lines[end - 1].startswith("- ") else ["", new.text]


def _written(note: Note) -> dict[str, str]:
    return {source: line for source, _, line in (item.partition("-") for item in note.values("generated"))}


def _hash(text: str) -> str:
    """A line's link is left out, since `move` rewrites it."""
    return sha256_hash(_LINK.sub("", text.strip()), 8)
