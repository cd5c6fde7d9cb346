import re

import pytest

from memtool.errors import ConflictError, MemtoolError

TOKEN = "ghp_" + "a1B2" * 9
NOTE = """---
type: fact  # zzyaml
tags: [deploy]
client: zzclient
source: /home/ana/.claude/projects/zzproject/1.jsonl
description: How we ship <private>zzdescription</private>
related: ["[[zzunshared]]", "[[window]]"]
---
# Rollback

Run `make rollback`. %%zzcomment%% <private>zzspan ![[zzsecret.png]]</private> <!-- zzhtml -->
See [[zzunshared|zzlabel]], [zztext](../zzdiary.md), [[zznowhere]], [ref][zzref] and [[window]].
It came up in ~/.claude/projects/zzproject/2.jsonl. ![chart](../pictures/chart.png) ![[zzboard.canvas]]

```sh
[[ -f lock ]] && echo '<!-- kept -->'
```

[zzref]: ../zzunshared.md
"""


def ids(hits):
    return [hit.id for hit in hits]


def test_the_copy_is_cleaned_and_the_original_whole(ana, ben, objects):
    files = {"zzfolder/zzname.md": NOTE, "zzunshared.md": "Mine.", "zzdiary.md": "---\nprivate: true\n---\nx"}
    files |= {"window.md": "Deploys end at four.", "pictures/chart.png": "chart", "zzsecret.png": "zzpicture"}
    for path, text in (files | {"zzboard.canvas": "{}"}).items():
        (ana.root / path).parent.mkdir(exist_ok=True)
        (ana.root / path).write_text(text)
    with ana() as vault:
        vault.recall("rollback")
        planned = vault.share(["zzname", "window"], dry_run=True)
        assert not list(ana.clone.glob("*.md")) and vault.show("zzname").content == NOTE
        done = vault.share(["zzname", "window"], expected=planned.version)
        vault.sync()
        assert ids(vault.recall("rollback")) == ["@acme/rollback"]
        assert "zzfolder/zzname" in ids(vault.recall("rollback", include="dormant"))
        assert vault.show("zzname").shared_as == ("@acme/rollback",)
        assert re.sub(r"shared_as: .*\n", "", vault.show("zzname").content) == NOTE
    assert not re.findall("zz[a-z]{3,}", objects())
    with ben() as vault:
        vault.sync()
        copy = vault.show("@acme/rollback")
        assert (copy.content, copy.team, copy.changed_by) == (done.notes[0].content, "acme", "Ana")
        assert "[[ -f lock ]] && echo '<!-- kept -->'" in copy.body and "(attachments/chart.png)" in copy.body
        assert {link.id for link in copy.links} == {"@acme/window"}
        assert (ben.clone / "attachments/chart.png").read_text() == "chart"
    with ana() as vault:
        vault.team_leave("acme")
        assert ids(vault.recall("rollback")) == ["zzfolder/zzname"]


def test_a_title_made_from_the_text_does_not_name_an_unshared_note(ana):
    with ana() as vault:
        copy = vault.share(vault.remember("Ask about [[zzmerger]] first").id).notes[0]
    assert "zz" not in copy.id + copy.content


def test_what_must_not_leave_is_refused(ana):
    refused = {
        "flagged.md": ("---\nprivate: true\n---\nx", "it is private"),
        "diary/day.md": ("x", "it is private"),
        "broken.md": ("---\na: b: [\n---\nx", "cannot be read"),
        "key.md": (f"The key is {TOKEN}", "credential"),
        "loose.md": ("---\ntype: rule\n---\nx", "not approved"),
        "hidden.md": ("<private>x</private>", "hidden"),
    }
    with ana() as vault:
        vault.config("private", "diary/")
        fine = vault.remember("Fine").id
        for path, (text, reason) in refused.items():
            (ana.root / path).parent.mkdir(exist_ok=True)
            (ana.root / path).write_text(text)
            with pytest.raises(MemtoolError, match=reason):
                vault.share([fine, path])
        seen = vault.share(fine, dry_run=True)
        vault.update(fine, append="More.")
        with pytest.raises(ConflictError):
            vault.share(fine, expected=seen.version)
    assert [file.name for file in ana.clone.iterdir()] == [".git"]


