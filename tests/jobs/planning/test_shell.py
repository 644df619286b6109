import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning import shell


def values(text):
    return [[word.value for word in command.words] for command in shell.commands(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a 'b c' \"d $E\" f\\ g # h", [["a", "b c", "d $E", "f g"]]),
        ("a \\\n  b\\\n  c >out 2>&1 && d | e", [["a", "b", "c"], ["d"], ["e"]]),
        ("if a; then for x in 1; do b $(c 1); done; fi", [["a"], ["b", "$(c 1)"], ["c", "1"]]),
        ("cat <<EOF\ntorchrun isn't here\nEOF\nb", [["cat"], ["b"]]),
        ("export A='1 2' B C=", [["export", "A=1 2", "B", "C="]]),
        ("echo 'open", []),
        ("", []),
    ],
)
def test_a_text_is_split_into_simple_commands(text, expected):
    assert values(text) == expected


def test_positions_count_characters():
    text = "echo 训练 && A=1 exec env B=2 /usr/bin/torchrun --nnodes=$N\\\n  '模型.py'"
    command = shell.commands(text)[1]
    assert command.program == "torchrun"
    assert [word.value for word in command.assignments] == ["A=1"]
    assert [text[word.start : word.end] for word in command.call[1:]] == ["--nnodes=$N", "'模型.py'"]
    assert [word.literal for word in command.call] == [True, False, True]


def test_expansions_are_found_only_where_the_shell_makes_them():
    found = shell.parse("echo $A '$B' \"${C:-1}\" \\$D ${E%/} # $F").expansions
    assert [(each.name, each.optional) for each in found] == [("A", False), ("C", True), ("E", False)]


def test_a_syntax_error_has_its_line():
    assert shell.parse('ls\necho "a\nls').problem.line == 2


@pytest.mark.parametrize(
    "text",
    ["(" * 65000, "$(" * 20000 + "a" + ")" * 20000, "a|" * 30000 + "a", "a=(" * 20000, ")" * 65000],
    ids=lambda text: text[:4],
)
def test_deep_nesting_is_a_problem_and_no_crash(text):
    assert shell.parse(text).problem


def test_a_long_flat_script_is_parsed():
    assert len(shell.commands('python train.py --lr "$LR" --x=1\n' * 1900)) == 1900


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"a训 \n;'\"`#=\\", "$(", ")", "$b", "export ", "\\\n", "\r\n"])).map("".join)
)
def test_every_word_is_where_it_says(text):
    for command in shell.commands(text):
        for word in (*command.assignments, *command.words):
            assert text[word.start : word.end] == word.text
