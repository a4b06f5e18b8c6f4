"""The few ways in which people say, in so many words, that something is to hold from now on.

Each pattern is matched against one sentence in lower case, without an opening "and" or "ok". Hooks load this module,
so the patterns are compiled on first use.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

Cue = Literal[
    "opening", "order", "habit", "decision", "everywhere", "about_user", "passing", "trouble", "correction",
    "ban", "condition", "doing",
]  # fmt: skip


class Wording(NamedTuple):
    opening: str  # words that lead into a sentence and say nothing
    order: str  # it is to hold from now on
    habit: str  # it always holds, though the same words may describe a bug
    decision: str
    everywhere: str  # it holds in all the user's projects
    about_user: str  # it is about the user, or about how to talk to them
    passing: str  # it is a guess, is meant for now, or points to something that another chat cannot see
    trouble: str  # the message reports a fault
    correction: str  # it turns down what the agent did
    ban: str  # it forbids something
    condition: str  # it holds only at times, or has an exception
    doing: str  # a word for running or using a command, which says nothing of which one


_A_REPO = r"(?:repo|repository|project|code ?base|service|monorepo)"
_REPO = rf"(?:this|our) {_A_REPO}"
# After "always" or "never", these tell what happens or happened, and not what is to be done.
_NOT_AN_ORDER = (
    r"(?!(?:mind|the|an?|been|gets?|got|sees?|saw|seen|said|told|had|did|thought|knew|heard|meant|made|ran|seems?"
    r"|would|could|ends? up|forget\b(?! to)|reach|receive|know|nice|good|great|fun|happy|glad|better"
    r"|\w+[^e]ed|\w+[^sus]s|\w{3,}ing)\b)"
)
_ALWAYS = rf"(?:always|never) {_NOT_AN_ORDER}\w"
_ALL_PROJECTS = (
    r"(?:(?:in|for|across) (?:all|any|every one|each)(?: of)? my (?:projects|repos|repositories|code|work)"
    r"|(?:(?:in|for|across) (?:any|every)|whatever|whichever|(?<=, )any) (?:project|repo|code ?base|language)"
    r"(?! (?:in|of) (?:our|the)))\b"
)
_TRAIT = r"^(?:call me|my (?:name|time ?zone|shell|editor|os|github (?:handle|username)) is) \w"
_A_TASK = r"(?:i|let'?s|can|could|please|we (?:need|want|have to)|there|here|add|find|fix|create|update|make|run)\b"

ENGLISH = Wording(
    opening=r"and|also|but|oh|ok|okay|so|no|btw|by the way|please|pls|just|fyi|note(?: that)?|important|one more thing",
    order=rf"""
        ^remember(?: that |[:,] | (?:we|i|our|my|always|never) )
        ^(?:remember|make sure|be sure) (?:to|you|we) (?:always|never)\b
        ^remember to .* (?:whenever|every time|(?:before|after) (?:every|each))\b
        ^(?:from now on|from here on|going forward|henceforth|for future reference)\b
        \b(?:from now on|going forward)\W*$
        ^in (?:the )?future,? (?:please|always|never|don't|do not|make sure|use|you should|when)\b
        ^(?:(?:when|whenever|before|after|for|in) [^,]{{3,80}}, (?:please )?)?{_ALWAYS}
        ^(?:we|you) (?:must|should|shall) (?:always|never)\b
        ^(?:don't|do not) ever\b|^i (?:always|never) want\b|^i want you to (?:always|never)\b
        ^(?:as a (?:general )?rule|by convention|(?:our|the) (?:convention|policy|rule) (?:here )?is)\b
        ^(?:i(?:'d| would)? (?:like|want) to )?(?:avoid|prefer) .* (?:as much as|whenever|wherever|where) possible\W*$
        ^(?:whenever|every time) i (?:ask|say)\b|^when i (?:say .* i mean|ask .* (?:always|never))\b
        ^i (?:generally |usually |much )?prefer (?!(?:the|option|your|number|not|to keep)\b|[^\Wa]\b|a\b(?! \w))
        ^{_ALL_PROJECTS},? (?!(?:add|find|fix|search|update|check|replace|run)\b)
        ^(?=.*\b(?:always|never|whenever|prefer|i want|i like|i use|i write)\b).*\b{_ALL_PROJECTS}
        {_TRAIT}
    """,
    habit=rf"""
        ^(?:we|i) {_ALWAYS}
        ^(?:in|for) {_REPO}\b,? (?!{_A_TASK})
        (?:^|, ){_REPO} (?:always|never|only|uses|requires)\b
        ^(?!{_A_TASK}).*\b(?:always|never|everywhere|must|we use)\b.* in {_REPO}\b
        ^(?!{_A_TASK}).{{3,80}} (?:is|are) always .{{3,60}}(?:, | and )never \w
        ^\S+[./]\w+ (?:must|may) (?:always|never)\b
        ^(?!th[eo]se )\w+s here are (?:always |never )?(?:\w+ed|run|built|kept|written) (?:by|with|through|via)\b
    """,
    decision=r"""
        ^we(?:'ve| have)? (?:decided|agreed|settled on|standardi[sz]ed on)\b
        ^we(?:'ve| have)? (?:switched|moved|migrated) (?:\w+ ){0,3}from .+ to\b
        ^we (?:no longer use|(?:don't|do not) use .+ any ?more)\b
        ^we (?:now |only )?use .+(?:, not| instead of|, never) \w
    """,
    everywhere=rf"\b{_ALL_PROJECTS}|{_TRAIT}",
    about_user=r"""
        ^(?:i'm|i am|when i|whenever i|every time i)\b
        ^i (?:always|never|(?:\w+ly )?prefer|use|work|write|speak|have|hate)\b(?!.*\bthe\b)
        \b(?:answer|reply to|talk to|ask|tell|give|show|explain \w+ to|explain to|for) me\b
    """,
    passing=rf"""
        \b(?:for now|right now|this time|this once|today|tonight|tomorrow|yesterday|earlier|at the moment)\b
        \b(?:maybe|perhaps|probably|might|i think|i guess|not sure|about to|line \d+|option \w|step \d)\b
        \b(?:this|these|those)\b(?! {_A_REPO}\b)
        \b(?:above|below)\b(?! \d)|(?<!s )\bhere\b|\b(?:do|does|like|use|with|of) that\b|\bthat (?:one|way)\b
        ^(?:(?:remember|always|never|from now on|going forward|we|i|should|must|to|that)\W+)+(?:\w+ )?(?:it|they|them)\b
        ^(?:make|set|change|do) (?:it|them)\b
    """,
    trouble=r"\b(?:bug|broken?|errors?|fail\w*|crash\w*|wrong|problem|issue|why|looks like|seems|i noticed)\b",
    correction=r"""
        ^(?:no|nope|wrong|actually|stop|don't|do not|that's not|not like)\b
        \binstead\b|\bi (?:said|told you)\b
    """,
    ban=r"\b(?:never|not|no|dont|stop|avoid|banned|forbidden|off.limits|instead of|hands off)\b|n't\b|\bleave .* alone",
    condition=r"""
        \b(?:before|after|until|till|unless|without|except|if|when|whenever|while|only|first|yet|once)\b
        \b(?:for now|right now|this time|today|forget)\b
    """,
    doing=r"""
        ^(?:run|running|ran|use|using|used|call|calling|execute|dont|command|commands|anymore|directly|yourself)$
        ^(?:told|said|remember|repo|repository|project|agents?)$
    """,
)

SPANISH_AND_PORTUGUESE = Wording(
    opening=r"y|e|vale|también|também|por favor|además",
    order=r"""
        ^(?:en todos mis proyectos|em todos os meus projetos)\b
        ^(?:recuerda|lembre-se|lembra-te|lembre)(?: de)?(?: que |[:,] )
        \b(?:de ahora en adelante|a partir de ahora|de agora em diante|a partir de agora|daqui (?:pra|para a) frente)\b
        ^(?:(?:usa|utiliza|escribe|responde|respóndeme|use|escreva|responda) (?:siempre|sempre))\b
        ^(?:siempre (?:usa|utiliza|escribe|haz|responde)|sempre (?:use|escreva|faça|responda))\b
        ^nunca (?:uses|utilices|hagas|toques|edites|subas|borres|use|faça|edite|altere|apague)\b
        ^(?:yo |eu )?(?:prefiero|prefiro) (?!(?:la|el|lo|a|o|que) )
    """,
    habit=r"""
        ^(?:en este|neste|nesse) (?:repo|repositorio|repositório|proyecto|projeto),? (?!quiero|necesito|quero|preciso)
        ^(?:siempre|sempre|nunca) \w+[aei]mos\b
    """,
    decision=r"""
        ^(?:hemos decidido|decidimos|acordamos|ya no usamos|não usamos mais)\b
        ^(?:cambiamos|migramos|mudamos) de\b
    """,
    everywhere=r"\b(?:en todos mis (?:proyectos|repos)|em todos os meus projetos)\b",
    about_user=r"^(?:yo|eu|prefiero|prefiro)\b|\b(?:respóndeme|háblame|me responda|conmigo|comigo)\b",
    passing=r"""
        \b(?:por ahora|de momento|esta vez|hoy|quizás?|creo que|esto|eso)\b
        \b(?:por enquanto|desta vez|hoje|talvez|acho que|isto|isso)\b
    """,
    trouble=r"\b(?:error|erro|falla|falha|problema)\b",
    correction=r"^(?:não|así no|mejor)\b|\b(?:en vez de|en lugar de|em vez de)\b",
    ban=r"\b(?:nunca|jamás|jamais|não)\b",
    condition=r"\b(?:antes|después|depois|hasta|até|sin|sem|salvo|excepto|exceto|si|cuando|quando|solo|só|a menos)\b",
    doing=r"^(?:uses|usar|ejecutes|ejecutar|execute|rode|más|mais)$",
)

FRENCH = Wording(
    opening=r"et|aussi|s'il te plaît",
    order=r"""
        ^dans tous mes projets\b
        ^(?:souviens-toi|rappelle-toi|retiens)(?: que | qu'|\s?[:,] )
        \b(?:désormais|dorénavant|à partir de maintenant)\b
        ^(?:utilise|écris|fais|réponds(?:-moi)?) toujours\b|^(?:n'utilise|ne (?:fais|modifie|touche|pousse)) jamais\b
        ^je préfère (?!(?:la|le|l')\b)
    """,
    habit=r"^dans ce (?:dépôt|repo|projet),? (?!je |ajoute|corrige)|^on (?:ne |n')?\w+ (?:toujours|jamais)\b",
    decision=r"^(?:nous avons|on a) (?:décidé|migré de)\b|^on (?:est passés? de|n'utilise plus)\b",
    everywhere=r"\bdans tous mes (?:projets|dépôts)\b",
    about_user=r"^je\b|\b(?:réponds|parle|donne)-moi\b",
    passing=r"\b(?:pour l'instant|cette fois|aujourd'hui|peut-être|je pense|ça|cela|ceci)\b",
    trouble=r"\b(?:erreur|échoue|problème)\b",
    correction=r"^(?:non|pas comme)\b|\b(?:au lieu d|plutôt)",
    ban=r"\b(?:jamais|pas|ne)\b",
    condition=r"\b(?:avant|après|sans|sauf|si|quand|seulement|tant que)\b",
    doing=r"^(?:lance|lancer|utilise|utiliser|exécute|plus)$",
)

GERMAN = Wording(
    opening=r"und|bitte|außerdem",
    order=r"""
        ^in all(?:en)? meinen projekten\b
        ^merke? dir\b
        \b(?:ab jetzt|ab sofort|von nun an|künftig)\b
        ^(?:verwende|benutze|nutze|schreibe?|antworte(?: mir)?|ändere) (?:bitte )?(?:immer|nie|niemals)\b
        ^ich (?:bevorzuge|arbeite (?:immer|grundsätzlich))\b
    """,
    habit=r"""
        ^in diesem (?:repo|repository|projekt)\b(?! (?:möchte|brauche|will))
        ^wir \w+ (?:immer|nie|niemals)\b(?! noch)
    """,
    decision=r"^wir haben (?:uns )?(?:entschieden|beschlossen)\b|^wir sind von .+ (?:umgestiegen|gewechselt)\b",
    everywhere=r"\bin all(?:en)? meinen (?:projekten|repos)\b|\bin jedem projekt\b",
    about_user=r"^ich\b|\b(?:antworte|gib|zeig) mir\b",
    passing=r"\b(?:vorerst|erstmal|diesmal|heute|vielleicht|ich glaube|das hier)\b",
    trouble=r"\b(?:fehler|kaputt)",
    correction=r"^(?:nein|falsch|nicht so)\b|\bstattdessen\b",
    ban=r"\b(?:nie|niemals|nicht|kein)\b",
    condition=r"\b(?:bevor|vor|nachdem|bis|ohne|außer|wenn|falls|nur|solange)\b",
    doing=r"^(?:führe|ausführen|benutze|benutzen|verwende|verwenden|wieder|mehr)$",
)

RUSSIAN = Wording(
    opening=r"и|ещё|еще|также|пожалуйста",
    order=r"""
        ^(?:я )?во всех (?:моих|своих) проектах\b
        ^запомни(?:те)?\b
        \b(?:отныне|впредь|с этого момента)\b|^на будущее\b
        ^(?:всегда|никогда не) \w+(?:ай|яй|уй|ши|ди|ти|ри)(?:те)?\b|^я предпочитаю\b
    """,
    habit=r"^в (?:этом|нашем) (?:проекте|репозитории)\b(?! (?:нужно|надо))|^мы (?:всегда|никогда не) \w+[еи]м\b",
    decision=r"^мы (?:решили|договорились|перешли с|больше не используем)\b",
    everywhere=r"\bво всех (?:моих|своих) проектах\b|\bв любом проекте\b",
    about_user=r"^я\b|\b(?:отвечай|объясняй|пиши) мне\b",
    passing=r"\b(?:пока|сейчас|сегодня|в этот раз|наверное|может быть|это|этот|здесь|тут)\b",
    trouble=r"\b(?:ошибк|не работает|падает|почему)",
    correction=r"^(?:нет|не так|не надо|стоп)\b|\bвместо\b",
    ban=r"\b(?:никогда|не|нельзя)\b",
    condition=r"\b(?:перед|до|после|пока|без|кроме|если|когда|только)\b",
    doing=r"^(?:запускай|запускать|используй|использовать|больше)$",
)

CHINESE_AND_JAPANESE = Wording(
    opening=r"另外|还有|请",
    order=r"""
        ^在?我的?所有的?项目|不管哪个项目|^どのプロジェクトでも
        ^记住|^(?:从现在开始|从今以后|今后|以后都|以后请|以后不要|永远不要)
        覚えておいて|^(?:今後は?|これからは|常に|絶対に).*(?:ください|こと|ないで|して)\W*$
    """,
    habit=r"^在?(?:这个|本)(?:项目|仓库).*(?:一律|统一|必须|总是|都用)|^この(?:リポジトリ|プロジェクト)では",
    decision=r"^我们(?:已经)?(?:决定|不再使用)|ことに(?:決めました|決めた)",
    everywhere=r"我的?所有的?项目|不管哪个项目|どのプロジェクトでも|すべてのプロジェクトで",
    about_user=r"^(?:我(?!们)|私)|回答我|回复我|私への",
    passing=r"暂时|这次|今天|可能|上面|とりあえず|今回|今日|たぶん",
    trouble=r"报错|错误|失败|エラー|失敗",
    correction=r"^(?:不对|不是|不要|错了|いいえ|違う)",
    ban=r"不要|禁止|ないで",
    condition=r"之前|以前|之后|除非|如果|时|暂|前に|まで|場合|なしで|限り",
    doing="",
)

_LANGUAGES = (ENGLISH, SPANISH_AND_PORTUGUESE, FRENCH, GERMAN, RUSSIAN, CHINESE_AND_JAPANESE)


def has(sentence: str, *cues: Cue) -> bool:
    """Says whether a sentence has one of these kinds of wording, in any of the languages."""
    plain = sentence.lower().replace("’", "'")
    return any(re.search(_pattern(cue), plain) or re.search(_pattern(cue), _without_opening(plain)) for cue in cues)


def _without_opening(sentence: str) -> str:
    return re.sub(rf"^(?:(?:{_pattern('opening')})(?:[\s,:!，]+|(?<=[\u4e00-\u9fff])))+", "", sentence)


@cache
def _pattern(cue: Cue) -> str:
    """Each line of a language's entry is one pattern."""
    lines = (line.strip() for language in _LANGUAGES for line in getattr(language, cue).splitlines())
    return "|".join(filter(None, lines))
