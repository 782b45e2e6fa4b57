"""Turns a script for gopher-lua into one that means the same in Lua 5.2.

No line break is added or removed, so errors keep their line numbers. The changes:

- A backslash before a character with no escape in 5.1 is dropped.
- `{a = 1, [k] = 2}` becomes `made({[key"a"] = 1, [key(k)] = 2}, 2)`, which records key order.
- `return s:find(x)` becomes `return itself(s:find(x))`. A tail call to one of our library
  functions would otherwise drop the frame that knows the line of an error in it.
- `_ENV` becomes an ordinary variable, and a function with `...` gets 5.1's `arg`.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
    (?P<blank> [ \t\r\n\f\v]+
             | --\[(?P<remark>=*+)\[ .*? (?:\](?P=remark)\]|\Z)
             | --[^\r\n]* )
    | (?P<long> \[(?P<level>=*+)\[ .*? (?:\](?P=level)\]|\Z) )
    | (?P<quoted> (?P<quote>["']) (?: \\(?:\r\n|\n\r|.) | (?!(?P=quote))[^\\\r\n] )*+ (?P=quote)? )
    | (?P<number> 0[xX](?:[pP][+-]?|[0-9a-fA-F.])* | \.?[0-9](?:[eE][+-]?|[0-9a-fA-F.])* )
    | (?P<name> [A-Za-z_][A-Za-z0-9_]* )
    | (?P<symbol> \.\.\.? | [=~<>]= | :: | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:[abfnrtv\\"'\r\n0-9]|(.))""", re.DOTALL)
_KEYWORDS = {
    *("and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if"),
    *("in", "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while"),
}
_OPENERS = frozenset(["(", "[", "function", "do", "if", "repeat"])
_CLOSERS = frozenset([")", "]", "end", "until"])
_AFTER_RETURN = frozenset(["end", "else", "elseif", "until", ";"])
_BASE_FUNCTIONS = {"pairs", "pcall", "require", "tonumber", "xpcall"}
_LIBRARY_FUNCTIONS = {
    *("byte", "find", "format", "gfind", "gmatch", "gsub", "lower", "match", "rep", "reverse"),
    *("sub", "upper", "concat", "getn", "insert", "maxn", "remove", "sort"),
    *("ceil", "log", "log10", "mod", "random", "date", "time"),
    *("accuratePodRequirements", "getPodDependencies", "getResourceQuantity", "resourceAdd"),
}


class Rewritten(NamedTuple):
    plain: str
    """With only its escapes changed."""
    chunk: str
    """Takes the globals, then the helpers `made`, `key`, `itself` and `select`."""
    words: frozenset[str]


class _Token(NamedTuple):
    kind: str
    text: str
    piece: int


@dataclass
class _Scope:
    """Something that is open: a bracket, a block, a constructor, a computed key or a `return`."""

    kind: str
    piece: int = 0
    keys: int = 0
    is_call: bool = False


_NOTHING = _Token("symbol", "", -1)


def rewrite(source: str) -> Rewritten:
    pieces, tokens = list[str](), list[_Token]()
    for found in _TOKEN.finditer(source):
        kind, text = str(found.lastgroup), found[0]
        if kind == "quoted":
            text = _ESCAPE.sub(lambda escape: escape[1] or escape[0], text)
        if kind != "blank":
            tokens.append(_Token("keyword" if text in _KEYWORDS else kind, text, len(pieces)))
        pieces.append(text)
    words = frozenset(token.text for token in tokens if token.kind == "name")
    return Rewritten("".join(pieces), _Rewriter(pieces, words).chunk(tokens), words)


class _Rewriter:
    def __init__(self, pieces: list[str], words: frozenset[str]) -> None:
        self._pieces = pieces
        self._words = words
        self._scopes = [_Scope("chunk")]
        taken = (len(word) - len(word.lstrip("_")) for word in words)
        self._own = "_" * (max(taken, default=0) + 2)  # with one, ours would be _ENV

    def chunk(self, tokens: list[_Token]) -> str:
        for before, token, after in zip(
            [_NOTHING, *tokens], tokens, [*tokens[1:], _NOTHING], strict=False
        ):
            self._visit(before, token, after)
        if tokens:
            self._end_return(tokens[-1])
        helpers = ",".join(self._own + name for name in ("made", "key", "itself", "select"))
        body = "".join(self._pieces)
        return f"local _ENV,{helpers}=...;local {self._own}ENV;(function(...) {body}\nend)()"

    def _visit(self, before: _Token, token: _Token, after: _Token) -> None:
        if token.text in _AFTER_RETURN:
            self._end_return(before)
        starts_field = self._in("constructor") and before.text in ("{", ",", ";")
        if token.kind == "name":
            self._name(before, token, is_key=starts_field and after.text == "=")
        elif token.text == "{":
            self._open_constructor(before, token)
        elif token.text == "}":
            self._close_constructor(token, after)
        elif token.text == "[" and starts_field:
            self._scopes[-1].keys += 1
            self._scopes.append(_Scope("key"))
            self._pieces[token.piece] = f"[{self._own}key("
        elif token.text in _OPENERS or token.text == "return":
            is_parameters = token.text == "(" and self._in("function")
            if is_parameters:
                self._scopes[-1].kind = "body"
            self._scopes.append(_Scope("parameters" if is_parameters else token.text, token.piece))
        elif token.text in _CLOSERS:
            self._close(before, token)

    def _in(self, kind: str) -> bool:
        return self._scopes[-1].kind == kind

    def _pop(self) -> _Scope:
        """A script that closes too much is not valid, and fails when `plain` is compiled."""
        return self._scopes.pop() if len(self._scopes) > 1 else self._scopes[0]

    def _name(self, before: _Token, token: _Token, *, is_key: bool) -> None:
        if is_key:
            self._scopes[-1].keys += 1
            self._pieces[token.piece] = f'[{self._own}key"{token.text}"]'
        elif token.text == "_ENV" and before.text not in (".", ":"):
            self._pieces[token.piece] = f"{self._own}ENV"
        elif self._in("return"):
            ours = _LIBRARY_FUNCTIONS if before.text in (".", ":") else _BASE_FUNCTIONS
            self._scopes[-1].is_call |= token.text in ours

    def _open_constructor(self, before: _Token, token: _Token) -> None:
        is_call = before.kind in ("name", "quoted", "long") or before.text in (")", "]", "}")
        self._scopes.append(_Scope("constructor", is_call=is_call))
        self._pieces[token.piece] = f"{'(' if is_call else ' '}{self._own}made({{"

    def _close_constructor(self, token: _Token, after: _Token) -> None:
        scope = self._pop()
        # `x = {} (f)()` is two statements, and must not become a call of our own call.
        ending = ")" if scope.is_call else ";" if after.text == "(" else ""
        self._pieces[token.piece] = f"}},{scope.keys}){ending}"

    def _close(self, before: _Token, token: _Token) -> None:
        scope = self._pop()
        if scope.kind == "key":
            self._pieces[token.piece] = ")]"
        elif scope.kind == "parameters" and before.text == "..." and "arg" in self._words:
            self._pieces[token.piece] = f") local arg={{n={self._own}select('#',...),...}};"

    def _end_return(self, last: _Token) -> None:
        if self._in("return") and (scope := self._pop()).is_call:
            self._pieces[scope.piece] = f"return {self._own}itself("
            self._pieces[last.piece] += ")"
