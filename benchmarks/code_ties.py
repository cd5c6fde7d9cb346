"""How often `check` is wrong on real histories, and what it costs: python benchmarks/code_ties.py FOLDER

Releases are downloaded into FOLDER with pip. The judge is Python's `ast`, which the checker does not use.
"""

import argparse
import ast
import json
import keyword
import os
import random
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from collections import Counter
from dataclasses import replace
from io import BytesIO
from itertools import pairwise, product
from pathlib import Path

from processes import MEMTOOL, in_turns

from memtool import Vault
from memtool.code import new_ties
from memtool.code.checker import Checker
from memtool.code.ties import Tie
from memtool.code.tree import Tree, blob_name

CHECKOUT = Path(__file__).parents[1]
RELEASES = {"click": "7.0 7.1.2 8.0.0 8.1.0 8.1.7 8.2.0", "django": "3.2 4.0 4.1 4.2"}
STEP = 30  # commits of this repository between tying and checking


def git(*arguments, cwd):
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    return subprocess.check_output(["git", *identity, *arguments], cwd=cwd)


def releases(folder, package):
    for version in RELEASES[package].split():
        if not (
            wheels := list(folder.glob(f"[{package[0]}{package[0].upper()}]{package[1:]}-{version}-*.whl"))
        ):
            download = ["download", "-q", "--no-deps", "-d", folder / "new", f"{package}=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            wheels = [file.rename(folder / file.name) for file in (folder / "new").iterdir()]
        with zipfile.ZipFile(wheels[0]) as wheel:
            yield {name: wheel.read(name) for name in wheel.namelist() if name.endswith(".py")}


def history():
    for commit in git("rev-list", "--reverse", "HEAD", cwd=CHECKOUT).decode().split()[STEP::STEP]:
        with tarfile.open(fileobj=BytesIO(git("archive", commit, cwd=CHECKOUT))) as archive:
            yield {
                each.name: archive.extractfile(each).read() for each in archive if each.name.endswith(".py")
            }


def functions(path, data):
    """By file, qualified name and turn: each function's tree and lines. Docstrings count word by word."""
    found, turns = {}, Counter()

    def visit(node, names):
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        if is_function or isinstance(node, ast.ClassDef):
            names = (*names, node.name)
            if text := ast.get_docstring(node):
                node.body[0].value.value = " ".join(text.split())
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, names)
        if is_function:
            turns[names] += 1
            start = min(each.lineno for each in (node, *node.decorator_list))
            found[path, names, turns[names]] = (ast.dump(node), start, node.end_lineno)

    try:
        visit(ast.parse(data), ())
    except (SyntaxError, ValueError):
        return {}
    return found


def lay_out(top, files):
    for file in top.rglob("*.py"):
        if file.relative_to(top).as_posix() not in files:
            file.unlink()
    for path, data in files.items():
        if not (top / path).exists() or (top / path).read_bytes() != data:
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(data)
    git("add", "-A", cwd=top)
    git("commit", "-qm", "Next", "--allow-empty", cwd=top)


def replay(versions, top, most, verbose):
    """Tie functions of one version and check them in the next. Files that stayed the same are left out."""
    top.mkdir()
    git("init", "-q", cwd=top)
    counts = Counter()
    for old, new in pairwise(versions):
        differing = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
        before, after = (
            {key: each for path in differing for key, each in functions(path, files.get(path, b"")).items()}
            for files in (old, new)
        )
        # A function has moved if its tree now stands under a name that did not have it.
        arrived = {}
        for key, (tree, *_) in after.items():
            if before.get(key, [None])[0] != tree:
                arrived.setdefault(tree, []).append(key)
        keys = random.Random(0).sample(sorted(before), min(most, len(before)))
        lay_out(top, old)
        made = new_ties.make(Tree(str(top)), [Tie(key[0], *before[key][1:]) for key in keys])
        ties = [Tie.parse(str(tie)) for tie in made]
        lay_out(top, new)
        for key, tie, place in zip(keys, ties, Checker(str(top)).check(ties), strict=True):
            tree, lines = before[key][0], (place.path, place.start, place.end)
            homes = [key] if after.get(key, [None])[0] == tree else []
            if not homes and (key not in after or key[2] > 1):
                homes = arrived.get(tree, [])
            is_wrong = (place.state == "fresh") != bool(homes)
            if homes:
                counts.update(unchanged=1, moved=homes[0][0] != key[0], false_alarms=is_wrong)
                counts["misplaced"] += not is_wrong and lines not in [(at[0], *after[at][1:]) for at in homes]
            else:
                counts.update(changed=1, missed=is_wrong)
                if key in after and not is_wrong:
                    counts.update(edited=1, edited_called_gone=place.state == "gone")
                    counts["edited_exact_lines"] += lines == (key[0], *after[key][1:])
            if is_wrong and verbose:
                print("alarm" if homes else "miss", key, tie.start, place.state, place, file=sys.stderr)
    return counts


