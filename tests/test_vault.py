"""`Vault` binds each operation as a typed method, and its workspace serves one caller at a time."""

import inspect
import pydoc
import re

import pytest

from memtool import Reporter, Vault
from memtool.workspace import Workspace

METHODS = [name for name in vars(Vault) if name[0] != "_" and inspect.isfunction(getattr(Vault, name))]


def test_help_gives_every_signature_with_self_first():
    page = pydoc.plain(pydoc.render_doc(Vault))
    first_parameters = dict(re.findall(r"(?m)^ \|  (\w+)\((?:\n \| +)?(\w+)", page))
    assert {"remember", "recall", "list", "sync"} <= set(METHODS)
    assert {name: first_parameters.get(name) for name in METHODS} == dict.fromkeys(METHODS, "self")
    assert inspect.getdoc(Vault.recall).splitlines()[0] in page


def test_every_method_is_typed():
    for name in METHODS:
        signature = inspect.signature(getattr(Vault, name))
        _, *parameters = signature.parameters.values()
        assert signature.return_annotation is not signature.empty, name
        assert all(each.annotation is not each.empty for each in parameters), name
        if not inspect.isfunction(vars(Vault)[name]):  # an operation, which the method hands its workspace
            operation = inspect.unwrap(getattr(Vault, name))
            first = next(iter(inspect.signature(operation).parameters.values()))
            assert first.annotation in (Workspace, "Workspace"), name


def test_a_bound_method_shows_only_its_options(folder):
    options = list(inspect.signature(Vault.show).parameters)[1:]
    assert list(inspect.signature(Vault(folder).show).parameters) == options


def test_a_request_leaves_nothing_of_its_caller_behind(folder):
    ws, reporter = Vault(folder, cwd=folder).workspace, Reporter()
    before = dict(vars(ws))
    caller = {"actor": "agent:a", "actor_variable": "A", "reporter": reporter, "offline": True}
    with pytest.raises(KeyError), ws.request(scope="shop", **caller):
        assert {name: getattr(ws, name) for name in caller} == caller
        assert (ws.cwd, ws.settings.scope) == (None, "shop")
        raise KeyError
    assert vars(ws) == before
