"""Judges a history. It imports nothing of Wakeline, so it cannot share a mistake with it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise
from string import digits
from typing import NamedTuple, TypeVar

from chaos.history import STRANGER, History, Name, Post, Preview, Reading, Run, is_draft, run_in

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

LABEL = "Possible duplicate"
# The longest that a server may need to store a draft's id, while the database recovers from a crash.
_STORING_S = 5
_DAY_S = 86_400
# The steps that a message must reach, by the agent that it was sent to. Each is a set of alternatives.
_TEAM_STEPS = {
    "oncall": [{"alert", "digest"}],
    "thrifty": [{"spend"}],
    "desk": [{"request"}, {"delegated"}, {"result"}],
    "warm": [{"cold", "warm"}],
}
PROMISES = {
    1: "What was acknowledged survives",
    2: "One message wakes an agent once",
    3: "One turn at a time, in order; one result commits",
    4: "A reply is delivered or visibly failed; a duplicate says so",
    5: "A stream has every event, or a reset",
    6: "Nothing crosses a workspace; no stranger wakes an agent",
    8: "An agent that is kept warm has its whole conversation",
    9: "No more turns run than a budget allows",
}


class Breach(NamedTuple):
    promise: int
    what: str


def judge(history: History) -> list[Breach]:
    checks = (_survival, _single_wake, _turn_order, _delivery, _streams, _isolation, _memory, _budget)
    return [Breach(number, what) for number, check in zip(PROMISES, checks, strict=True) for what in check(history)]


def copies_by_run(history: History) -> dict[str, list[Post]]:
    """In order of first arrival."""
    copies = _grouped(history.posts, lambda post: run_in(post.text))
    return {run_id: posts for run_id, posts in copies.items() if run_id}


def committed_runs(history: History) -> list[Run]:
    """From outside, a result is known to have committed once its reply shows up."""
    shown = copies_by_run(history).keys() | history.failed
    return [run for run in history.runs if run.id in shown]


def leftover_drafts(history: History) -> list[Preview]:
    return [it for it in history.previews if not it.deleted and is_draft(it.texts[-1])]


def orphans(history: History) -> list[Preview]:
    """Telegram cannot be searched, so a leftover draft is excused if its id may never have been stored."""

    def had_id(preview: Preview) -> bool:
        struck = any(began - _STORING_S <= preview.posted <= ended for began, ended in history.server_faults)
        return preview.id_used or (preview.id_told and not struck)

    return [it for it in leftover_drafts(history) if had_id(it)]


def _drafts(history: History) -> Iterator[str]:
    for preview in orphans(history):
        yield f"the draft {preview.id} was left in {preview.conversation}"
    for preview in history.previews:
        if not all(map(is_draft, preview.texts)) and (preview.deleted or is_draft(preview.texts[-1])):
            yield f"the reply that took the place of draft {preview.id} was deleted or overwritten"


def _team_turns(history: History) -> Iterator[tuple[Name, str, set[str]]]:
    """For each acknowledged message and each of its steps, the turns in which the step was done."""
    turns = defaultdict(set)
    for visit in history.visits:
        for name in visit.messages:
            turns[name, visit.step].add(visit.turn)
    for name in (it.name for it in history.team_messages if it.acknowledged):
        for steps in _TEAM_STEPS[name.conversation.rstrip(digits)]:
            yield name, " or ".join(sorted(steps)), {turn for step in steps for turn in turns[name, step]}


def _survival(history: History) -> Iterator[str]:
    for name, step, turns in _team_turns(history):
        if not turns:
            yield f"{name} was acknowledged and never reached the step {step}"
    ran = {name for run in history.runs for name in run.messages}
    for message in history.messages:
        if message.acknowledged and message.name.conversation != STRANGER and message.name not in ran:
            yield f"{message.name} was acknowledged and never reached an agent"
    stored = {frame.name for replay in history.replays for frame in replay.frames}
    for change in history.changes:
        if change.acknowledged and change.name not in stored:
            yield f"the event {change.name} was acknowledged and is not in the log"


def _single_wake(history: History) -> Iterator[str]:
    for name, step, its_turns in _team_turns(history):
        if len(its_turns) > 1:
            yield f"{name} reached the step {step} in the turns {sorted(its_turns)}"
    turns = defaultdict(set)
    for run in history.runs:
        for name, times in Counter(run.messages).items():
            turns[name].add(run.turn)
            if times > 1:
                yield f"{name} is {times} times in turn {run.turn}"
    for name, its_turns in turns.items():
        if len(its_turns) > 1:
            yield f"{name} woke the turns {sorted(its_turns)}"


def _turn_order(history: History) -> Iterator[str]:
    runs_of = _grouped(history.runs, lambda run: run.turn)
    for turn, runs in runs_of.items():
        for attempt, same in _grouped(runs, lambda run: run.attempt).items():
            # A shutdown hands an attempt back, so it may run again, but only afterwards.
            if any(not _precedes(*pair) for pair in pairwise(sorted(same, key=lambda run: run.started))):
                yield f"attempt {attempt} of turn {turn} ran twice at once"
    committed = [run for run in committed_runs(history) if run.messages]
    for turn, results in _grouped(committed, lambda run: run.turn).items():
        if len(results) > 1:
            yield f"turn {turn} committed {len(results)} results"
        elif any(run.attempt > results[0].attempt for run in runs_of[turn]):
            yield f"turn {turn} committed the result of a superseded attempt"
    for place, results in _grouped(committed, lambda run: run.messages[0][:2]).items():
        results.sort(key=lambda run: run.started)
        for before, after in pairwise(name for run in results for name in run.messages):
            if before[:2] != after[:2] or before.number > after.number:
                yield f"{after} ran after {before}"
        for first, second in pairwise(results):
            if first.turn != second.turn and not all(_precedes(first, run) for run in runs_of[second.turn]):
                yield f"in {'.'.join(place)}, turn {second.turn} began before turn {first.turn} had ended"


def _delivery(history: History) -> Iterator[str]:
    runs, copies = {run.id: run for run in history.runs}, copies_by_run(history)
    answered = {name for run in committed_runs(history) for name in run.messages}
    for name in sorted({name for run in history.runs for name in run.messages} - answered):
        yield f"the reply to {name} was neither delivered nor shown as failed"
    for run_id in history.failed - history.refused:
        yield f"the reply of run {run_id} failed although the provider never refused it"
    latest: dict[tuple[str, str], int] = {}
    for run_id, posts in copies.items():
        # A frozen sender's first try can arrive after the labelled resend, so any one copy may be bare.
        bare = [post for post in posts if LABEL not in post.text]
        if len({post.key or place for place, post in enumerate(bare)}) > 1:
            yield f"the reply of run {run_id} arrived {len(bare)} times with neither a label nor one key"
        if run_id not in runs or not runs[run_id].messages:
            yield f"the reply of run {run_id} answers nothing"
            continue
        asked = runs[run_id].messages[-1]
        if any(post.conversation != asked.conversation for post in posts):
            yield f"the reply to {asked} went to another conversation"
        if asked.number < latest.get(asked[:2], 0):
            yield f"the reply to {asked} arrived after a later one"
        latest[asked[:2]] = asked.number
    yield from _drafts(history)


def _streams(history: History) -> Iterator[str]:
    bursts = {change.name: change.burst for change in history.changes if change.acknowledged}
    for workspace, readings in _grouped([*history.readings, *history.replays], lambda it: it.workspace).items():
        log = sorted({(frame.id, frame.name) for it in readings for frame in it.frames if frame.name})
        if not len(log) == len({seq for seq, _ in log}) == len({name for _, name in log}):
            yield f"in {workspace}, an event has two ids or an id two events"
        if any(first > second for first, second in pairwise(bursts[name] for _, name in log if name in bursts)):
            yield f"in {workspace}, the log's order is not that of the acknowledgements"
        for reading in readings:
            yield from _gaps(reading, [seq for seq, _ in log])


def _gaps(reading: Reading, log: list[int]) -> Iterator[str]:
    cursor, excused = 0, []
    for frame in reading.frames:
        if frame.name is None:
            excused.append(range(cursor + 1, frame.id + 1))
        elif frame.id <= cursor:
            yield f"a reader of {reading.workspace} got event {frame.id} after {cursor}"
        cursor = frame.id
    got = {frame.id for frame in reading.frames if frame.name}
    if missed := [seq for seq in log if seq not in got and not any(seq in stretch for stretch in excused)]:
        yield f"a reader of {reading.workspace} missed {len(missed)} events with no reset, the first being {missed[0]}"


def _isolation(history: History) -> Iterator[str]:
    for run in history.runs:
        for workspace, conversation in {*(name[:2] for name in run.messages), *run.in_prompt}:
            if workspace != run.workspace:
                yield f"turn {run.turn} of {run.workspace} was shown a message of {workspace}"
            if conversation == STRANGER:
                yield f"turn {run.turn} was shown a stranger's message"
    homes = {run.id: run.workspace for run in history.runs}
    for run_id, posts in copies_by_run(history).items():
        if run_id in homes and any(post.workspace != homes[run_id] for post in posts):
            yield f"a reply of {homes[run_id]} was sent with another workspace's account"
    own = {(change.workspace, change.name) for change in history.changes}
    for reading in (*history.readings, *history.replays):
        for frame in reading.frames:
            if frame.name and (reading.workspace, frame.name) not in own:
                yield f"a reader of {reading.workspace} got {frame.name}, which was not published there"


def _memory(history: History) -> Iterator[str]:
    for visit in (it for it in history.visits if it.known):
        if len({name.conversation for name in visit.known}) > 1:
            yield f"a program had two conversations when it got {visit.messages[-1]}"
        for before, after in pairwise(visit.known):
            if after.number > before.number + 1:
                yield f"a {visit.step} program knew {before} and {after}, and nothing between them"


def _budget(history: History) -> Iterator[str]:
    spent: dict[float, set[str]] = defaultdict(set)
    for visit in (it for it in history.visits if it.step == "spend"):
        (today := spent[visit.at // _DAY_S]).add(visit.turn)
        allowed = max(it.turns for it in history.limits if it.at <= visit.at)
        if len(today) > allowed:
            yield f"{len(today)} turns had run when the budget allowed {allowed}"


def _precedes(first: Run, second: Run) -> bool:
    return first.ended is not None and first.ended <= second.started


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