def test_undo_keeps_what_was_not_pushed_out_of_history_and_says_if_it_was(ana, objects):
    with ana() as vault:
        kept, regretted = (vault.remember(text).id for text in ("Ferries run hourly", "zzregret is mine"))
        before = vault.show(regretted).content
        vault.share(kept)
        vault.share(regretted)
        assert not vault.undo().pushed
        assert vault.show(regretted).content == before
        vault.sync()
        assert "zzregret" not in objects() and "Ferries" in objects()
        assert vault.undo().pushed
        assert set(ids(vault.list())) == {kept, regretted}
        assert vault.undo().paths == (f"{regretted}.md",)


def test_sharing_again_keeps_a_teammates_lines(ana, ben):
    with ana() as vault:
        id = vault.remember("Ferries run hourly.\n\nTickets are on board.", title="Ferry").id
        vault.share(id)
        vault.sync()
    with ben() as vault:
        vault.sync()
        assert vault.update("@acme/ferry", append="Bikes go free.").id == "@acme/ferry"
        vault.sync()
    with ana() as vault:
        vault.sync()
        vault.update(id, "Ferries run daily.\n\nTickets are on board.")
        assert "@acme/ferry" in ana.notices.lines[-1]
        text = vault.share(id).notes[0].content
        assert "daily" in text and "Bikes" in text and "hourly" not in text
        vault.undo()
        assert vault.share(id).notes[0].content == text


def test_what_is_hidden_or_deleted_before_a_sync_does_not_leave(ana, objects):
    with ana() as vault:
        id = vault.remember("Ferries run hourly.\n\nzzcaptain drinks.", title="Ferry").id
        vault.share(id)
        vault.update(id, "Ferries run hourly.\n\n<private>zzcaptain drinks.</private>")
        vault.share(id)
        vault.sync()
        vault.forget(vault.share(vault.remember("zzgossip").id).notes[0].id, delete=True)
        vault.sync()
    assert "Ferries" in objects() and not re.findall("zz[a-z]{3,}", objects())


def test_private_text_is_kept_out_of_edits_to_a_teams_note(ana, objects):
    ana.publish({"ferry.md": "Ferries run hourly.\n"})
    with ana() as vault:
        mine = vault.remember("zzmine").id
        with pytest.raises(MemtoolError, match="private text"):
            vault.update("@acme/ferry", append="<private>zzspan</private>")
        with pytest.raises(MemtoolError, match="team's vault"):
            vault.link("@acme/ferry", mine)
        with pytest.raises(MemtoolError, match="team's vault"):
            vault.remember("zzmisplaced", scope="@acme")
        (ana.clone / "dropped.md").write_text("---\nprivate: true\n---\nzzdropped\n")
        assert [held.kind for held in vault.sync().teams[0].held] == ["private"]
    assert not re.findall("zz[a-z]{3,}", objects())


def test_an_agent_only_proposes(ana):
    ana.publish({"ferry.md": "Ferries run hourly.\n"})
    with ana("agent:test") as vault:
        assert vault.share(vault.remember("Trams stop at ten", title="Tram").id).proposed
        assert vault.update("@acme/ferry", append="Bikes go free.").lifecycle == "pending"
        for refused in (lambda: vault.forget("@acme/ferry"), lambda: vault.team_leave("acme")):
            with pytest.raises(MemtoolError, match="agent"):
                refused()
    assert [file.read_text() for file in ana.clone.glob("*.md")] == ["Ferries run hourly.\n"]
    with ana() as vault:
        items = vault.review()
        assert len(items) == 2 and not any(item.is_routine for item in items)
        for item in items:
            vault.review_accept(item.id)
        assert not vault.review() and "Bikes" in vault.show("@acme/ferry").body
        assert ids(vault.recall("trams")) == ["@acme/tram"]
