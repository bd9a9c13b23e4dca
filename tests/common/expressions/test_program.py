import pytest

from wakeline.common.expressions.program import EvaluationError, Program, execute

INPUTS = {"a": {"b": {"c": "text", "size": 7, "list": [{"x": 1}], "none": None}, "名": 1, "d": 4}}


def outcome(source, inputs):
    try:
        return execute(source, inputs)
    except EvaluationError:
        return EvaluationError


@pytest.mark.parametrize(
    "source",
    [
        "a.b.c",
        "a.b",
        "a.b.c + string(size(a.b))",
        "size(a.b) + size(a.b.c)",
        "a.b.c.deeper",
        "a.missing",
        "a.b.size",
        "a.b.size()",
        "a.b.size ()",
        "a.b.size // why\n()",
        "a.b.size / a.d",
        "a . b\n.c",
        "a // why\n.b.c",
        "(a.b).c",
        "a['名'] + a.d",
        "'none' in a.b && a.b.c == 'text'",
        "has(a.b.none) && !has(a.b.missing)",
        "has(a.missing.deeper)",
        "a.b.none.deeper",
        "a.b.list.exists(a, a.x == 1)",
        "a.b.exists(key, key == 'list')",
        "a.b.c == 'a.d'",
        "a.b.c.startsWith('te')",
    ],
)
def test_leaving_out_unnamed_fields_changes_no_result(source):
    assert outcome(source, Program(source, ["a"]).pick(INPUTS)) == outcome(f"({source})", INPUTS)


def test_a_field_that_is_not_named_is_not_converted():
    assert Program("a.b", ["a"]).pick({"a": {"b": 1, "c": object()}}) == {"a": {"b": 1}}


@pytest.mark.parametrize(
    ("source", "value", "cheap"),
    [
        ("a.contains('mute')", "x" * 40_000, True),
        ("a.contains('mute')", "x" * 1_000_000, False),
        ("a.exists(it, it == 1)", [0] * 20, True),
        ("a.exists(it, it == 1)", [0] * 500, False),
        ("a.map // why\n(it, a)", [0] * 500, False),
        ("a.all(x, a.all(y, x == y))", [0], False),
        ("size(a) > 0", {"deep": [[0] * 2000]}, False),
        ("size(" + "a + " * 100 + "a) > 0", [0] * 100, False),
        ("a.matches('x')", "x", False),
    ],
    ids=lambda it: str(it)[:30],
)
def test_only_what_is_surely_quick_is_cheap(source, value, cheap):
    assert Program(source, ["a"]).is_cheap({"a": value}) is cheap
