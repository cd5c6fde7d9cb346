"""Imports point only downward, and starting the command loads nothing heavy."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib import metadata
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# A package may import from its own row and from lower ones. docs/architecture.md has the same table.
LAYERS = [
    "vault cli agents watch web",
    "operations learning exchange",
    "workspace recall write",
    "notes policy models git index code",
    "errors locations files text credentials serial settings patterns marked_blocks arguments teams",
]
DEPTH = {name: depth for depth, row in enumerate(LAYERS) for name in row.split()}
HEAVY = {"numpy", "git", "yaml", "markdown_it", "whoosh", "tokenizers", "mcp", "starlette", "huggingface_hub"}


def imported(file, *, for_types=True):
    """Every module that a file imports: also inside functions, and perhaps for the type checker."""
    tree = ast.parse(file.read_bytes())
    if not for_types:
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file}:{node.lineno}: write the import in full"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_has_a_layer():
    found = {
        file.relative_to(CHECKOUT).parts[1].removesuffix(".py") for file in CHECKOUT.glob("memtool/**/*.py")
    }
    assert found - {"__init__", "__main__"} == DEPTH.keys()


@pytest.mark.parametrize("package", DEPTH)
def test_imports_point_downward(package):
    upward = [
        f"{file.relative_to(CHECKOUT)} imports {name}"
        for file in [*CHECKOUT.glob(f"memtool/{package}.py"), *CHECKOUT.glob(f"memtool/{package}/**/*.py")]
        for name in imported(file)
        if name.startswith("memtool.")
        and (other := name.split(".")[1]) not in (package, "__version__")
        and DEPTH.get(other, -1) < DEPTH[package]
    ]
    assert not upward, "\n".join(upward)


def test_no_modules_import_each_other():
    modules = {
        ".".join(file.relative_to(CHECKOUT).with_suffix("").parts): file
        for file in CHECKOUT.glob("memtool/**/*.py")
    }
    needs = {}
    for module, file in modules.items():
        names = list(imported(file, for_types=False))
        needs[module] = modules.keys() & {*names, *(name.rpartition(".")[0] for name in names)}
    assert set(TopologicalSorter(needs).static_order()) == modules.keys()


def test_the_architecture_page_lists_the_layers_in_order():
    page = (CHECKOUT / "docs" / "architecture.md").read_text("utf-8")
    table = page.partition("## Layers")[2].partition("\n## ")[0]
    cells = [line.split("|")[1] for line in table.splitlines() if line.startswith("| `")]
    assert [cell.replace("`", "").strip() for cell in cells] == LAYERS


@pytest.mark.parametrize(
    "statement",
    [
        "main(['--help']); main(['--version'])",
        "[main([name, '--help']) for name in ('recall', 'list', 'jot', 'sync', 'look', 'mcp', 'status')]",
        "memtool.Vault('.')",
    ],
)
def test_starting_loads_nothing_heavy(statement):
    code = f"import sys, memtool; from memtool.cli import main; {statement}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "memtool.cli" in loaded
    assert not loaded & HEAVY


def test_the_index_neither_loads_an_http_client_nor_breaks_a_later_one():
    code = (
        "import sys, memtool.index.segment; print('ssl' in sys.modules); from urllib.request import urlopen"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_what_is_imported_is_declared_and_nothing_else():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    tops = {name.split(".")[0] for file in CHECKOUT.glob("memtool/**/*.py") for name in imported(file)}
    providers = metadata.packages_distributions()
    outside = tops - sys.stdlib_module_names - {"memtool"}
    used = {providers[top][0].lower().replace("_", "-") for top in outside}
    assert used == declared - {"pystemmer"}  # which snowballstemmer imports if it is there
