"""What is left of a private note in the copy that a team gets."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from memtool.code.ties import Tie
from memtool.notes import header, hidden, titles
from memtool.notes.blocks import mask_code
from memtool.notes.dialects import Dialect
from memtool.notes.links import LinkSpan, conceal_links, find_links
from memtool.notes.note import Link, Note, strings
from memtool.operations.edges import EDGES
from memtool.teams import SHARED_AS
from memtool.text import spliced

# Only these keys leave. Any other may hold what was never meant for others.
_KEPT = (
    *("title", "type", "tags", "aliases", "description", "summary", "created", "updated", "expires"),
    *("confidence", "importance", "skill", "paths", "code", "saved_by", "source", *EDGES),
)
_BOOKKEEPING = ("memory", "lifecycle", "approved", "approved_at", "proposal", titles.CHECKSUM_KEY, SHARED_AS)
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TRANSCRIPT = re.compile(
    r"(?<![^\s`'\"(<\[])[^\s`'\"()<>\[\]]*?"
    r"(?:\.claude[/\\]projects|\.codex[/\\](?:archived_)?sessions|\.gemini[/\\]tmp|agent-transcripts)"
    r"[/\\][^\s`'\"()<>\[\]]*\.(?:jsonl?|txt)\b(?::\d+)?"
)


@dataclass
class Cleaner:
    """Cleans one note."""

    note: Note
    dialect: Dialect
    target: Callable[[Link], str | None]  # a link's target in the team's vault; None if it has none there
    project: Callable[[str], str | None]  # the team's name for a project; None if it may not be named
    left_out: dict[str, None] = field(default_factory=dict)  # in words, in order

    def text(self, text: str) -> str:
        """Without hidden spans, comments, the paths of conversations, and links to what is not shared."""
        text = self._noting("comments and <private> spans", text, hidden.strip(text))
        comments = ((*found.span(), "") for found in _HTML_COMMENT.finditer(mask_code(text)))
        text = self._noting("comments and <private> spans", text, spliced(text, comments))
        text = self._noting("the paths of conversations", text, _TRANSCRIPT.sub("(a conversation)", text))
        unshared = {each.link.target for each in self._links(text) if self.target(each.link) is None}
        concealed = conceal_links(text, lambda link: link.target in unshared, self.dialect)
        text = self._noting("links to notes that are not shared", text, concealed)
        links = self._links(text)
        return spliced(text, ((it.start, it.end, it.spell(self.target(it.link) or "")) for it in links))

    def _links(self, text: str) -> list[LinkSpan]:
        return [
            each for each in find_links(mask_code(text), self.dialect._replace(vault="")) if each.link.target
        ]

    def _noting(self, what: str, before: str, after: str) -> str:
        if before != after:
            self.left_out[what] = None
        return after

    def parts(self, content: str, *, derived_title: bool) -> tuple[dict[str, object], str]:
        """The copy's keys and body. A title that was made from the text is made again from what is left."""
        body = whole = header.split(content).body
        if (cleaned := self.text(body)) != body:
            without_end_spaces = re.sub(r"(?m)(?<=\S) $", "", cleaned)
            body = re.sub(r"\n{3,}", "\n\n", without_end_spaces).strip("\n").removeprefix(" ")
        written = replace(
            self.note, fields={key.lower(): value for key, value in header.read(content).items()}
        )
        fields = {key: value for key in _KEPT if (value := self._value(key, written.fields.get(key)))}
        for key, value in written.fields.items():
            if value and key not in fields and key not in _BOOKKEEPING:
                self.left_out[f"the key {key}"] = None
        if derived_title or titles.is_derived(written) or written.text("title") == titles.title_from(whole):
            fields |= titles.derived_keys(titles.current_title("Note", body))
        return fields, body

    def _tie(self, entry: str) -> str:
        """`shop//pay.py` with the team's name for that project."""
        if not (tie := Tie.parse(entry)).project:
            return entry
        if name := self.project(tie.project):
            return str(replace(tie, project=name))
        self.left_out["ties to the code of private projects"] = None
        return ""

    def _value(self, key: str, value: object) -> object:
        items = [self.text(item).strip() for item in strings(value)]
        if key in EDGES:
            items = [item for item in items if self._links(item)]
        elif key == "source":
            items = [item for item in items if re.fullmatch(r"https?://\S+", item)]
        elif key == "code":
            items = list(map(self._tie, items))
        elif key in ("confidence", "importance") and (number := getattr(self.note, key)) is not None:
            return number
        elif key in ("created", "updated", "expires") and items:
            return getattr(self.note, key)
        return [item for item in items if item] if isinstance(value, list) else "".join(items)
