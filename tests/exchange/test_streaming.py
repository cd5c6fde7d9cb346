"""Reading JSON records one at a time."""

import io
import json
import random

import pytest

from memtool.exchange import json_stream
from memtool.exchange.records import BadRecordError


def read(text, limit=10**6):
    found = json_stream.values(io.StringIO(text).read, limit)
    return [(line, "bad" if isinstance(value, BadRecordError) else value) for line, value in found]


def random_value(chance, depth=0):
    if depth > 2 or (depth and chance.random() < 0.4):
        text = "".join(chance.choices('a "\\\n[]{},é🔧', k=chance.choice([3, 3, 3000])))
        return chance.choice([text, text, None, True, 1.5e-7, -12])
    items = [random_value(chance, depth + 1) for _ in range(chance.randrange(4))]
    return items if depth and chance.random() < 0.5 else {f"k{n}": item for n, item in enumerate(items)}


@pytest.mark.parametrize("seed", range(20))
def test_records_are_those_that_json_gives_wherever_a_read_ends(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(json_stream, "_CHUNK", chance.choice([1, 100, 5000]))
    records = [random_value(chance) for _ in range(12)]
    style = {"indent": chance.choice([None, 2]), "ensure_ascii": chance.random() < 0.5}
    for text in (
        json.dumps(records, **style),
        json.dumps({"count": 1, "results": records, "next": {"page": [2]}}, **style),
        json.dumps({"meta": {}, "data": {"memories": records}}, **style),
        "\n".join(json.dumps(record, **style) for record in records),
    ):
        assert [value for _, value in read(text)] == records


@pytest.mark.parametrize("seed", range(10))
def test_a_record_over_the_limit_costs_no_other(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(json_stream, "_CHUNK", 50)
    records = [random_value(chance) for _ in range(12)]
    expected = [record if len(json.dumps(record)) <= 2000 else "bad" for record in records]
    assert [value for _, value in read(json.dumps(records), 2000)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"a": 1}, {"a": oops, "b": "]"}, {"a": 3},]', [(1, {"a": 1}), (1, "bad"), (1, {"a": 3})]),
        ('[\n  {"a": "open,\n  {"a": 2}\n]', [(2, "bad"), (3, {"a": 2})]),
        ('[\n  {\n    "a": [1\n  ,\n  {"a": 2}\n]', [(2, "bad"), (5, {"a": 2})]),
        ('["a", oops]', [(1, "a"), (1, "bad")]),
        ('[{"a": 1},\n{"a": "cut', [(1, {"a": 1}), (2, "bad")]),
        ('[{"a": 1},\n', [(1, {"a": 1}), (2, "bad")]),
        ('{"a":\n{"a": 2}\n{"a": 3}', [(1, "bad"), (2, {"a": 2}), (3, {"a": 3})]),
        ('{"a": 1}\n[INFO] started\n{"a": 3}', [(1, {"a": 1}), (2, "bad"), (3, {"a": 3})]),
        ('{"a": 1}\n[1, 2\n{"a": 3}', [(1, {"a": 1}), (2, "bad"), (3, {"a": 3})]),
        ('{"results": [{"a": 1}], "next": 2}\n{"results": ["b"]}', [(1, {"a": 1}), (2, "b")]),
        ('{"a": 1}\n\ufeff{"a": 2}\0\0', [(1, {"a": 1}), (2, {"a": 2})]),
        pytest.param("[" + "[" * 10**5 + "]" * 10**5 + ', "a"]', [(1, "bad"), (1, "a")], id="deep"),
        pytest.param('{"a": ' + "9" * 5000 + '}\n"b"', [(1, "bad"), (2, "b")], id="long number"),
    ],
)
def test_reading_goes_on_after_a_fault(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize("seed", range(12))
def test_an_unbalanced_quote_or_bracket_in_a_list_on_one_line_costs_no_other_record(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(json_stream, "_CHUNK", chance.choice([300, 5000]))
    shapes = [
        lambda n: f"memory {n}, and more",
        lambda n: {"id": n, "text": 'a "b", {c}', "tags": ["x", "y", "z"]},
        lambda n: {
            "id": n,
            "messages": [{"id": -1, "text": "x"}, {"id": -2, "parts": ["p", "q"]}, {"id": -3}],
        },
        lambda n: {chance.choice(["text", "content"]): f"memory {n}"},
    ]
    records, at = [shapes[seed % 4](n) for n in range(6)], seed % 5
    good, others = json.dumps(records[at]), records[:at] + records[at + 1 :]
    broken = [good[:place] + good[place + 1 :] for place, sign in enumerate(good) if sign in '"[]{}']
    broken += [good[:place] + sign + good[place:] for place in range(len(good) + 1) for sign in '"[]{}']
    start, end = ('{"results": [', '], "next": null}') if seed % 3 == 0 else ("[", "]")
    for bad in broken:
        text = start + ", ".join(bad if n == at else json.dumps(r) for n, r in enumerate(records)) + end
        found = [value for _, value in read(text)]
        assert [value for value in found if value in others] == others, text
        assert len(found) > len(others), text
        if isinstance(records[at], dict):  # a piece of the broken record does not pass for a memory
            assert not [value for value in found if isinstance(value, str) and value != "bad"], text
