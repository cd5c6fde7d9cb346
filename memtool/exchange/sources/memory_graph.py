"""A memory-graph patch, which is yielded as one record, since `apply` works out its changes."""

import re
from collections.abc import Iterator

from memtool.exchange.origin import Origin
from memtool.exchange.records import PatchFile, Place, Skip
from memtool.exchange.rows import each_file, has_keys

_LISTS = re.compile(r"""^["']?(?:nodes|edges)["']?[ \t]*:""", re.IGNORECASE | re.MULTILINE)


def is_patch(origin: Origin) -> bool:
    if not origin.is_file:
        return False
    head = origin.head(origin.name)
    return bool(_LISTS.search(head)) or (
        head.startswith("{") and has_keys(head, "nodes", "id", "title|summary")
    )


def read_patch(origin: Origin) -> Iterator[PatchFile | Skip]:
    names = [origin.name] if origin.is_file else []
    return each_file(names, lambda name: [PatchFile(Place(name), origin.text(name))])
