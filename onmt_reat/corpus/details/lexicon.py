"""Tells English words from names, by simplemma's dictionary, which keeps each word's case."""

from collections.abc import Mapping
from functools import cache, lru_cache
from string import ascii_lowercase


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set(
    """a about after all also am an and another any anything are around as at be because been before
    between both but by can could did do does each either else for from had has have he her here his
    how i if in into is it its just may me might must my near no nor not now of on once only or our
    per please shall she should since so some than that the their them then there these they this
    those through to today tonight too until us was we were what when where whether which while who
    whom whose why will with would yes you your"""
)
# These begin a sentence before a name without being part of it: "Try Sino", "Thanks Ann".
OPENERS = FUNCTION_WORDS | word_set(
    """ah alright ask book bye call check confirm confirmed consider contact dear depart departs
    congrats enjoy excellent find found fly goodbye got hello hey hi leave leaves let like maybe
    meet oh ok okay one pay perhaps pick play reserve see send sorry sure take tell thank thanks
    transfer try use visit want watch welcome well wow yeah yep"""
)
# These name no one, in whatever case they are written.
NO_NAMES = word_set(
    """i im ive id ok okay tv pc am pm wifi wi fi faq pdf sms url usb pin atm gps dvd cd app apps
    internet email asap fyi vip suv api vat ac ceo dj hd ai mr mrs ms dr sir madam fahrenheit
    celsius gonna wanna gotta kinda dunno nah yeah yep yup lol lmao omg wtf btw idk tbh haha hahaha
    hmm hmmm umm ooh ohh aww thats whats dont doesnt didnt isnt wasnt cant wont youre theyre theres
    theyve youve weve wouldnt couldnt alot duh meh hes shes etc pls plz thx bbq gb mb kg km cm mm ml
    mph lbs oz hr hrs th nd rd st vs god african american arabic asian british chinese dutch english
    european french german greek indian irish italian japanese korean mediterranean mexican
    portuguese russian spanish thai turkish vietnamese"""
)
# The dictionary also has these as words, in senses that are seldom meant.
_NAMES = word_set(
    """alexander amazon anna bailey barry batman berlin blake bobby brian burke carl caroline chad
    chile china colin google henry jack jake japan jimmy jones jordan julia ken kent khan lee lisa
    london marc maria martin matt maya michigan mike miller morgan murphy nelson nick oxford ralph
    rick rogers ross ruth sally sam sean shanghai smith spencer steven stevens ted terry tommy tony
    victoria walter wang willie"""
)
SURNAMES = frozenset(
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈"
    "姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤"
)
# Ordinary words that Jieba's dictionary tags as names.
NO_CHINESE_NAMES = word_set(
    """东西 城市 大城市 美丽 英雄 长大 上市 外国 福利 青春 黑社会 养老金 养老院 大国 顾客 安全感
    王道
    孙子 孙女 立马 山寨 爱国 山水 段时间 天桥 深度 回国 巧克力 谢谢你们 小可爱 小姑娘 沧桑 江湖 熊猫
    幼儿园 国家队 高清 蓝牙 白领 西瓜 珍藏 范畴 范儿 高三 高潮 高峰 王子 新鲜 马拉松 香水 陈列 神圣
    嘉宾 音乐会 普及 大桥 深渊 朝廷 莫非 莫大 孔雀 老天爷 幸福感 何以堪 阿弥陀佛 许可 许可证 谢绝
    周转 金卡 金黄 白金 余款 付费 高铁 高峰期 中箭 真是太 深有体会 博大精深"""
)


@cache
def _dictionary() -> Mapping[str, str]:
    from simplemma.strategies.dictionaries import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")


@lru_cache(maxsize=1 << 16)
def is_common(word: str) -> bool:
    """Whether a lower-case word is an ordinary one."""
    if word in OPENERS or word in NO_NAMES or len(word) < 3:
        return True
    return word not in _NAMES and _dictionary().get(word, "").islower()


def is_listed_name(word: str) -> bool:
    """It may be an ordinary word as well, as "mark" is."""
    return _dictionary().get(word.title(), "").istitle()


@lru_cache(maxsize=1 << 16)
def is_misspelt(word: str) -> bool:
    """One slip from an ordinary word, or two of them run together."""
    if not 5 <= len(word) <= 20 or is_listed_name(word):
        return False
    for place in range(1, len(word) + 1):
        left, right = word[:place], word[place:]
        slips = [left + right[1:], left + right[1:2] + right[:1] + right[2:]]
        slips += [left + letter + right for letter in ascii_lowercase]
        if len(word) >= 7:  # A short name is often one letter from a word.
            slips += [left + letter + right[1:] for letter in ascii_lowercase]
        if any(_dictionary().get(slip, "").islower() for slip in slips):
            return True
        if min(len(left), len(right)) >= 3 and is_common(left) and is_common(right):
            return True
    return False