def large_repository(top, size):
    """For each `size`, 5,000 installed Python files, and ties to a function in each of 1,000 of them."""
    folders = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    installed = sorted(file for folder in folders for file in folder.rglob("*.py"))
    texts = list(dict.fromkeys(file.read_bytes() for file in installed if file.stat().st_size < 40_000))
    part = {f"p{number % 100}/m{number}.py": texts[number % len(texts)] for number in range(5000)}
    chosen, chance = [], random.Random(0)
    for path in chance.sample(sorted(part), len(part)):
        if len(chosen) < 1000 and (found := functions(path, part[path])):
            chosen.append((path, *found[chance.choice(sorted(found))][1:]))
    files = {f"part{copy}/{path}": text for copy in range(size) for path, text in part.items()}
    # The code that `edit_files` takes away has other names in each part, so that it has no copy there.
    names = re.compile(rf"\b(?!(?:{'|'.join(keyword.kwlist)})\b)(?=[a-zA-Z_]\w{{4}})".encode())
    for copy, (path, *_) in product(range(size), chosen[:10]):
        files[f"part{copy}/{path}"] = names.sub(b"_" * copy, part[path])
    top.mkdir()
    git("init", "-q", cwd=top)
    lay_out(top, files)
    tree = Tree(str(top))

    def in_each_part(ties):
        return [replace(tie, path=f"part{copy}/{tie.path}") for tie in ties for copy in range(size)]

    def without_twins(path, start, end):  # looking for them would take minutes, and this code stays put
        code = tree.code(f"part0/{path}")
        return Tie(path, start, end, str(code.fingerprint(start, end, blob_name(code.text))))

    taken_away = new_ties.make(tree, in_each_part(Tie(*each) for each in chosen[:10]))
    return taken_away + in_each_part(without_twins(*each) for each in chosen[10:])


