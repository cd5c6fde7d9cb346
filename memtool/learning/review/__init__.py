"""The one queue of all that awaits a person's decision."""

# Moved; the rest goes once nothing imports it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memtool.learning.review.counts import ReviewCounts as ReviewCounts
    from memtool.learning.review.counts import review_counts as review_counts
    from memtool.learning.review.decisions import Decision as Decision
    from memtool.learning.review.items import ReviewItem as ReviewItem
else:

    def __getattr__(name):
        from importlib import import_module

        if module := {
            "ReviewCounts": "counts",
            "review_counts": "counts",
            "Decision": "decisions",
            "ReviewItem": "items",
        }.get(name):
            return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(name)
