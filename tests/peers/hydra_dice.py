"""Random choices, and random text in each of a config's languages."""

import json
import random
from collections.abc import Callable

ENV = {"CASE_WORD": "net", "CASE_INT": "12", "CASE_LIST": "[1, b, {c: 2.5}]", "CASE_EMPTY": ""}

YAML_SCALARS = r"""
    0 7 -3 +4 1_000 1__0 017 08 0o17 0x1F -0x_a 0b101 1:30 1:60 -1:30.5 0. 1. .5 -.5 +.5 1.5 1e3
    1E-3 1e+3 1.e3 .5e3 .5e+3 1_0.0_1 1__0e3 1_e3 1_.5e3 1_.5e+3 ._5 00.5 01e2 -0 -0.0 1e16 1e22
    1e-5 1e999 123456789.125 .inf -.INF +.Inf .NaN -.nan inf nan true False TRUE tRue yes No ON off
    y n null Null NULL nUll ~ None '' '1' 'it''s' "a\tb" "\u00e9\x41" "\u00a0\u200b" 'null' ???
    '???' 2001-01-02 12:30:45 a:b a#b -a é日本 $ $a a\b !!str~1 !!float~1 !!int~'7' !!str~true
    !!null~'' !!bool~'yes' !!float~'1e3' !~5 two~words = !!int~0x1F !!float~.5 a?b a::b
    9223372036854775807
"""
WORDS = r"""
    0 7 -3 +4 1_000 1__0 007 0x1F 1. .5 -.5e-2 1.5 1e3 1E-3 01e2 1_0.0_1 -0 -0.0 inf -INF +nan true
    FALSE tRue yes null NULL None abc a-b a.b /x/y a:b :a a: a:~ a@b * % ? | $ $a a~b a\,b \~a\~
    \[x\] \{\} \(\) a\=b a\:b 1~2 - 'a' "b" '' '1' 'true' 'a,b' '~a~' "it's" 'it\'s' "\""
    a\\b a\b 'a\\' 'a\b' 'a\\b' 'a\\\'b' 'é' '[1]' '{a:1}' 'a=b' '#' ???
"""
NOISE = [*"\\\\''\"\"${}{}[]():,,..==  \t-+_@/~*?|#!0e", "${", "\\${", "é", "\n"]


def split(table: str) -> list[str]:
    """The words of a table, in which a `~` beside other characters is a blank."""
    return [word if word == "~" else word.replace("~", " ") for word in table.split()]


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options):
        """One of them; one that is a function is called."""
        option = self.choice(options)
        return option() if callable(option) else option

    def some(self, make: Callable, least: int, most: int) -> list:
        return [make() for _ in range(self.randint(least, most))]

    def blank(self) -> str:
        return self.pick(" ", "  ", "\t") if self.chance(0.12) else ""

    def joined(self, parts: list[str], opener: str = "", closer: str = "") -> str:
        return opener + ",".join(self.blank() + part + self.blank() for part in parts) + closer

    def word(self) -> str:
        """A scalar of an override, or of a resolver's arguments."""
        return self.choice(split(WORDS))

    def element(self, leaf: Callable[[], str], depth: int = 2) -> str:
        """A leaf, or a list or dict of them, as overrides and arguments write it."""
        if not depth or self.chance(0.65):
            return leaf()
        items = self.some(lambda: self.element(leaf, depth - 1), 0, 3)
        if self.chance(0.5):
            return self.joined(items, "[", "]")
        keys = split(r"a b c m n l a b c m n l 1 1.0 2.5 1e-7 true null a~b a\:b a.b")
        pairs = [f"{self.choice(keys)}{self.blank()}:{self.blank()}{item}" for item in items]
        return self.joined(pairs, "{", "}")

    def yaml_scalar(self) -> str:
        return self.choice(split(YAML_SCALARS))

    def mutated(self, text: str) -> str:
        for _ in range(self.pick(1, 1, 1, 2, 3)):
            at = self.randrange(len(text) + 1)
            noise = self.choice(NOISE)
            added, dropped = self.pick((noise, 0), (noise, 0), (noise, 1), ("", 1))
            text = text[:at] + added + text[at + dropped :]
        return text


def quoted(text: str) -> str:
    """As a YAML string."""
    return json.dumps(text, ensure_ascii=False)


def flow(tree: object) -> str:
    """A tree whose leaves and keys are YAML already."""
    if isinstance(tree, dict):
        return "{" + ", ".join(f"{key}: {flow(value)}" for key, value in tree.items()) + "}"
    if isinstance(tree, list):
        return "[" + ", ".join(flow(item) for item in tree) + "]"
    return quoted(tree) if tree == "???" else str(tree)


def block(tree: dict, indent: str = "") -> str:
    """The same with a line for each key, so that a case can be shrunk line by line."""
    return "".join(
        f"{indent}{key}:\n{block(value, indent + '  ')}"
        if isinstance(value, dict) and value
        else f"{indent}{key}: {flow(value)}\n"
        for key, value in tree.items()
    )
