"""Agents' past conversations: finding, reading and searching their transcripts."""

# Moved; the rest goes once nothing imports it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memtool.learning.conversations.searching import search as search
else:

    def __getattr__(name):
        from importlib import import_module

        if module := {"search": "searching"}.get(name):
            return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(name)
