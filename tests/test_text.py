"""A note is read in the encoding that it has, and an edit is saved in it or refused."""

import pytest

from memtool import MemtoolError, Vault

NOTES = [
    ("cp1251", "# Борщ\n\nСвёкла, капуста и картофель.\n", "капуста", "Добавить"),
    ("cp1251", "Борщ\n", "борщ", "Добавить"),
    ("shift_jis", "# 味噌汁\n\n豆腐とわかめを入れる。\n", "豆腐", "ねぎを加える。"),
    ("gbk", "部署之前先备份数据库\n", "备份", "然后通知团队。"),
    ("euc-kr", "김치찌개 만드는 방법입니다.\n", "김치", "두부 추가"),
    ("big5", "這是繁體中文的筆記。\n", "筆記", "新增內容"),
    ("koi8-r", "Борщ варится два часа.\n", "борщ", "Добавить"),
    ("cp1253", "Καλημέρα κόσμε\n", "καλημέρα", "Προσθήκη"),
    ("cp1252", "It’s “quoted” – crème brûlée, 5 €\n", "crème", "Voilà."),
    ("latin-1", "# Café\n\nOpen on Sundays.\n", "café", "Été."),
    ("latin-1", "Café Müller à Paris\n", "müller", "Déjà vu."),
    ("utf-16-be", "\ufeff# Café\n", "café", "Борщ 😀"),
    ("utf-32-le", "\ufeff# Café\n", "café", "Борщ 😀"),
    ("utf-16-le", "Plain words, and no mark\n", "mark", "Été."),
]


@pytest.mark.parametrize(("codec", "text", "word", "added"), NOTES)
def test_a_note_is_found_and_extended_in_its_own_encoding(folder, write, codec, text, word, added):
    file, vault = write("a.md", text.encode(codec)), Vault(folder)
    assert vault.show("a").content == text.removeprefix("\ufeff")
    assert [hit.id for hit in vault.recall(word)] == ["a"]
    vault.update("a", append=added)
    assert file.read_bytes() == f"{text}\n{added}\n".encode(codec)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("Crème brûlée\n".encode("cp1252"), "cannot hold the new text"),
        ("Příliš žluťoučký kůň\n".encode("cp1250"), "cannot hold the new text"),
        ("Cut short in the middle of a letter".encode("utf-16")[:-1], "not valid utf-16"),
    ],
)
def test_a_note_is_never_transcoded(folder, write, data, cause):
    file = write("a.md", data)
    with pytest.raises(MemtoolError, match=rf"a\.md: .*{cause}"):
        Vault(folder).update("a", append="Добавить řepu 😀")
    assert file.read_bytes() == data


@pytest.mark.parametrize(
    ("text", "word"), [("Café Müller", "müller"), ("Борщ и капуста", "капуста"), ("Un café", "café")]
)
def test_one_stray_byte_does_not_garble_a_note_in_utf_8(folder, write, text, word):
    data = text.encode() + b" it\x92s\n"
    file, vault = write("a.md", data), Vault(folder)
    assert vault.show("a").content.startswith(text)
    assert [hit.id for hit in vault.recall(word)] == ["a"]
    vault.update("a", append="Добавить 😀")
    assert file.read_bytes() == data + "\nДобавить 😀\n".encode()
