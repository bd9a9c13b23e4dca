import cel
import pytest

from wakeline.wire.expressions import Program

INPUTS = {"a": {"b": {"c": "text", "size": 7, "list": [{"x": 1}], "none": None}, "名": 1, "d": 4}}


def outcome(run):
    try:
        return run(INPUTS)
    except Exception as error:
        return type(error)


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
    assert outcome(Program(source, ["a"]).run) == outcome(cel.compile(source).execute)


def test_a_field_that_is_not_named_is_not_converted():
    assert Program("a.b", ["a"]).run({"a": {"b": 1, "c": object()}}) == 1
