"""A memory-graph YAML patch. `apply` works out its changes, so this yields the patch as one record."""

import re
from collections.abc import Iterator

from memtool.exchange.origin import Origin
from memtool.exchange.records import Patch, Place, Skip
from memtool.exchange.rows import each_file, has_keys

EXPECTED = "a memory-graph patch: one YAML file with `nodes` or `edges`"
SCOPE = "memory-graph"
_LISTS = re.compile(r"""^["']?(?:nodes|edges)["']?[ \t]*:""", re.IGNORECASE | re.MULTILINE)


def recognise(origin: Origin) -> bool:
    if not origin.is_file:
        return False
    head = origin.head(origin.name)
    return bool(_LISTS.search(head)) or (
        head.startswith("{") and has_keys(head, "nodes", "id", "title|summary")
    )


def read(origin: Origin) -> Iterator[Patch | Skip]:
    names = [origin.name] if origin.is_file else []
    return each_file(names, lambda name: [Patch(Place(name), origin.text(name))])
