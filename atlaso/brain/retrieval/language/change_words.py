"""The wording by which people say that something has changed, or that it has not."""

import re


def _any_of(phrases: str, unspaced: str) -> re.Pattern[str]:
    """Both are patterns with commas between them. The first must match whole words."""
    whole, anywhere = (re.sub(r",\s+", "|", listed) for listed in (phrases, unspaced))
    return re.compile(rf"\b(?:{whole})(?!\w)|{anywhere}")


# Says outright that an earlier state has ended.
ENDED = _any_of(
    r"""no longer, any ?more, no more, instead, rather than, in place of, in favou?r of, used to, switch(?:ed|ing),
    swap(?:ped|ping)?, migrat(?:ed|ing), mov(?:ed|ing|es), replac(?:e|ed|ing|es), supersede[sd], renamed,
    (?:switch|move|change|swap) (?:over )?(?:from|to), dropp(?:ed|ing), ditch\w*,
    abandon(?:ed|ing)(?= (?:the|our)), retir(?:ed|ing), deprecated, decommissioned, phas(?:ed|ing) out,
    sunset\w*, ripp?(?:ed|ing)? out, got rid, gave up on, stop(?:ped)? \w+ing,
    (?:^|we(?:'ve| have)? )(?:left|cancell?ed|killed|removed|scrapped|abandoned), we'?re (?:off|done with),
    (?:is|are|'s) (?:gone|dead|out|history|banned|obsolete)\b(?! of), changed, change of plans?, correction,
    scra(?:p|tch) (?:that|the|what), leaving, (?:picked|chose) \S+ over, handed over, cut over, shut down,
    (?:is|are|was|were|been) (?:\w+ly )?(?:removed|cancell?ed|deleted|uninstalled), (?:wrote|built) .* again, rewrote,
    (?:n'?t|not) enough, (?:got|came) off, pulled \S+ out, forget (?:about|what), (?<!n't )(?<!nt )(?<!never )forget,
    redefined, revised, reverted,
    tak(?:en|es) over, took over, (?:went|go|going|gone|we'?re) back to, raised, lowered, bump(?:ed|ing),
    increased, decreased, reduced, doubled, halved, (?:ported|converted|transitioned|rewritten)(?=.* (?:to|in) ),
    outgr[eo]wn?, standardi[sz](?:ed|ing), lifted, extended, shortened, tightened, relaxed, upgraded, downgraded,
    (?:up|down|cut \w+|raise \w+|lower \w+) (?:to|from)(?= \W?\d), nicht mehr, (?:an)?statt, umgestiegen,
    umgestellt, gewechselt, ersetzt, geändert, ya no, en (?:vez|lugar) de, cambi(?:amos|ado|ó), migramos,
    pasamos, au lieu de, remplac\w+, passés? [àa], changé, não \w+ mais, em vez de, mudamos, trocamos, invece di,
    passati a, niet meer, overgestapt, больше не, вместо, перешли, переехали, заменили, поменяли, изменили""",
    r"""改为, 改成, 改用, 改到, 换成, 换到, 换用, 不再, 迁移到, 迁到, 切换到, 调整为, 弃用, に変更, へ変更, に移行,
    へ移行, 切り替え, ではなく, やめ, 廃止, (?:으)?로 (?:변경|바꿨|바꾸|전환|이전), 더 이상, 대신""",
)
# Says only that this is how things are at present, which may be news about anything.
PRESENT = _any_of(
    r"""(?<!right )now, nowadays, these days, from (?:here|today|this|next), going forward, henceforth, as of,
    effective, since (?:yesterday|last|today|this|the \w+$|\w+day), starting (?:today|tomorrow|this|next|with|\w+day),
    actually, update[d:],
    (?:^|(?<=[.,:] )|(?<=the ))new(?= \w+(?: \w+)? (?:is|are)),
    after all, make (?:it|that), becomes?, jetzt, ab sofort, künftig, ahora,
    désormais, dorénavant, maintenant, agora, adesso, d'ora in, voortaan, vanaf nu, теперь, отныне""",
    r"""现在, 以后, 今后, 今後, これから, 今は, 이제, 앞으로""",
)
# When it changed, which says nothing of what did.
WHEN = _any_of(
    r"(?:last|this|next) (?:week(?:end)?|month|night|sprint|release|quarter), yesterday, today, tomorrow", "昨天"
)
# An addition, an exception, a plan or a change that was called off: what held before may well hold still.
HEDGED = _any_of(
    r"""also, as well, in addition, additionally, alongside, for now, for today, temporar\w+,
    just (?:this|for|while), this (?:once|time), might, maybe, perhaps, considering, thinking (?:of|about),
    should we, if we, someday, eventually, next (?:year|quarter), plan(?:ning)? to, decided against,
    as a fallback,
    (?:not|never|n't|dont|wont) (?:be |going to )?(?:mov|switch|migrat|chang|replac|dropp?|swapp?)(?:e|ed|ing)?,
    auch, vielleicht, también, quizás?, aussi, peut-être, também, talvez, также, тоже, возможно""",
    r"""也, 暂时, 可能, 一時的, かもしれ""",
)
# What follows it is given up.
GIVES_UP_NEXT = _any_of(
    r"""instead of, rather than, in place of, no longer(?: \w+(?:ed|ing) (?:by|with|in|on)| us\w+| on)?, no more,
    (?:not|n't|dont|never|stop|stopped) (?:use|using), not, no, never, avoid, drop(?:ped|ping)?, ditch\w*,
    retir(?:ed|ing), remov(?:ed|ing), rip\w* out, replac(?:ed|ing|es|e)(?! (?:by|with)),
    swap\w*(?: out)?(?! (?:to|for|over)), off(?: of)?, away from, left,
    (?:(?<=we're )|(?<=were )|(?<=we are ))done with, rid of, gave up on,
    cancell?ed, killed, scrapped, abandoned, deprecated, forget(?: about)?, stopped(?! \w+ing), used to \w+, previously,
    mind about, scrap, leaving, shut down, (?:picked|chose) \S+ over, over from,
    from(?=(?: \S+){1,4} (?:to|for|with)\b),
    von(?=(?: \S+){1,3} (?:auf|zu)\b), (?:an)?statt,
    en (?:vez|lugar) de, au lieu de, em vez de, invece di, вместо""",
    r"""不再使用, 不再用, 弃用""",
)
# What comes before it is given up.
GIVES_UP_LAST = _any_of(
    r"""(?:is|are|was|were|been|got) (?:being |now )?(?:gone|dead|out(?! of)|history|banned|obsolete|too \w+),
    (?:is|are|was|were|ha[sd] been|got) (?:being |now )?(?:deprecated|retired|removed|replaced|dropped|phased),
    (?:is|are|was|were|ha[sd] been|got) (?:being |now )?(?:decommissioned|cancell?ed|uninstalled|deleted|swapped),
    (?:is|was|ha[sd] been|got) shut down""",
    r"->, →(?= ?\S+$), ではなく, をやめ, 대신",
)

