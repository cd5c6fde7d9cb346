import random

import pytest

from memtool.code.fingerprint import Code, Fingerprint
from memtool.code.tokens import language_of


def is_same(name, old, new):
    known = Code(old, language_of(name)).fingerprint(1, 99, "0" * 10)
    assert Fingerprint.parse(str(known)) == known
    return bool(Code(new, language_of(name)).as_for(known).unchanged(known, 1))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.py", "x = f(a, b)", "x = f(\n    a,\n    b,  # why\n)"),
        ("a.py", "if a and b:\n    return c + d", "if (\n  a\n  and b\n):\n\treturn (\n c + d\n)"),
        ("a.py", "f(k='a b', d={1: c})", "f(\n k=(\n 'a '\n 'b'\n ),\n d={1: (\n c\n)},\n)"),
        ("a.js", "x = (a + b) * c", "x = (a + b)\n  * c"),
        ("a.py", "x = a + \\\n  b", "x = a+b"),
        ("a.py", "f('one two')", 'f("one "\n  "two")'),
        (
            "a.py",
            'def f():\n  """One two\n  three."""',
            'def f():\n    """\n    One\n    two three.\n    """',
        ),
        ("a.py", "# one two\n# three", "    # one\n    # two three"),
        ("a.js", "function f(a) { return g(a, 'b'); }", 'function f(a)\n{\n  return (\n g(a,\n "b",)\n);\n}'),
        ("a.c", "if (a) {\n  b(); /* old */\n}", "if (a) { b(); }"),
        ("a.rs", "fn f<'a>(x: &'a str) {}", "fn f<'a>(\n  x: &'a str,\n) {}"),
        ("a.sh", "cp -r a b", "  cp -r \\\n    a   b"),
        ("a.yml", "a:\n  b: 1", "a:\n    b: 1"),
        ("a.md", "It's one two\nthree, isn't it.", "It's one\ntwo three, isn't it."),
        ("a.lisp", "(defun f (a) (g a))", "(defun f (a)\n  (g a)\n)"),
    ],
)
def test_layout_alone_is_no_change(name, old, new):
    assert is_same(name, old, new)
    assert is_same(name, new, old)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.py", "if a:\n    b()\n    c()", "if a:\n    b()\nc()"),
        ("a.py", "x = 'a b'", "x = 'a  b'"),
        ("a.py", "x = 'a # b'", "x = 'a # c'"),
        ("a.py", "x = (a,)", "x = (a)"),
        ("a.py", "x = y[a,]", "x = y[a]"),
        ("a.py", "x = (a + b) * c", "x = a + b * c"),
        ("a.py", "x = (a, b), c", "x = a, b, c"),
        ("a.py", "f(k=(a + b)\n * c)", "f(k=a + b\n * c)"),
        ("a.py", "f = lambda: (a, b)", "f = lambda: a, b"),
        ("a.py", "x = not a", "x = nota"),
        ("a.py", "f\n(a)", "f(a)"),
        ("a.py", 'x = """a\n  b\n  c"""', 'x = """a\n  b\n    c"""'),
        ("a.js", "return a", "return\na"),
        ("a.js", "a // b\nc()\nd", "a // b c()\nd"),
        ("a.js", "x = /a b/", "x = /ab/"),
        ("a.js", "x = `a\n//b`", "x = `a\n//c`"),
        ("a.c", "x = a - -b;", "x = a--b;"),
        ("a.c", "f(); g();", "f(); /* g(); */"),
        ("a.sh", "rm -r /tmp/a", "rm -r / tmp/a"),
        ("a.sh", "echo a\necho b", "echo a echo b"),
        ("a.sh", "echo $#a", "echo $#b"),
        ("a.yml", "a:\n  b: 1\n  c: 2", "a:\n  b: 1\nc: 2"),
        ("a.css", "a .b {}", "a.b {}"),
    ],
)
def test_layout_that_has_a_meaning_is_a_change(name, old, new):
    assert not is_same(name, old, new)
    assert not is_same(name, new, old)


def test_any_text_can_be_tied_and_found_again():
    chance = random.Random(1)
    pieces = [*"()[]{},:;=#'\"`\\@ \t\n\n\n", '"""', "/*", "*/", "//", "return", "if", "a", "b", "é", "\n  "]
    for _ in range(1500):
        name = chance.choice(["a.py", "a.js", "a.sh", "a.yml", "a.txt"])
        text, other = ("".join(chance.choices(pieces, k=30)) for _ in range(2))
        code, start = Code(text, language_of(name)), chance.randint(1, 3)
        if known := code.fingerprint(start, start + 2, "0" * 10):
            assert code.as_for(known).unchanged(known, start), text
            edited = Code(text[:15] + other, language_of(name)).as_for(known)
            if span := edited.edited(known, 3):
                assert edited.lines(span)[0] <= edited.lines(span)[1], text
