"""A run's figures and verdict, as text."""

from collections import Counter

from chaos.checker import LABEL, PROMISES, Breach, committed_runs, copies_by_run, leftover_drafts
from chaos.history import STRANGER, History, is_draft

_EXAMPLES = 5


def figures(history: History) -> dict[str, int]:
    facts = [it for it in history.messages if it.name.conversation != STRANGER]
    copies = copies_by_run(history)
    resent = [posts for posts in copies.values() if len(posts) > 1]
    steps = Counter(step for step, _ in {(it.step, it.turn or it.at) for it in history.visits})
    return {
        "faults": len(history.faults),
        "facts acknowledged": sum(it.acknowledged for it in facts),
        "facts delivered more than once": sum(it.deliveries > 1 for it in facts),
        "facts answered": len({name for run in committed_runs(history) for name in run.messages}),
        "strangers' messages": len(history.messages) - len(facts),
        "turns": len({run.turn for run in history.runs}),
        "turns that ran more than once": sum(n > 1 for n in Counter(run.turn for run in history.runs).values()),
        "replies delivered": len(copies),
        "replies refused and shown as failed": len(history.failed),
        "replies repeated under one key": sum(posts[0].key is not None for posts in resent),
        "replies repeated with a label": sum(any(LABEL in post.text for post in posts) for posts in resent),
        "drafts": len(history.previews),
        "drafts that became the reply": sum(not is_draft(it.texts[-1]) for it in history.previews),
        "drafts deleted": sum(it.deleted for it in history.previews),
        "drafts left in the chat": len(leftover_drafts(history)),
        "alerts in storms": sum(it.name.conversation.startswith("oncall") for it in history.team_messages),
        "digests": steps["digest"],
        "turns under a budget": steps["spend"],
        "delegations answered": steps["result"],
        "turns of a warm program": steps["warm"],
        "turns of a program just started": steps["cold"],
        "events acknowledged": sum(it.acknowledged for it in history.changes),
        "stream connections": sum(it.connections for it in history.readings),
        "stream resets": sum(frame.name is None for it in history.readings for frame in it.frames),
    }


def describe(history: History, breaches: list[Breach]) -> str:
    counts = figures(history) | {f"  {kind}": count for kind, count in sorted(Counter(history.faults).items())}
    counts = dict(sorted(counts.items(), key=lambda item: item[0] != "faults" and not item[0].startswith(" ")))
    lines = [f"{name:40}{count:>9,}" for name, count in counts.items()]
    findings = {f"{n}. {title}": [it.what for it in breaches if it.promise == n] for n, title in PROMISES.items()}
    lines.append("")
    for title, found in (findings | {"No crash, logged error, 500 or stuck work": history.surprises}).items():
        lines.append(f"{'BROKEN' if found else 'held':8}{title}" + (f" ({len(found):,})" if found else ""))
        lines += [f"{'':10}{what}" for what in found[:_EXAMPLES]]
    return "\n".join(lines)
