"""The words by which texts are compared. Most are English; other languages must match more closely."""


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their presence changes nothing.
FILLERS = _word_set("a an the that please really very also")

NEGATIONS = _word_set(
    """no not never none nothing nobody nowhere neither nor cannot without avoid except unless instead rather
    stop hardly barely scarcely rarely seldom dont doesnt didnt cant wont isnt arent shouldnt mustnt
    false wrong untrue deprecated obsolete forbidden prohibited banned
    nicht nie niemals kein keine keinen ohne ne pas jamais sans non nunca sin não nem mai senza niet geen
    nooit не нет никогда без 不 没 沒 無 无 非 别 別 勿 未"""
)

NUMBERS = _word_set(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
    billion dozen half quarter once twice double triple first second third fourth fifth last
    monday tuesday wednesday thursday friday saturday sunday hourly daily nightly weekly monthly yearly
    january february march april june july august september october november december"""
)

# A claim with one of these is weaker or narrower than the claim without it.
HEDGES = _word_set(
    """maybe perhaps probably possibly supposedly allegedly apparently reportedly likely unlikely might
    sometimes often usually mostly occasionally generally typically normally largely mainly almost nearly
    roughly approximately partly partially temporarily optionally formerly previously only some few most
    several many half except unless"""
)

# With one of these, a sentence asks for the opposite of what it asks without.
REVERSING = _word_set("skip omit remove delete disable drop revert undo ignore")

# Adding one of these to a sentence leaves its claim standing. Any other word may change it.
HARMLESS = _word_set(
    """always remember note we you our your my its their this these those is has do simply actually
    definitely currently now then so it there here ensure"""
)

# The words of correcting and instructing, which say nothing of the subject.
INSTRUCTING = _word_set(
    """actually add adding already always asked forgot incorrect keep like make meant nope now one please
    prefer right run running said still time times told ugh use used uses using wanted wrong never dont stop
    avoid instead rather"""
)
CHINESE_INSTRUCTING = (
    "不对|错了|不是这样|不正确|重做|我说过|应该|我们|[这那][个里样]|使用|一下|[的了是用要再请你我又都吧啊把]"
)
CHINESE_NEGATION = "不要|不是(?!这样)|不用|不能|不(?![对正是])|没有?|别(?![的人名])"

# What follows these has one holder, so another name before them is another answer, not another subject.
EXCLUSIVE = _word_set("owns leads manages maintains heads chairs")

OPPOSITES = _word_set(
    """before/after up/down more/less min/max enable/disable allow/deny include/exclude raise/lower hot/cold
    high/low fast/slow start/end open/close add/remove good/bad public/private like/dislike love/hate
    required/optional above/below over/under first/last left/right early/late earlier/later old/new
    maximum/minimum most/least more/fewer higher/lower big/small long/short longer/shorter inside/outside
    accept/reject allow/block add/drop keep/remove keep/delete keep/drop add/delete show/hide push/pull
    import/export read/write ascending/descending uppercase/lowercase upgrade/downgrade sync/async
    local/remote pass/fail on/off before/once before/when before/afterwards"""
)

# With one of these, a text tells of a change.
CHANGING = _word_set(
    """now anymore switched switching switch moved migrated replaced changed dropped abandoned removed
    longer nowadays"""
)

# Tools that do one job, so that choosing one is giving up another. No model knows that pnpm is like bun.
_RIVALS = """npm/pnpm/yarn/bun pip/uv/poetry/pipenv/conda maven/gradle/bazel webpack/vite/esbuild/rollup
postgres/postgresql/mysql/mariadb/sqlite/mongodb/redis/dynamodb/memcached kafka/rabbitmq/sqs/nats
jest/vitest/mocha pytest/unittest playwright/cypress/selenium eslint/biome ruff/flake8 django/flask/fastapi
react/vue/svelte/angular aws/gcp/azure heroku/vercel/netlify docker/podman nginx/apache/caddy bash/zsh
terraform/pulumi github/gitlab/bitbucket vim/neovim/emacs/vscode tabs/spaces"""
RIVALS = tuple(frozenset(family.split("/")) for family in _RIVALS.split())

# Any rewording may exchange these. They are opposites only in clauses that are otherwise the same.
CONTRASTS = _word_set(
    """and/or from/to all/some all/one every/one must/may must/can should/may should/can was/is were/are
    was/will is/will has/will have/will in/out he/she i/you my/your"""
)

SYNONYMS = {
    "is": ("are", "am"),
    "has": ("have",),
    "not": ("don't", "doesn't", "do not", "does not"),
    "because": ("since",),
    "before": ("prior to", "before you"),
    "after": ("after you",),
    "to": ("in order to",),
    "ensure": ("make sure",),
    "lower": ("reduce", "decrease"),
    "raise": ("increase",),
    "start": ("begin",),
    "fast": ("quick",),
    "big": ("large",),
    "often": ("frequently",),
    "almost": ("nearly",),
    "partly": ("partially",),
    "folder": ("directory",),
    "repository": ("repo",),
    "configuration": ("config",),
    "postgres": ("postgresql",),
}

# Their final `s` is not a plural.
NOT_PLURALS = _word_set("ldaps imaps amqps news does less this always perhaps sometimes")

# A text with one of these is taken to be English.
ENGLISH = _word_set("and with from to of for it on at by before after when you we use because always has is")

# Before a word, they make its opposite.
NEGATIVE_PREFIXES = ("un", "non", "dis", "in", "im", "mis", "anti")

# Things may change places around these, and the claim stands.
SYMMETRIC = _word_set("and or a an the")
