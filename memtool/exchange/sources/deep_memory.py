"""A deep-memory or auto-skill workspace: category files of `## 🔧` entries, and cold notes."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

from memtool.exchange.origin import Origin
from memtool.exchange.records import BadRecordError, Draft, Jotting, LeftOut, Place, Skip, fingerprint
from memtool.exchange.rows import Row, converted, each_file, has_keys, json_rows
from memtool.exchange.sources import markdown
from memtool.notes.blocks import mask_code
from memtool.notes.dates import parse_date
from memtool.notes.names import anchor, clean_tags, slug

_STORES = {"knowledge-base": "knowledge", "experience": "experience"}
_KINDS = ("knowledge", "experience", "both")
_ENTRY = re.compile(r"^##[^\S\n]*🔧\ufe0f?[^\S\n]*", re.MULTILINE)
_LABEL = re.compile(r"^\*\*([^*:：\n]{1,40})(?:[:：]\*\*|\*\*[:：])[ \t]*(.*)\n?", re.MULTILINE)
_LABELS = {"日期": "date", "技能": "skill", "專案": "project", "项目": "project", "關鍵字": "keywords"}
_MOVED_TO_HEADER = ("date", "skill", "project", "keywords")


def is_workspace(origin: Origin) -> bool:
    if origin.is_file:
        head = origin.head(origin.name)
        is_category = _ENTRY.search(head) and _LABEL.search(head)  # many a README has such a heading
        return bool(is_category) or (
            not markdown.is_markdown(origin) and has_keys(head, "topic", "content", "date|skill|quality")
        )
    marks = {"cold-notes/raw.jsonl", *(f"{store}/_index.json" for store in _STORES)}
    return any(_rooted(origin, name).lower() in marks for name in origin.members) or any(
        _store(origin, name) and _ENTRY.search(origin.head(name)) for name in origin.named(".md")
    )


def read_workspace(origin: Origin) -> Iterator[Draft | Jotting | Skip | LeftOut]:
    is_cold = (
        origin.is_file and not markdown.is_markdown(origin) and has_keys(origin.head(origin.name), "content")
    )
    categories: dict[str, Row] = {}
    indexes = [name for name in origin.members if name.endswith("_index.json") and _store(origin, name)]
    for found in converted(converted(json_rows(origin, indexes), _index_items), partial(_located, origin)):
        if isinstance(found, Skip):
            yield found
        else:
            categories[found[0]] = found[1]
    pages = [
        name for name in markdown.files(origin) if _store(origin, name) or (origin.is_file and not is_cold)
    ]
    names = dict.fromkeys([*categories, *pages])
    hot = list(each_file(names, lambda name: _entries(origin, name, categories.get(name))))
    cold = [
        name for name in origin.members if is_cold or _rooted(origin, name).lower() == "cold-notes/raw.jsonl"
    ]
    yield from _with_promotions(hot, converted(json_rows(origin, cold), partial(_cold_note, origin)))


def _rooted(origin: Origin, name: str) -> str:
    """The path in the workspace, also when only one of its folders was given."""
    return name if "/" in name else f"{origin.name}/{name}"


def _store(origin: Origin, name: str) -> str:
    return _STORES.get(_rooted(origin, name).partition("/")[0].lower(), "")


def _with_promotions(
    hot: list[Draft | Skip | LeftOut], cold: Iterable[Jotting | Skip]
) -> Iterator[Draft | Jotting | Skip | LeftOut]:
    """An entry names the line of the cold note it was made from. Lines shift, so the words must agree."""
    citing: dict[int | str, list[Draft]] = defaultdict(list)
    for draft in (record for record in hot if isinstance(record, Draft)):
        for line in re.findall(r"raw\.jsonl#L(\d{1,9})", draft.text):
            citing[int(line)].append(draft)
            citing[draft.title].append(draft)
    origins = defaultdict(list)
    for entry in cold:
        if isinstance(entry, Jotting):
            made = [d for d in citing[entry.place.line] if d.title == entry.title or entry.text in d.text]
            for draft in made or [d for d in citing[entry.title] if entry.text in d.text]:
                origins[draft.place].append(entry.source)
                entry = replace(entry, fields={**entry.fields, "reviewed": "yes"})
        yield entry
    for record in hot:
        yield (
            replace(record, links={"related": origins[record.place]}) if isinstance(record, Draft) else record
        )


def _index_items(index: Row) -> list[Row]:
    return index.rows("categories", "skills")


def _located(origin: Origin, item: Row) -> Iterator[tuple[str, Row]]:
    file = item.need("file").replace("\\", "/")
    for name in map(posixpath.normpath, (posixpath.join(posixpath.dirname(item.place.file), file), file)):
        if name in origin.members and name.lower().endswith(".md"):
            yield name, item
            return
    raise BadRecordError(f"it lists {file!r}, which is missing, not Markdown, or outside the folder")


def _entries(origin: Origin, name: str, listed: Row | None) -> Iterator[Draft | LeftOut]:
    """The entries of a category file. What precedes them is a note too, if it says more than a title."""
    text, listed = origin.text(name), listed or Row(Place(name), {}, origin.reporter)
    stem = posixpath.basename(name).rpartition(".")[0]
    store = _store(origin, name) or ("experience" if stem.startswith("skill-") else "knowledge")
    category = (listed.word("id", "skill_id") or stem).removeprefix("skill-")
    prose = mask_code(text)
    starts = [match.start() for match in _ENTRY.finditer(prose)]
    line = 1
    for start, end in zip([0, *starts], [*starts, len(text)], strict=True):
        place, chunk = Place(name, line), text[start:end]
        line += chunk.count("\n")
        if heading := _ENTRY.match(chunk):
            title = chunk[heading.end() :].partition("\n")[0]
            start += heading.end() + len(title)
        elif re.search(r"(?m)^(?![#>]|<!--).*\w" if starts else r"(?m)^(?!#).*\w", chunk):
            title = listed.word("title") or category
        else:
            heading_lines = sum(bool(part.strip()) for part in chunk.split("\n"))
            yield LeftOut("line", "the heading of a category file", heading_lines)
            continue
        body, labels = _labelled(text[start:end], prose[start:end], place, origin)
        skill = labels.word("skill") or (category if store == "experience" else "")
        fields = {
            "type": "experience" if store == "experience" else "insight",
            "tags": list(clean_tags([*labels.tags("keywords"), *listed.tags("keywords")])),
            "created": labels.date("date"),
            "skill": skill,
            "project": labels.word("project"),
        }
        source, title = f"deep-memory:{store}/{category}#{anchor(title[:200])}", " ".join(title.split())
        yield Draft(place, source, body, title or category, f"{store}/{slug(category)}", fields)


def _labelled(text: str, prose: str, place: Place, origin: Origin) -> tuple[str, Row]:
    """An entry's body, and the labelled lines that move from it into the frontmatter."""
    values: dict[str, str] = {}
    kept, position = [], 0
    for match in _LABEL.finditer(prose):
        key, value = _LABELS.get(match[1].strip(), match[1].strip().lower()), text[slice(*match.span(2))]
        if key not in _MOVED_TO_HEADER or key in values or not value.strip():
            continue
        values[key] = value.replace("`", "")
        if key == "date" and not parse_date(value):  # the line stays, since a remark follows the date
            words = re.sub(r"[(（，]", " ", value).split()[:6]
            beginnings = (" ".join(words[:count]).rstrip(",;") for count in range(len(words), 0, -1))
            values[key] = next(filter(parse_date, beginnings), value)
        else:
            kept.append(text[position : match.start()])
            position = match.end()
    body = "".join([*kept, text[position:]]).strip().removesuffix("\n---").rstrip()
    return body, Row(place, values, origin.reporter)


