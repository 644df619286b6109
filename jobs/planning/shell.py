"""Parses shell text with shfmt, as bash reads it. It runs none of the text."""

import posixpath
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import orjson

from core.programs import installed_program

TIME_LIMIT_SECONDS = 3
# shfmt indents its JSON, which so grows with the square of the nesting.
MEMORY_LIMIT_KIB = 256 * 1024
COMPLAINT = re.compile(r"(?:<standard input>:)?(\d+):[\d?]+: (.*)")
# Programs that run the rest of their line.
PREFIXES = {"exec", "env", "nohup", "time", "stdbuf", "setsid"}
Node = dict[str, Any]


@dataclass(frozen=True)
class Word:
    text: str  # As written: script[start:end].
    start: int
    end: int
    value: str  # Without quotes and escapes. An expansion, such as $HOME, stays as written.
    literal: bool  # It has no expansion.

    @property
    def basename(self) -> str:
        return posixpath.basename(self.value)


@dataclass(frozen=True)
class SimpleCommand:
    """A simple command, without its redirections. A line that only sets variables has no words."""

    assignments: tuple[Word, ...]
    words: tuple[Word, ...]
    unconditional: bool = False  # It is in no block, function or $(…), and beside no `||`.
    decides: bool = False  # If it fails, so does its whole line: no pipe, `&` or `!` hides that.
    last: bool = False  # It is in the text's last statement.

    @property
    def call(self) -> tuple[Word, ...]:
        """The program and its arguments, past what only passes them on, such as `exec` or `env A=1`."""
        for position, word in enumerate(self.words):
            belongs_to_prefix = position and re.match(r"-|\w+=", word.value)
            if not belongs_to_prefix and word.basename not in PREFIXES:
                return self.words[position:]
        return ()

    @property
    def program(self) -> str:
        """Its name, without the folder."""
        return self.call[0].basename if self.call else ""


@dataclass(frozen=True)
class Expansion:
    name: str
    start: int
    optional: bool  # As in ${NAME:-default}.


@dataclass(frozen=True)
class SyntaxProblem:
    line: int  # 0 if the text is too deeply nested to be parsed.
    message: str  # The parser's own, in English.


@dataclass(frozen=True)
class Script:
    """In the order of the text, with what is inside loops, functions and $(…). Empty if it has a problem."""

    commands: tuple[SimpleCommand, ...] = ()
    expansions: tuple[Expansion, ...] = ()
    functions: frozenset[str] = frozenset()
    problem: SyntaxProblem | None = None

    def fails_with(self, command: SimpleCommand) -> bool:
        """Return whether the text is sure to end in failure if this command fails."""
        return command.decides and (command.last or self.stops_at_errors)

    @cached_property
    def stops_at_errors(self) -> bool:
        options = [word.value for each in self.commands if each.program == "set" for word in each.words]
        given = {option[0] for option in options if re.fullmatch(r"[-+][a-z]*e[a-z]*", option)}
        return given == {"-"}


def commands(text: str) -> tuple[SimpleCommand, ...]:
    """Return the text's simple commands; none if it cannot be parsed."""
    return parse(text).commands


@lru_cache(maxsize=32)
def parse(text: str) -> Script:
    source = ScriptReader(text)
    tree = syntax_tree(source.data)
    if isinstance(tree, SyntaxProblem):
        return Script(problem=tree)
    found, expansions, functions = [], [], set()
    places = dict(top_level(tree))
    for node in walk(tree):
        if node.get("Type") in ("CallExpr", "DeclClause"):
            found.append(replace(source.command(node), **places.get(id(node), {})))
        elif node.get("Type") == "FuncDecl":
            functions.add(node["Name"]["Value"])
        elif node.get("Type") == "ParamExp" and "Param" in node:
            optional = bool(re.fullmatch(r":?[-=+]", str(node.get("Exp", {}).get("Op"))))
            expansions.append(Expansion(node["Param"]["Value"], source.span(node)[0], optional))
    found.sort(key=lambda command: (*command.assignments, *command.words)[0].start)
    expansions.sort(key=lambda each: each.start)
    return Script(tuple(found), tuple(expansions), frozenset(functions))


