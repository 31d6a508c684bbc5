"""The language of each built-in, defined without C-RASP."""

import itertools
import re


def reduces(word, pair):
    """Each round deletes the innermost pairs."""
    for _ in word:
        word = word.replace(pair, "")
    return not word


def bounded_dyck(depth):
    pattern = ""
    for _ in range(depth):
        pattern = rf"(\({pattern}\))*"
    return matches(pattern)


def shuffle_dyck(*pairs):
    return lambda word: all(reduces("".join(token for token in word if token in pair), pair) for pair in pairs)


def matches(pattern):
    return lambda word: re.fullmatch(pattern, word) is not None


def equal_runs(letters):
    return lambda word: word == "".join(letter * (len(word) // len(letters)) for letter in letters)


LANGUAGES = {
    "dyck1": lambda word: reduces(word, "()"),
    "majority": lambda word: 2 * word.count("a") > len(word),
    "anbn": equal_runs("ab"),
    "anbncn": equal_runs("abc"),
    "tomita1": matches("1*"),
    "tomita2": matches("(10)*"),
    "tomita4": lambda word: "000" not in word,
    "aa-star": matches("(aa)*"),
    "contains-ab": lambda word: "ab" in word,
    "tomita7": matches("0*1*0*1*"),
    "dyck1-depth": bounded_dyck(2),
    "dyck1-depth:1": bounded_dyck(1),
    "dyck1-depth:4": bounded_dyck(4),
    "shuffle-dyck": shuffle_dyck("()", "[]"),
    "shuffle-dyck:4": shuffle_dyck("()", "[]", "{}", "<>"),
    "alternating": matches("a+b+a+"),
    "alternating:1": matches("a+"),
    "alternating:6": matches("(a+b+){3}"),
    "piecewise": matches(".*a.*b.*c.*"),
    "piecewise:aaab": matches(".*a.*a.*a.*b.*"),
}


def short_words(alphabet, most=3000):
    """Every word of the lengths that have at most `most` words each."""
    lengths = itertools.takewhile(lambda length: len(alphabet) ** length <= most and length <= 12, itertools.count())
    return ["".join(word) for length in lengths for word in itertools.product(alphabet, repeat=length)]