def edit_files(top, ties):
    """A tenth of the tied files. Of 100, 5 are deleted, 5 lose the function and 30 have it edited."""
    for number, tie in enumerate(ties[: len(ties) // 10]):
        lines, percent = (top / tie.path).read_bytes().split(b"\n"), 1000 * number // len(ties)
        if 5 <= percent < 10:
            (top / f"moved{number}.py").write_bytes(b"\n".join(lines[tie.start - 1 : tie.end]))
            del lines[tie.start - 1 : tie.end]
        elif percent < 40:
            lines[tie.end - 1] += b"; edited()"
        (top / tie.path).write_bytes(b"\n".join([b"import more", *lines]))
        if percent < 5:
            (top / tie.path).unlink()
    git("add", "-A", cwd=top)
    git("commit", "-qm", "Edit", cwd=top)


def write_vaults(scratch, top, ties, notes):
    """A vault with one memory for each tie, and further notes up to `notes`. Its twin has no ties."""
    for name in ("XDG_CACHE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        os.environ.pop(name, None)
    os.environ["HOME"] = str(scratch)
    config = scratch / ".config/memtool/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text('encoder = "none"\n[hooks]\nbudget_seconds = 60\n')  # no hook is cut short
    for key in ("code", "other"):
        Vault.init(scratch / key)
        folder = (scratch / key / Vault(scratch / key, cwd=top).remember("The first").path).parent
        for number, tie in enumerate(ties):
            text = f"Call the function in module {Path(tie.path).stem} before payment {number}."
            (folder / f"{number}.md").write_text(f'---\nmemory: true\n{key}: ["{tie}"]\n---\n{text}\n')
        for number in range(len(ties), notes):
            (scratch / key / f"f{number // 20}").mkdir(exist_ok=True)
            (scratch / key / f"f{number // 20}/{number}.md").write_text(f"Note {number}\n")
        Vault(scratch / key).index()


def speed(scratch, top, ties, runs):
    def command(*words, key="code", payload=None):
        return [MEMTOOL, *words, "--vault", scratch / key], json.dumps(payload or {})

    def file_hook(file):
        read = {"tool_name": "Read", "tool_input": {"file_path": str(file)}, "cwd": str(top)}
        return command("hook", "tool", "--agent=claude", payload=read)

    # It finds the memory of a deleted file.
    gone = 2 * len(ties) // 1000
    question = f"Which function in module {Path(ties[gone].path).stem} is called before payment {gone}?"
    prompt = {"prompt": question, "cwd": str(top)}
    usual = {"check": command("check"), "file hook, with a memory": file_hook(top / ties[-1].path)}
    for label, key in (("", "code"), (", no ties", "other")):
        usual[f"recall{label}"] = command("recall", question, key=key)
        usual[f"prompt hook{label}"] = command("hook", "prompt", "--agent=claude", key=key, payload=prompt)
    tied = {top / tie.path for tie in ties}
    untied = next(file for file in sorted(top.glob("*/*/*.py")) if file not in tied)
    quick = {"bare Python": ([sys.executable, "-c", "pass"], ""), "file hook": file_hook(untied)}
    for stage in ("nothing edited", "a tenth of the tied files edited"):
        if stage != "nothing edited":
            edit_files(top, ties)
        yield f"{stage}, first time", in_turns({"check": command("check")}, 1, top)
        yield stage, in_turns(usual, runs, top)
    yield "a file with no memory", in_turns(quick, 5 * runs, top)
    untied.write_bytes(untied.read_bytes() + b"# edited\n")
    yield "the same, just edited", in_turns(quick, 5 * runs, top)
    touch = ["sh", "-c", f'echo "#" >> "{untied}"; sleep 0.05'], ""
    marking = {name: each for name, each in usual.items() if name.startswith("recall")}
    yield "a file is edited before each recall", in_turns({"the edit": touch} | marking, runs, top)
    (top / "src").mkdir()
    git("mv", *top.glob("part*"), "src", cwd=top)
    git("commit", "-qam", "Rename", cwd=top)
    yield "every file renamed, first time", in_turns({"check": command("check")}, 1, top)


def main():
    parts = ("memtool", *RELEASES, "speed")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--most", type=int, default=1500, help="functions tied in each version")
    parser.add_argument("--size", type=int, default=1, help="for speed: times 1,000 ties in 5,000 files")
    parser.add_argument("--notes", type=int, default=0, help="for speed: fill the vault up to so many notes")
    parser.add_argument("--runs", type=int, default=5, help="for speed: of each command")
    parser.add_argument("--verbose", action="store_true", help="name each wrong verdict")
    options = parser.parse_args()
    for part in options.only or parts:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name).resolve()
            if part == "speed":
                ties = large_repository(top := scratch / "shop", options.size)
                write_vaults(scratch, top, ties, options.notes)
                for stage, figures in speed(scratch, top, ties, options.runs):
                    print(f"{stage}: {figures}", flush=True)
                continue
            versions = history() if part == "memtool" else releases(options.folder, part)
            counts = replay(versions, scratch / part, options.most, options.verbose)
        alarms, misses = counts["false_alarms"] / counts["unchanged"], counts["missed"] / counts["changed"]
        print(f"{part}: {alarms:.2%} false alarms, {misses:.2%} missed; {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