@lru_cache(maxsize=32)
def bash_refuses(text: str) -> bool:
    """Return whether this machine's bash, if it has one, finds a syntax error too. shfmt is the stricter."""
    try:
        return run(["bash", "-O", "extglob", "-n"], text.encode(errors="replace")).returncode in (1, 2)
    except subprocess.TimeoutExpired:
        return False


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def syntax_tree(data: bytes) -> Node | SyntaxProblem:
    try:
        result = run([shfmt(), "--language-dialect", "bash", "--to-json"], data)
        if complaint := COMPLAINT.match(result.stderr.decode(errors="replace")):
            return SyntaxProblem(int(complaint[1]), complaint[2])
        return orjson.loads(result.stdout)
    except (subprocess.TimeoutExpired, orjson.JSONDecodeError):
        return SyntaxProblem(0, "")


def run(arguments: list[str], data: bytes) -> subprocess.CompletedProcess[bytes]:
    limited = ["/bin/sh", "-c", f'ulimit -c 0; ulimit -d {MEMORY_LIMIT_KIB} 2>/dev/null; exec "$@"', "sh"]
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "GOMAXPROCS": "1"}
    return subprocess.run(
        [*limited, *arguments], input=data, capture_output=True, env=environment, timeout=TIME_LIMIT_SECONDS
    )


def shfmt() -> str:
    return str(installed_program("shfmt-py", "shfmt"))


def walk(tree: Node) -> Iterator[Node]:
    waiting: list[Any] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict) and "Offset" not in node:
            yield node
            waiting += node.values()


def top_level(tree: Node) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the `id` of each unconditional command's node, with the fields that say where it stands."""
    statements = tree.get("Stmts", [])
    waiting = [(each, True, each is statements[-1]) for each in statements]
    while waiting:
        statement, decides, last = waiting.pop()
        node = statement.get("Cmd", {})
        decides = decides and not statement.get("Background") and not statement.get("Negated")
        if node.get("Type") != "BinaryCmd":
            yield id(node), {"unconditional": True, "decides": decides, "last": last}
        elif node["Op"] != "||":
            # `set -e` passes over what stands before `&&`.
            waiting += [
                (node["X"], decides and last and node["Op"] == "&&", last),
                (node["Y"], decides, last),
            ]


class ScriptReader:
    """Turns shfmt's nodes, which count bytes, into words, which count characters."""

    def __init__(self, text: str) -> None:
        self.text, self.data = text, text.encode(errors="replace")
        self.positions = [n for n, letter in enumerate(text) for _ in letter.encode(errors="replace")]
        self.positions.append(len(text))

    def span(self, node: Node) -> tuple[int, int]:
        start, end = (self.positions[min(node[key]["Offset"], len(self.data))] for key in ("Pos", "End"))
        return start, end

    def written(self, node: Node) -> str:
        return self.text[slice(*self.span(node))]

    def command(self, node: Node) -> SimpleCommand:
        if node["Type"] == "DeclClause":  # export, local and the like.
            name = self.word(node["Variant"], [node["Variant"] | {"Type": "Lit"}])
            return SimpleCommand((), (name, *map(self.assignment, node.get("Args", []))))
        words = (self.word(each, each["Parts"]) for each in node.get("Args", []))
        return SimpleCommand(tuple(map(self.assignment, node.get("Assigns", []))), tuple(words))

    def assignment(self, node: Node) -> Word:
        if "Value" not in node:
            return Word(self.written(node), *self.span(node), self.written(node), "Array" not in node)
        name = self.text[self.span(node)[0] : self.span(node["Value"])[0]]
        return self.word(node, [{"Type": "Lit", "Value": name}, *node["Value"]["Parts"]])

    def word(self, node: Node, parts: list[Node]) -> Word:
        pieces = list(self.pieces(parts, escapes=r"\\(.)"))
        value, literal = "".join(text for text, _ in pieces), all(literal for _, literal in pieces)
        text, start = self.written(node), self.span(node)[0]
        while text.endswith("\\\n"):  # A continuation that touches the word is no part of it.
            text = text[:-2]
        return Word(text, start, start + len(text), value, literal)

    def pieces(self, parts: list[Node], escapes: str) -> Iterator[tuple[str, bool]]:
        for part in parts:
            if part["Type"] == "Lit":
                yield re.sub(escapes, r"\1", part.get("Value", "")), True
            elif part["Type"] == "SglQuoted" and not part.get("Dollar"):
                yield part.get("Value", ""), True
            elif part["Type"] == "DblQuoted":
                yield from self.pieces(part.get("Parts", []), escapes=r'\\([$`"\\])')
            else:
                yield self.written(part), False
