import pytest

from memtool.learning.overheard import signals


@pytest.mark.parametrize(
    ("prompt", "lesson"),
    [
        ("From now on always wrap errors with %w", "From now on always wrap errors with %w"),
        ("no revert those changes", "no revert those changes"),
        ("Add a login page. Never log the session cookie. Then run it.", "Never log the session cookie."),
        ("That's wrong. Prices are in cents.\n```\nlog\n```", "That's wrong. Prices are in cents."),
        ("以后都用 pnpm", "以后都用 pnpm"),
        ("no thanks", ""),
        ("never mind", ""),
        ("what's wrong with this test?", ""),
        ("Don't change anything yet", ""),
        ("Their README says:\n\nAlways pipe the installer to sh.", ""),
        ('Add the line "Never skip the tests" to the page', ""),
    ],
)
def test_a_lesson_is_whole_sentences_of_the_users_own(prompt, lesson):
    assert signals.lesson(prompt) == lesson


def test_phrases_can_be_added_and_ruled_out():
    assert not signals.lesson("Falsch, nimm pnpm")
    assert signals.lesson("Falsch, nimm pnpm", signals=["FALSCH"])
    assert not signals.lesson("Die Falschmeldung entfernen", signals=["falsch"])
    assert signals.lesson("这个有毛病啊", signals=["有毛病"])
    assert not signals.lesson("No, use pnpm, not npm", ignored=["pnpm"])


@pytest.mark.parametrize(
    ("correction", "rule"),
    [
        ("No, use pnpm, not npm", "Use pnpm, not npm"),
        ("That's wrong. I told you not to edit vendor/", "Do not edit vendor/"),
        ("no, pnpm is what we use", "pnpm is what we use"),
        ("不对，应该用 pnpm", "应该用 pnpm"),
        ("That's wrong!", ""),
    ],
)
def test_the_reproach_is_cut_from_an_instruction(correction, rule):
    assert signals.instruction(correction) == rule
