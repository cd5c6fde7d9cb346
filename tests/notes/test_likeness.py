import random

import numpy as np
import pytest

from memtool.notes.likeness import agree, clash, disagreement, opposed, same_claim, verdict
from memtool.notes.wording import Wording
from memtool.recall.neighbours import Neighbours, updated

SAME = [
    ("The small oven runs hot.", "the small oven runs hot"),
    ("Always run the tests before pushing to main.", "Run tests before you push to main."),
    ("Before pushing, run the tests.", "Run the tests before pushing."),
    ("Do not commit the lock file", "Don’t commit the lock file!"),
    ("Deploy from **release** since main is unstable", "Deploy from release, because main is unstable."),
    ("Keep the cache in the build folder. See [[cache]].", "Keep the cache in the build directory. #ci"),
    ("- Use port 8080 for staging", "Use port 8080 for staging."),
    ("小烤箱温度偏高。", "小烤箱温度偏高"),
]
CONTRARY = [
    ("Use port 8080 for staging", "Use port 9090 for staging"),
    ("Retry three times on a timeout", "Retry five times on a timeout"),
    ("Always squash commits when merging", "Never squash commits when merging"),
    ("The cache is shared between jobs", "The cache isn't shared between jobs"),
    ("Alice owns the billing service", "Bob owns the billing service"),
    ("Ask the team in Berlin about billing", "Ask the team in Lisbon about any billing"),
    ("We store sessions in postgres", "We store sessions in mysql"),
    ("Prefer tabs over spaces", "Prefer spaces over tabs"),
    ("Serve the admin page over http", "Serve the admin page over https"),
    ("Call `fetch_user` for the name", "Call `fetch_users` for the name"),
    ("Set API_KEY in the shell", "Set api_key in the shell"),
    ("Alert if the load is > 5", "Alert if the load is < 5"),
    ("Store the dough at -4 degrees", "Store the dough at 4 degrees"),
    ("The parser is written in C++", "The parser is written in C#"),
    ("Run migrations before the deploy", "Run all migrations after the deploy"),
    ("Deploy the shop to [[staging]] at night", "Deploy the shop to [[production]] at night"),
    ("Use tabs, not spaces, in this code", "Use not tabs, spaces, in this code"),
    ("- [x] Renew the certificate for the shop", "- [ ] Renew the certificate for the shop"),
    ("We go with plan A for the launch", "We go with plan for the launch"),
    ("We use the old queue for mail", "We used the old queue for mail"),
    ("Der Ofen wird im Sommer heiß", "Der Ofen wird im Sommer nicht heiß"),
    ("周五可以部署生产环境", "周五不可以部署生产环境"),
    ("Run:\n```\nif a:\n    b\nc\n```", "Run:\n```\nif a:\n    b\n    c\n```"),
]
QUALIFIED = [
    ("Restart the worker on a timeout", "Restart the worker only on a timeout"),
    ("Deploying from a laptop on the train", "Deploying from a laptop on the train is unsafe"),
    ("The backup runs on the server at night", "The backup runs on the server at night?"),
    ("We have a few tests for the parser", "We have few tests for the parser"),
    ("There is little room left on the disk", "There is a little room left on the disk"),
    ("Run the unit tests in the hook", "Run just the unit tests in the hook"),
    ("Piekarnik grzeje bardzo mocno latem", "Piekarnik rzadko grzeje bardzo mocno latem"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_restatements_same_claim(one, other):
    assert same_claim(Wording(one), Wording(other))
    assert disagreement(Wording(one), Wording(other)) == ""


@pytest.mark.parametrize(("one", "other"), CONTRARY)
def test_contrary_texts_are_flagged_and_never_the_same(one, other):
    assert not same_claim(Wording(one), Wording(other))
    assert disagreement(Wording(one), Wording(other))
    assert disagreement(Wording(other), Wording(one))


@pytest.mark.parametrize(("one", "other"), QUALIFIED)
def test_a_qualified_claim_is_another_claim(one, other):
    assert not same_claim(Wording(one), Wording(other))


def test_a_title_counts_where_it_adds_to_the_text():
    text = "The server listens on port 8080"
    assert not same_claim(Wording(text, "Staging"), Wording(text, "Production"))
    assert same_claim(Wording(text, "Server port"), Wording(text))


@pytest.mark.parametrize("count", [300, 14_000])
def test_planted_neighbours_are_found_with_and_without_cells(count):
    generator = np.random.default_rng(1)
    vectors = generator.normal(size=(count, 96)).astype("f4")
    planted = random.Random(1).sample(range(count // 2), 100)
    for row in planted:
        vectors[row + count // 2] = vectors[row] + 0.35 * generator.normal(size=96)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    keys = np.arange(1, count + 1, dtype="u8")
    near = updated(Neighbours.blank(keys[:0]), keys, lambda: vectors).near[:, 0]
    found = [
        row for row in planted if keys[row] == near[row + count // 2] or near[row] == keys[row + count // 2]
    ]
    assert len(found) >= (100 if count == 300 else 97)


def test_neighbours_that_are_kept_up_to_date_equal_those_found_afresh():
    generator = np.random.default_rng(2)
    vectors, keys = generator.normal(size=(200, 16)).astype("f4"), np.arange(1, 201, dtype="u8")
    nothing = kept = Neighbours.blank(keys[:0])
    present = np.arange(200) < 3
    for _ in range(40):
        present[generator.integers(200, size=4)] ^= True
        kept = updated(kept, keys[present], lambda: vectors[present])
        assert (kept.near == updated(nothing, keys[present], lambda: vectors[present]).near).all()
    assert (updated(kept, keys[present], pytest.fail).near == kept.near).all()


@pytest.mark.parametrize(
    ("one", "other", "difference"),
    [
        ("Staging listens on port 8080", "Staging now runs on port 9090", "8080 / 9090"),
        ("Sessions are stored in Redis", "We keep sessions in Postgres now", "Redis / Postgres"),
        ("The job queue is in Redis", "We moved the job queue from Redis to Postgres", "Redis / Postgres"),
        ("Redis holds the sessions", "Postgres holds the sessions", "Redis / Postgres"),
        ("Use pnpm for installing packages", "We switched to bun as the package manager", "pnpm / bun"),
        ("We use pnpm", "We use bun", "pnpm / bun"),
        ("Auth uses Okta", "Auth uses Auth0", "Okta / Auth0"),
        ("Releases go out on Tuesdays", "No, releases go out on Thursdays now", "Tuesdays / Thursdays"),
        ("We use pnpm", "We use Postgres", ""),
        ("Use Redis for caching", "Use Postgres for billing", ""),
        ("Staging uses Postgres", "Production uses MySQL", ""),
        ("Staging listens on port 8080", "Production listens on port 443", ""),
        ("The staging server uses Postgres", "The staging server listens on 8080", ""),
        ("Deploys happen on Fridays", "We deploy every Friday", ""),
    ],
)
def test_a_change_of_mind_is_told_from_another_subject(one, other, difference):
    assert clash(one, other) == difference
    assert bool(clash(other, one)) == bool(difference)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("No, use pnpm, not npm", "Don't use npm, we use pnpm", "alike"),
        ("No, use pnpm, not npm", "no use `pnpm` instead of npm", "alike"),
        ("No, use pnpm, not npm", "别用 npm，用 pnpm", "alike"),
        ("你又忘了加类型注解", "我说过要加类型注解", "alike"),
        ("Use the logger, not fmt.Println", "Stop using fmt.Println, use the logger", "alike"),
        ("Never push to main", "I told you, don't push to main", "alike"),
        ("No, run the migrations before deploying", "No, run the migrations after deploying", "disagrees"),
        ("No, use pnpm, not npm", "No, use npm, not pnpm", "disagrees"),
        ("Use pnpm instead of npm", "Don't use pnpm, use npm", "disagrees"),
        ("Don't forget to run the tests", "Don't run the tests", "disagrees"),
        ("Don't forget to run the tests", "You forgot to run the tests", "alike"),
        ("Run the tests before you commit", "Skip running the tests before you commit", "disagrees"),
        ("Run migrations before deploying", "Run migrations once you have deployed", "disagrees"),
        ("Don't add verbose comments", "Add comments", "disagrees"),
        ("Stop adding comments", "You forgot the comments", "disagrees"),
        ("Force pushes are forbidden", "Force pushes are fine", "disagrees"),
        ("Run the linter before the unit tests", "Always run unit tests before the linter", "disagrees"),
        ("We have migrated billing", "We have partially migrated billing", "disagrees"),
        ("All jobs retry on a timeout", "Some jobs retry on a timeout", "disagrees"),
        ("Staging listens on port 8080", "Staging now listens on port 9090", "disagrees"),
        ("Releases go out on Tuesdays", "No, releases go out on Thursdays now", "disagrees"),
        ("Alice owns the billing service", "Bob owns the billing service", "disagrees"),
        ("Enable the build cache in CI", "Disable the build cache in CI", "disagrees"),
        ("Anna is allergic to peanuts", "Ben is allergic to peanuts", "different"),
        ("The staging database is wiped nightly", "The test database is wiped nightly", "different"),
        ("Staging listens on port 8080 for now", "Production listens on port 8080 for now", "different"),
        ("No, use pnpm, not npm", "No, use tabs, not spaces", "different"),
    ],
)
def test_verdicts(one, other, expected):
    assert verdict(one, other) == verdict(other, one) == expected


def test_closeness_in_meaning_is_an_input_and_never_makes_opposites_alike():
    assert not agree("Keep functions short", "Write small routines")
    assert agree("Keep each of the helper functions short", "Write small routines everywhere", cosine=0.9)
    assert not agree("Keep functions short", "Keep functions long", cosine=1.0)
    assert not agree("That's wrong", "That's wrong")


def test_a_plain_contradiction_takes_more_than_another_word():
    assert opposed("Use pnpm, not npm", "npm here, never pnpm")
    assert not opposed("This repo uses pnpm", "We install with pnpm")


THINGS = ["pnpm", "Redis", "the linter", "the unit tests", "staging", "`make`", "the cache", "Docker"]
# Each is a claim and its opposite, about things {a} and {b}.
FRAMES = [
    ("use {a}, not {b}", "use {b}, not {a}"),
    ("use {a} instead of {b}", "use {b} instead of {a}"),
    ("prefer {a} over {b}", "prefer {b} over {a}"),
    ("start {a} before {b}", "start {a} after {b}"),
    ("start {a} before {b}", "start {b} before {a}"),
    ("copy from {a} to {b}", "copy from {b} to {a}"),
    ("{a} calls {b}", "{b} calls {a}"),
    ("restart {a} with {b}", "don't restart {a} with {b}"),
    ("restart {a} with {b}", "restart {a} without {b}"),
    ("always check {a} against {b}", "never check {a} against {b}"),
    ("{a} works with {b}", "{a} no longer works with {b}"),
    ("{a} works with {b}", "{a} mostly works with {b}"),
    ("{a} works with {b}", "{a} works only with {b}"),
    ("{a} is safe with {b}", "{a} is unsafe with {b}"),
    ("{a} waits 30 seconds for {b}", "{a} waits 60 seconds for {b}"),
    ("{a} retries {b} twice", "{a} retries {b} once"),
    ("all jobs need {a} and {b}", "some jobs need {a} and {b}"),
    ("jobs need {a} and {b}", "jobs need {a} or {b}"),
    ("ask Anna about {a} and {b}", "ask Ben about {a} and {b}"),
    ("turn {a} on for {b}", "turn {a} off for {b}"),
    ("{a} in the morning, {b} at night", "{b} in the morning, {a} at night"),
]


def dressed(chance, claim):
    """A claim as somebody might type it."""
    opening = chance.choice(["", "", "No, ", "Please ", "I told you: ", "Actually, ", "Ugh, "])
    return opening + claim + chance.choice(["", ".", "!", " please", " in this repo", ", okay", ". Thanks"])


@pytest.mark.parametrize(("claim", "opposite"), FRAMES)
def test_opposites_are_never_alike_however_they_are_put(claim, opposite):
    chance = random.Random(claim + opposite)
    for _ in range(40):
        things = dict(zip("ab", chance.sample(THINGS, 2), strict=True))
        one, other = (dressed(chance, frame.format(**things)) for frame in (claim, opposite))
        assert not agree(one, other, cosine=1.0), (one, other)
        assert not agree(other, one, cosine=1.0), (other, one)
        assert agree(one, f"Actually, {one}", cosine=1.0), one


def test_any_two_texts_get_the_same_verdict_in_either_order():
    chance = random.Random(7)
    pieces = [
        *" ".join(text for pair in CONTRARY + QUALIFIED for text in pair).split(),
        "\n",
        "```",
        "[[",
        "",
    ]
    for _ in range(500):
        one = chance.choices(pieces, k=chance.randrange(12))
        other = [piece if chance.random() < 0.8 else chance.choice(pieces) for piece in one]
        one, other = " ".join(one), " ".join(other)
        assert verdict(one, other) == verdict(other, one), (one, other)
        assert not disagreement(one, one)
