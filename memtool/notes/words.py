"""The word lists by which `likeness` tells a restatement from a different claim."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Their presence changes nothing.
FILLERS = _words("a an the that please really very also")

NEGATIONS = _words(
    """no not never none nothing nobody nowhere neither nor cannot without avoid except unless instead rather
    stop hardly barely scarcely rarely seldom dont doesnt didnt cant wont isnt arent shouldnt mustnt
    false wrong untrue deprecated obsolete forbidden prohibited banned
    nicht nie niemals kein keine keinen ohne ne pas jamais sans non nunca sin não nem mai senza niet geen
    nooit не нет никогда без 不 没 沒 無 无 非 别 別 勿 未"""
)

NUMBERS = _words(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
    billion dozen half quarter once twice double triple first second third fourth fifth last
    monday tuesday wednesday thursday friday saturday sunday hourly daily nightly weekly monthly yearly
    january february march april june july august september october november december"""
)

# A claim with one of these is weaker or narrower than the claim without it.
HEDGES = _words(
    """maybe perhaps probably possibly supposedly allegedly apparently reportedly likely unlikely might
    sometimes often usually mostly occasionally generally typically normally largely mainly almost nearly
    roughly approximately partly partially temporarily optionally formerly previously only some few most
    several many half except unless"""
)

# With one of these, a sentence asks for the opposite of what it asks without.
REVERSING = _words("skip omit remove delete disable drop revert undo ignore")

# Adding one of these to a sentence leaves its claim standing. Any other word may change it.
HARMLESS = _words(
    """always remember note we you our your my its their this these those is has do just simply actually
    definitely currently now then so it there here ensure"""
)

# The words of correcting and instructing, which say nothing of the subject.
INSTRUCTING = _words(
    """actually add adding already always asked forgot incorrect keep like make meant nope now one please
    prefer right run running said still time times told ugh use used uses using wanted wrong never dont stop
    avoid instead rather"""
)
CHINESE_INSTRUCTING = (
    "不对|错了|不是这样|不正确|重做|我说过|应该|我们|[这那][个里样]|使用|一下|[的了是用要再请你我又都吧啊把]"
)
CHINESE_NEGATION = "不要|不是(?!这样)|不用|不能|不(?![对正是])|没有?|别(?![的人名])"

# What follows these has one holder, so another name before them is another answer, not another subject.
EXCLUSIVE = _words("owns leads manages maintains heads chairs")

OPPOSITES = _words(
    """before/after up/down more/less min/max enable/disable allow/deny include/exclude raise/lower hot/cold
    high/low fast/slow start/end open/close add/remove good/bad public/private like/dislike love/hate
    required/optional above/below over/under first/last left/right early/late earlier/later old/new
    maximum/minimum most/least more/fewer higher/lower big/small long/short longer/shorter inside/outside
    accept/reject allow/block add/drop keep/remove keep/delete keep/drop add/delete show/hide push/pull
    import/export read/write ascending/descending uppercase/lowercase upgrade/downgrade sync/async
    local/remote pass/fail on/off before/once before/when before/afterwards"""
)

# Any rewording may exchange these. They are opposites only in clauses that are otherwise the same.
CONTRASTS = _words(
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
}

# Their final `s` is not a plural.
NOT_PLURALS = _words("ldaps imaps amqps news does less this always perhaps sometimes")

# A text with one of these is taken to be English.
ENGLISH = _words("and with from to of for it on at by before after when you we use because always has is")

# Before a word, they make its opposite.
NEGATIVE_PREFIXES = ("un", "non", "dis", "in", "im", "mis", "anti")

# Things may change places around these, and the claim stands.
SYMMETRIC = _words("and or a an the")