def _cold_note(origin: Origin, row: Row) -> Iterator[Jotting]:
    text, topic, skill = row.need("content"), row.word("topic"), row.word("skill")
    kind = row.word("memory_type").lower()
    if kind not in _KINDS:
        kind = "knowledge" if skill.lower() in ("", "general", "deep-memory") else "experience"
    moment, project = _moment(row), row.word("project")
    when = f"{moment:%Y-%m-%d %H:%M}" if moment else ""
    source = f"deep-memory:cold-notes#{fingerprint(f'{when} {topic} {text}')}"
    moment = moment or parse_date(origin.members[row.place.file].day) or datetime.now()
    reviewed = row.word("quality").lower() == "reviewed"
    fields = {
        "tags": ", ".join(row.tags("tags")),
        "skill": skill,
        "kind": kind,
        "reviewed": "yes" if reviewed else "",
    }
    scope = f"projects/{slug(project)}" if project else ""
    yield Jotting(row.place, source, text, topic, scope, moment, fields)


def _moment(row: Row) -> datetime | None:
    """On the writer's own clock, so that the entry is the same in whatever zone it is imported."""
    day, time = row.word("date", "timestamp"), row.word("time")
    if not day:
        return None
    if not (moment := parse_date(day)):
        raise BadRecordError(f"the date {day[:60]!r} is ambiguous or unreadable; write it as 2026-03-01")
    return parse_date(f"{moment:%Y-%m-%d} {time}") or moment if time else moment
