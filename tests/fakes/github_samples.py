"""One payload for each kind of text that people write on GitHub."""

from wakeline.testing.visibility import Sample

INVISIBLE = frozenset(
    {
        *("event", "action", "kind", "type", "node_id", "author_association", "user", "sender", "side"),
        *("created_at", "updated_at", "submitted_at", "base.ref", "category"),
    }
)
HUNK = "@@ -11 +11,2 @@\n     count = 0\n+    spare_cents = total % 100"
ON_A_LINE = {"path": "billing/tally.py", "line": 12, "start_line": 11, "side": "RIGHT", "diff_hunk": HUNK}


def samples(fake):
    sidebar = {"labels": [{"name": "bug"}], "assignees": [{"login": "kim"}], "milestone": {"title": "Spring"}}
    review = fake.review("Two things", "changes_requested")
    body = "> It works for me\n\nNot here: ![the error](https://images.invalid/a.png)\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    events = [
        ("issues", {"action": "opened", "issue": fake.issue(2) | sidebar}),
        ("pull_request", {"action": "opened", "pull_request": fake.pull(3)}),
        ("discussion", {"action": "created", "discussion": fake.discussion(4)}),
        ("issue_comment", fake.comment(body)),
        ("pull_request_review_comment", fake.comment("Is this needed?", kind="pulls", number=3, **ON_A_LINE)),
        ("pull_request_review", review | {"pull_request": {"id": 5, "number": 3, "title": "Round down"}}),
        ("commit_comment", fake.comment("Why?", kind="commits", number="ab" * 20, path="a.py", line=3)),
        ("discussion_comment", fake.comment("Me too", kind="discussions", number=4)),
    ]
    return [Sample(event, {"event": event, **payload}) for event, payload in events]
