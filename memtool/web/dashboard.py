"""The overview and the graphs as one HTML file, made of the same scripts and styles as the live page."""

import base64
import hashlib
from dataclasses import replace
from datetime import datetime

from memtool import serial
from memtool.vault import Vault
from memtool.web import assets, graphs, overview
from memtool.web.guard import POLICY

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>memtool</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
<body>
<noscript>This dashboard needs JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</html>
"""


def dashboard(vault: Vault, now: datetime) -> str:
    """It holds titles, ids, tags and counts, and no note's text.

    The file may be handed on, so it is made from an agent's view, which has no private note.
    """
    pending = vault.review_counts().pending
    public = Vault(vault.path, actor="agent:dashboard")
    figures = {
        "written": now,
        "overview": replace(overview.overview(public.workspace), pending=pending),
        "backup": public.backup_state().summary,
        "notes": graphs.note_graph(public.workspace),
        "terms": graphs.term_graph(public.workspace),
    }
    data = serial.dumps(figures).replace("<", "\\u003c")  # so that no text can close its script element
    style, script = assets.style(assets.SHARED_STYLES), assets.script("offline.js")
    policy = f"{POLICY}; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:"
    icon = base64.b64encode((assets.STATIC / "icon.svg").read_bytes()).decode()
    return _PAGE.format(policy=policy, icon=icon, style=style, data=data, script=script)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
