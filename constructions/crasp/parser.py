"""The front end for the .cr syntax. Nothing here recurses, so a long expression cannot exhaust the stack."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer_NonRecursive, UnexpectedCharacters, UnexpectedToken, v_args
from lark.exceptions import VisitError

from ..errors import InputError
from ..inputs import brief, clean_text
from .program import Op, Program
from .source import Source
from .typecheck import Expression, ProgramBuilder

MAX_PROGRAM_BYTES = 1_000_000
MAX_NESTING = 1_000

_CHARACTER_HINTS = {
    "&": "write && for 'and'",
    "|": "write || for 'or'",
    "'": "put tokens in double quotes",
    ".": "counts are integers",
    "?": "write a conditional as: a if P else b",
    "/": "comments start with //, and there is no division",
    **dict.fromkeys('"“”', "this token has no closing quote"),
}
_WORD_HINTS = {"and": "write &&", "or": "write ||", "=": "write == to compare"}


def parse(text: str, name: str = "<program>") -> Program:
    """Parse and type-check a program in the .cr syntax. `name` labels it in messages."""
    source = Source(clean_text(text), name)
    if len(source.text.encode(errors="replace")) > MAX_PROGRAM_BYTES:
        raise InputError(f"{name}: is past the limit of {MAX_PROGRAM_BYTES:,} bytes")
    if surrogate := re.search("[\ud800-\udfff]", source.text):
        raise source.error(surrogate.start(), "this is not a Unicode character")
    parser = _lark().parse_interactive()
    try:
        for token in _tokens(source):
            parser.feed_token(token)
        tree = parser.feed_token(Token("$END", ""))
    except UnexpectedCharacters as error:
        hint = _CHARACTER_HINTS.get(error.char, "it is not part of the .cr syntax")
        raise source.error(error.pos_in_stream or 0, f"unexpected {error.char!r}: {hint}") from None
    except UnexpectedToken as error:
        raise source.error(_offset(error.token), _explain(source, error)) from None
    try:
        program: Program = _Elaborate(source).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None
    return program


@cache
def _lark() -> Lark:
    return Lark(Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"), parser="lalr", lexer="basic")


def _offset(token: Token) -> int:
    return token.start_pos or 0


def _tokens(source: Source) -> Iterator[Token]:
    """The lexer's tokens and a final line break, without the line breaks inside brackets."""
    opened: list[Token] = []
    for token in _lark().lex(source.text + "\n"):
        if token.type == "_OPEN":
            opened.append(token)
            if len(opened) > MAX_NESTING:
                raise source.error(_offset(token), f"brackets nest past the limit of {MAX_NESTING:,}")
        elif token.type == "_CLOSE" and opened:
            opened.pop()
        elif token.type == "_NEWLINE" and opened:
            if re.compile(r"[^\S\n]*\w+[^\S\n]*=(?!=)").match(source.text, _offset(token) + 1):
                break  # the next statement starts here
            continue
        yield token
    if opened:
        raise source.error(_offset(opened[-1]), "this bracket is never closed")


def _explain(source: Source, error: UnexpectedToken) -> str:
    token, expected = error.token, error.expected
    if token == "#" and "ALPHABET" in expected:
        return 'a line starts with a name and =, with #alphabet "a" "b", or with // for a comment'
    found = "the line ends" if token.type == "_NEWLINE" else f"found {brief(str(token))}"
    if "ALPHABET" in expected and token.isidentifier():
        return f"{brief(str(token))} is a reserved word; choose another name"
    if "ALPHABET" in expected:
        return f"expected a statement, as in name = expression, but {found}"
    if expected == {"_ASSIGN"}:
        return f"expected = after the name, but {found}"
    if "NUMBER" in expected:
        return f"expected a token, a name, a number or a bracket, but {found}"
    if token.type == "COMPARE":
        return "comparisons do not chain; join them with &&"
    if token in _WORD_HINTS:
        return f"{found}; {_WORD_HINTS[token]}"
    if source.text[: _offset(token)].split()[-1:] == ["not"]:
        return f"{found} after 'not'; write ! to negate"
    if token.type == "_COMMA":
        return f"{found}, which stands only between the two counts of min or max"
    if token.type in ("_NEWLINE", "_CLOSE"):
        return f"{found}, but the expression is incomplete or its brackets do not match"
    return f"expected an operator or the end of the line, but {found}"


def _unquote(token: Token) -> str:
    return re.sub(r'\\(["\\])', r"\1", token[1:-1])


@v_args(inline=True)
class _Elaborate(Transformer_NonRecursive[Token, Any]):
    """Hands the parse tree to the type checker, operands first. The methods are the grammar's rules."""

    def __init__(self, source: Source) -> None:
        super().__init__(visit_tokens=False)
        self._source = source
        self._build = ProgramBuilder(source)
        self._imported: set[str] = set()

    def imports(self, line: Token) -> None:
        for name in line.partition("import")[2].replace(",", " ").split() or [""]:
            if not re.fullmatch("pos_even|pred[0-9]{0,18}", name):
                raise self._source.error(_offset(line), f"#import knows pos_even, pred and predN, not {brief(name)}")
            self._imported.add(name)

    def guarded(self, sign: Token, _open: Token, guard: Token, _close: Token, operand: Expression) -> Expression:
        if guard not in self._imported or guard == "pos_even":
            raise self._source.error(_offset(guard), f"{brief(str(guard))} is not an imported guard, such as pred")
        distance = int(guard.removeprefix("pred") or 1)
        return self._build.local_count(operand, distance, distance, _offset(sign))

    def start(self, *_lines: None) -> Program:
        return self._build.finish()

    def alphabet(self, directive: Token, *tokens: Token) -> None:
        self._build.declare_alphabet([(_unquote(token), _offset(token)) for token in tokens], _offset(directive))

    def statement(self, name: Token, value: Expression) -> None:
        self._build.define(str(name), _offset(name), value)

    def variable(self, name: Token) -> Expression:
        if name == "pos_even" and name in self._imported:
            return self._build.periodic(2, 0, _offset(name))
        return self._build.variable(str(name), _offset(name))

    def token(self, token: Token) -> Expression:
        return self._build.token(_unquote(token), _offset(token))

    def truth(self, word: Token) -> Expression:
        return self._build.constant(word == "true", _offset(word))

    def number(self, digits: Token) -> Expression:
        significant = digits.lstrip("0") or "0"
        if len(significant) > 19:
            raise self._source.error(_offset(digits), "this number is past the limit of 10^18")
        return self._build.constant(int(significant), _offset(digits))

    def unary(self, operator: Token, operand: Expression) -> Expression:
        return self._build.apply(Op(operator), [operand], _offset(operator))

    def minus(self, operator: Token, operand: Expression) -> Expression:
        return self._build.negative(operand, _offset(operator))

    def binary(self, left: Expression, operator: Token, right: Expression) -> Expression:
        return self._build.apply(Op(operator), [left, right], left.offset)

    def times(self, left: Expression, operator: Token, right: Expression) -> Expression:
        return self._build.product(left, right, _offset(operator))

    def call(self, function: Token, left: Expression, right: Expression) -> Expression:
        return self._build.apply(Op(function), [left, right], _offset(function))

    def conditional(
        self, then: Expression, _if: Token, test: Expression, _else: Token, other: Expression
    ) -> Expression:
        return self._build.apply(Op.IF, [then, test, other], then.offset)
