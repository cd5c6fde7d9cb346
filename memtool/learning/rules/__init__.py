"""Standing instructions for agents: reading, approving and promoting them."""

# Moved; the rest goes once nothing imports it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memtool.learning.rules.reading import Overlap as Overlap
    from memtool.learning.rules.reading import Rule as Rule
    from memtool.learning.rules.reading import approved_rules as approved_rules
    from memtool.learning.rules.reading import stale_rules as stale_rules
else:

    def __getattr__(name):
        from importlib import import_module

        if module := {
            "Overlap": "reading",
            "Rule": "reading",
            "stale_rules": "reading",
            "approved_rules": "reading",
        }.get(name):
            return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(name)