# Words that say which of several like things is meant. Those on one line mean the same.
QUALIFIERS = """
    production prod 生产 本番 produktion producción 운영
    staging stg preprod 测试 ステージング 스테이징
    dev development 开发 開発
    qa uat
    preview
    sandbox
    canary
    demo
    frontend
    backend
    ios iphone
    android
    windows
    macos
    linux
    mobile
    desktop
    inbound incoming
    outbound
    replica secondary standby
    e2e
    integration
    legacy
"""
# One of a pair tells things apart only when the other note has the other.
OPPOSITES = (
    "minimum:maximum min:max read:write client:server primary:backup free:paid free:enterprise public:private"
    " soft:hard internal:external"
)

NUMBER_WORDS = dict(
    zip("one two three four five six seven eight nine ten eleven twelve".split(), range(1, 13), strict=True)  # noqa: SIM905
)
# Units that measure the same thing. Any other word after a number is a unit of its own.
UNITS = {
    "time": "ms s sec second min minute h hr hour hourly day daily week weekly fortnight month monthly year",
    "size": "b byte kb kib mb mib gb gib tb gig megabyte gigabyte",
    "money": "$ € £ ¥ euro eur dollar usd pound gbp cent",
    "share": "% percent",
    "tries": "time attempt retry try",
}
# Other values that can be told by their shape.
SHAPES = re.compile(
    r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?|(?P<email>\S+@\S+\.\w+)|(?P<channel>#[a-z]\S+)"
    r"|(?P<region>[a-z]+-[a-z]+-?\d)"
)
# Words for a value, rather than for what has it.
MEASURES = """limit cap threshold floor ceiling minimum maximum min max default target budget quota length duration
    lifetime interval window period retention policy rule standard provider vendor tool framework stack engine
    last expire valid"""
# Verbs that join any subject to any value.
CARRIERS = """use run go goes come live sit get have make do handle manage keep store hold serve host send write build
    rebuild put happen take provide power back name set stay need want thing"""
# Words with which someone sets a value.
SETTERS = (
    "make set allow give let keep raise lower drop cut bump lift scale relax increase reduce extend change require"
)
# Who decides a change, and so is not what it is about.
DECIDERS = "team company management product marketing sales legal finance ops security everyone"
