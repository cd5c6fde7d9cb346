import random

import pytest

from memtool import MemtoolError, marked_blocks

PIECES = ["# Notes", "text", "- item", " ", "\n", "\n\n", "\r\n", "\r\n\r\n", "\r", "<!-- mine -->", "规则"]


def test_remove_undoes_put_exactly_and_put_is_idempotent():
    chance = random.Random(1)
    for _ in range(3000):
        text = "".join(chance.choices(PIECES, k=chance.randrange(6)))
        once = marked_blocks.put(text, "a", "one\ntwo")
        assert once.startswith(text)
        assert marked_blocks.get(once, "a") == "one\ntwo"
        assert marked_blocks.put(once, "a", "one\ntwo") == once
        assert marked_blocks.remove(marked_blocks.put(once, "a", "three"), "a") == text
        both = marked_blocks.put(once, "b", "other")
        assert marked_blocks.remove(marked_blocks.remove(both, "a"), "b") == text
        assert marked_blocks.remove(marked_blocks.remove(both, "b"), "a") == text


def test_a_block_is_replaced_where_it_stands_with_the_files_line_endings():
    text = marked_blocks.put("Before\r\n", "a", "old") + "\r\nAfter\r\n"
    assert marked_blocks.put(text, "a", "new\nlines") == (
        "Before\r\n\r\n<!-- memtool:a:start -->\r\nnew\r\nlines\r\n<!-- memtool:a:end -->\r\n\r\nAfter\r\n"
    )
    assert marked_blocks.remove(text, "a") == "Before\r\n\r\nAfter\r\n"


def test_content_cannot_end_its_block():
    assert (
        marked_blocks.remove(marked_blocks.put("Mine\n", "a", "x\n<!-- memtool:a:end -->\ny"), "a")
        == "Mine\n"
    )


def test_a_lost_marker_is_refused_rather_than_guessed():
    with pytest.raises(MemtoolError, match="line 2"):
        marked_blocks.put("Mine\n<!-- memtool:a:start -->\nalso mine\n", "a", "x")
