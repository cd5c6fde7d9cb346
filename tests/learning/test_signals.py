import pytest

from benchmarks.corrections import PROMPTS, load
from memtool.learning import signals


def test_precision_on_prompts_that_the_patterns_were_not_tuned_on():
    prompts = load(PROMPTS / "held-out.txt")
    flagged = [label for label, prompt in prompts if signals.is_correction(prompt)]
    assert len(prompts) >= 150
    assert sum(flagged) / len(flagged) >= 0.9
    assert sum(flagged) / sum(label for label, _ in prompts) >= 0.7


def test_phrases_can_be_added_and_ruled_out():
    assert not signals.is_correction("Falsch, nimm pnpm")
    assert signals.is_correction("Falsch, nimm pnpm", signals=["FALSCH"])
    assert not signals.is_correction("Die Falschmeldung entfernen", signals=["falsch"])
    assert signals.is_correction("这个有毛病啊", signals=["有毛病"])
    assert not signals.is_correction("No, use pnpm, not npm", ignored=["pnpm"])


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
