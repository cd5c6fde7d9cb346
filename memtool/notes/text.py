"""Text cut to a length."""


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut at a word where there are words."""
    line = " ".join(text[: 20 * limit].split())
    if len(line) <= limit:
        return line
    cut = line[: limit - 1]
    return (cut.rpartition(" ")[0] if " " in cut[limit // 2 :] else cut) + "…"
