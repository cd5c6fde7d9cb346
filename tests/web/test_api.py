"""The JSON API, on a real vault."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from memtool import locations
from tests.models.tiny import write_tiny_model

KEY = "key-of-this-test"


@pytest.mark.parametrize("query", ["", "lantern"])
def test_pages_hold_each_note_once(api, write, query):
    for number in range(7):
        write(f"n{number}.md", f"A lantern, number {number}.\n")
    ids, offset = [], 0
    while offset is not None:
        page = api.get("notes", q=query, limit=3, offset=offset)
        ids += [item["id"] for item in page["items"]]
        offset = page["next"]
    assert (sorted(ids), page["total"]) == ([f"n{number}" for number in range(7)], 7)


def test_a_half_typed_word_is_finished_but_a_whole_one_is_not(api, write):
    write("a.md", "# Kubernetes catalogue\n\nClusters.\n")
    write("b.md", "# Pets\n\nThe cat sleeps.\n")
    assert [[hit["id"] for hit in api.get("notes", q=q)["items"]] for q in ("kube", "cat")] == [["a"], ["b"]]


def test_reading_changes_nothing(vault, api, git, folder):
    note = vault.remember("Prefer short answers.", type="preference", global_=True)
    before = git("rev-parse", "HEAD"), git("status", "--porcelain", "--ignored")
    for path in (
        "version",
        "outline",
        "overview",
        "graph",
        "terms",
        "backup",
        "review",
        "persona",
        "settings",
    ):
        api.get(path)
    api.get("notes", q="short")
    api.get("note", id=note.id)
    assert (git("rev-parse", "HEAD"), git("status", "--porcelain", "--ignored")) == before


def test_a_stale_save_is_refused_and_the_two_edits_can_be_combined(api, write):
    file = write("a.md", "One.\n\nTwo.\n")
    read = api.get("note", id="a")
    write("a.md", "One, on disk.\n\nTwo.\n")
    mine = "One, mine.\n\nTwo.\n\nThree.\n"
    assert (
        api.post("note/update", id="a", content=mine, expected=read["version"], code=409)["kind"]
        == "conflict"
    )
    joined = api.post("combine", path="a.md", base=read["content"], mine=mine, theirs=file.read_text())
    assert all(line in joined["content"] for line in ("One, on disk.", "One, mine.", "Three."))


def test_saving_keeps_a_files_mark_and_line_endings(api, write):
    file = write("a.md", b"\xef\xbb\xbf# Caf\xc3\xa9\r\n\r\nOne.\r\n")
    read = api.get("note", id="a")
    api.post("note/update", id="a", content=read["content"] + "Two.\n", expected=read["version"])
    assert (read["title"], file.read_bytes()) == (
        "Café",
        b"\xef\xbb\xbf# Caf\xc3\xa9\r\n\r\nOne.\r\nTwo.\r\n",
    )


def test_each_action_names_the_commit_that_undoes_it(vault, api, git):
    a, b = (vault.remember(text, global_=True).id for text in ("Apples are red.", "Boats float."))
    rule = vault.remember("Run the tests first.", type="rule", global_=True).id
    vault.commit_edits()
    seen = vault.rule(rule).hash
    actions = {
        "notes": {"text": "Clouds drift."},
        "note/archive": {"id": a},
        "note/protect": {"id": a},
        "note/link": {"id": a, "target": b},
        "note/delete": {"id": a},
        "rule/approve": {"id": rule, "expected": seen},
        "rule/edit": {"id": rule, "text": "Lint first.", "expected": seen},
        "rule/reject": {"id": rule},
        "rule/archive": {"id": rule},
    }
    for path, body in actions.items():
        before = git("ls-tree", "-r", "HEAD")
        commit = api.post(path, **body)["commit"]
        assert git("ls-tree", "-r", "HEAD") != before, path
        api.post("undo", commit=commit)
        assert git("ls-tree", "-r", "HEAD") == before, path


@pytest.mark.parametrize("action", ["correction/ignore", "correction/promote"])
def test_deciding_on_a_correction_commits_nothing_and_can_be_taken_back(vault, api, action):
    id = vault.observe_prompt("No, use pnpm, not npm", "I ran npm.").id
    assert api.post(action, id=id)["commit"] is None
    assert api.get("outline")["waiting"]["corrections"] == 0
    api.post("overheard/reopen", id=id)
    assert api.get("outline")["waiting"] == {"review": 1, "corrections": 1, "rules": 1}
    api.post("correction/delete", id=id)
    assert not api.get("corrections")["items"]


def test_a_rule_that_changed_since_it_was_shown_is_neither_approved_nor_overwritten(vault, api):
    id = vault.remember("Run the tests first.", type="rule", global_=True).id
    seen = api.get("rules")["items"][0]["hash"]
    vault.update(id, "Skip the tests.")
    api.post("rule/approve", id=id, expected=seen, code=409)
    api.post("rule/edit", id=id, text="Other.", expected=seen, code=409)
    assert (vault.rule(id).in_force, "Skip the tests." in vault.rule(id).text) == (False, True)


def test_keys_never_reach_the_page(vault, api):
    vault.config("extract.key", KEY)
    vault.config("embedding.url", f"https://models.invalid/v1?key={KEY}")
    shown = {item["name"]: item for item in api.get("settings")["settings"]}
    assert KEY not in str(shown) + str(api.post("settings", values={"embedding.key": KEY}))
    assert (shown["extract.key"]["is_set"], shown["embedding.key"]["is_set"]) == (True, False)
    api.post("settings", values={"embedding.url": shown["embedding.url"]["value"]}, code=400)


def test_a_stored_key_does_not_follow_a_new_address(vault, api):
    def stored():
        vault.reload()
        return vault.settings.extract_url, vault.settings.extract_key

    api.post("settings", values={"extract.url": "https://one.invalid", "extract.key": KEY})
    api.post("settings", values={"extract.model": "openai:other"})
    for address in ("https://two.invalid", ""):
        api.post("settings", values={"extract.url": address}, code=409)
    assert stored() == ("https://one.invalid", KEY)
    api.post("settings", values={"extract.url": "https://two.invalid", "extract.key": ""})
    assert stored() == ("https://two.invalid", "")


def test_bad_settings_change_nothing(vault, api):
    api.post("settings", values={"vault": "elsewhere"}, code=400)
    api.post("settings", values={"extract.model": "ollama:x", "extract.accept_above": 7}, code=400)
    vault.reload()
    assert vault.settings.extract_model == ""


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("https://me:pw@host.invalid/v1", "https://(hidden)@host.invalid/v1"),
        ("https://me:p/w?x@host.invalid/v1", "https://(hidden)@host.invalid/v1"),
        ("https://host.invalid/v1?key=a@b", "https://host.invalid/v1?(hidden)"),
        ("https://host.invalid:8/run/@cf/bge", "https://host.invalid:8/run/@cf/bge"),
    ],
)
def test_an_address_is_shown_truly_and_an_undo_restores_all_of_it(vault, api, stored, shown):
    file = Path(locations.config_file())
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(original := f'[extract]\nurl = "{stored}"\nkey = "{KEY}"\n')
    assert {item["name"]: item["value"] for item in api.get("settings")["settings"]}["extract.url"] == shown
    saved = api.post("settings", values={"extract.url": "https://new.invalid", "extract.key": ""})
    assert KEY not in str(saved) + file.read_text()
    api.post("settings", undo=saved["undo"])
    assert file.read_text() == original
    api.post("settings", undo=saved["undo"], code=409)


def test_undoing_a_save_never_drops_a_later_one(vault, api):
    saved = api.post("settings", values={"extract.accept_above": 0.9})
    vault.config("capture.corrections", False)
    api.post("settings", undo=saved["undo"], code=409)
    vault.reload()
    assert (vault.settings.extract_accept_above, vault.settings.capture_corrections) == (0.9, False)


def test_a_model_that_is_refused_saves_none_of_its_settings(vault, api):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

        def log_message(self, *_):
            pass

    vault.config("embedding.key", KEY)
    before = Path(locations.config_file()).read_bytes()
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        values = {"embedding.url": url, "embedding.key": "wrong", "model": "openai:small"}
        assert "401" in api.post("settings", values=values, code=422)["error"]
    assert Path(locations.config_file()).read_bytes() == before


def test_the_overview_counts_as_review_and_status_do(vault, api, write):
    write("guess.md", "---\nlifecycle: pending\n---\nSee [[old]].\n")
    write("old.md", "---\nlifecycle: archived\n---\nSee [[new]].\n")
    write("new.md", "See [[old]], and [[old]] again.\n")
    vault.remember("Run the tests first.", type="rule", global_=True)
    overview, status = api.get("overview"), vault.status()
    assert overview["links"] == status.statistics.links > 0
    assert overview["pending"] == status.review.pending == api.get("review", kind="pending")["total"] == 1


def test_a_note_that_changed_since_it_was_shown_is_not_deleted(api, write):
    file = write("a.md", "One.\n")
    seen = api.get("note", id="a")["version"]
    write("a.md", "One.\nTwo.\n")
    api.post("note/delete", id="a", expected=seen, code=409)
    assert file.exists()


def test_a_search_that_only_has_a_nearest_note_finds_nothing(request, tmp_path, monkeypatch, write):
    model = write_tiny_model(
        tmp_path / "model", [["car", "automobile"], ["bread"], ["nap", "sleep"], ["oak"], ["tin"]]
    )
    monkeypatch.setenv("MEMTOOL_MODEL", str(model))
    write("a.md", "automobile\n")
    write("b.md", "bread bread bread bread sleep\n")
    api = request.getfixturevalue("api")
    assert api.get("notes", q="car")["items"][0]["id"] == "a"
    nothing = api.get("notes", q="oak tin nap")
    assert (nothing["items"], nothing["has_nearest"]) == ([], True)
    assert api.get("notes", q="oak tin nap", nearest=1)["items"]


def test_an_error_is_in_the_pages_words(api):
    assert api.get("note", id="absent", code=404)["error"].endswith("search for it, or look under Deleted")


def test_a_search_says_which_words_it_corrected(api, write):
    write("a.md", "Delete the _old_ branch.\n")
    found = api.get("notes", q="brnach")
    assert (found["corrected"], found["items"][0]["text"]) == ({"brnach": "branch"}, "Delete the old branch.")
