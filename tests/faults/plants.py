"""Ways to spoil a sound history. Each must be caught, as a breach of the promise that it names."""

from msgspec.structs import replace

from chaos.checker import LABEL, committed_runs, copies_by_run
from chaos.history import STRANGER, Frame, Name, Preview, draft_of, reply_of, run_in

PLANTS = []


def breaks(promise, words):
    return lambda plant: PLANTS.append((plant, promise, words)) or plant


def delivered(history):
    copies = copies_by_run(history)
    return [run for run in committed_runs(history) if run.id in copies]


def neighbours(history):
    """Two consecutive delivered runs of one conversation."""
    latest = {}
    for run in delivered(history):
        if earlier := latest.get(run.messages[0][:2]):
            return earlier, run
        latest[run.messages[0][:2]] = run
    raise AssertionError("no conversation has two replies")


def take_posts(history, run):
    taken = copies_by_run(history)[run.id]
    history.posts = [post for post in history.posts if run_in(post.text) != run.id]
    return taken


def bare_post(history, *, keyed):
    return next(it for it in history.posts if run_in(it.text) and LABEL not in it.text and bool(it.key) == keyed)


@breaks(1, "never reached an agent")
def a_lost_message(history):
    lost = delivered(history)[0]
    take_posts(history, lost)
    history.runs = [run for run in history.runs if run.turn != lost.turn]


@breaks(1, "not in the log")
def a_lost_event(history):
    lost = next(change.name for change in history.changes if change.acknowledged)
    for reading in (*history.readings, *history.replays):
        reading.frames = [frame for frame in reading.frames if frame.name != lost]


@breaks(2, "woke the turns")
def a_second_turn_for_a_message(history):
    history.runs.append(replace(history.runs[0], id="aaa", turn="another"))


@breaks(2, "2 times in turn")
def a_message_twice_in_a_turn(history):
    history.runs[0].messages.append(history.runs[0].messages[-1])


@breaks(3, "ran twice at once")
def an_attempt_given_to_two_daemons(history):
    history.runs.append(replace(delivered(history)[0], id="aaa"))


@breaks(3, "committed 2 results")
def two_results(history):
    run = delivered(history)[0]
    history.runs.append(replace(run, id="aaa", attempt=run.attempt + 1))
    history.posts.append(replace(copies_by_run(history)[run.id][0], text=reply_of("aaa")))


@breaks(3, "superseded attempt")
def a_result_after_its_lease_was_lost(history):
    run = delivered(history)[0]
    history.runs.append(replace(run, id="aaa", attempt=run.attempt + 1))


@breaks(3, "began before")
def overlapping_turns(history):
    first, second = neighbours(history)
    first.ended = second.ended


@breaks(3, "ran after")
def turns_out_of_order(history):
    first, second = neighbours(history)
    first.started, first.ended, second.started, second.ended = second.started, second.ended, first.started, first.ended


@breaks(4, "neither delivered nor shown as failed")
def a_lost_reply(history):
    take_posts(history, delivered(history)[0])


@breaks(4, "neither a label nor one key")
def an_unlabelled_duplicate(history):
    history.posts.append(bare_post(history, keyed=False))


@breaks(4, "neither a label nor one key")
def a_resend_under_a_new_key(history):
    history.posts.append(replace(bare_post(history, keyed=True), key="another"))


@breaks(4, "never refused")
def a_reply_given_up_for_no_reason(history):
    run = delivered(history)[0]
    take_posts(history, run)
    history.failed.add(run.id)


@breaks(4, "after a later one")
def replies_out_of_order(history):
    overtaken = take_posts(history, neighbours(history)[0])
    history.posts += overtaken


@breaks(4, "another conversation")
def a_reply_in_the_wrong_place(history):
    bare_post(history, keyed=True).conversation = "elsewhere"


@breaks(4, "answers nothing")
def a_reply_from_nowhere(history):
    history.posts.append(replace(history.posts[0], text=reply_of("aaa")))


@breaks(4, "was left in")
def an_orphaned_draft(history):
    history.previews.append(Preview(1, "north", "chat1", -99, [draft_of("aaa", 1)], id_told=True))


@breaks(4, "deleted or overwritten")
def a_late_update_over_the_reply(history):
    history.previews.append(Preview(1, "north", "chat1", 0, [draft_of("aaa", 1), reply_of("aaa"), draft_of("aaa", 2)]))


@breaks(4, "deleted or overwritten")
def a_reply_cleared_as_if_it_were_a_draft(history):
    history.previews.append(Preview(1, "north", "chat1", 0, [draft_of("aaa", 1), reply_of("aaa")], deleted=True))


@breaks(4, "neither a label nor one key")
def a_reply_both_edited_in_and_posted(history):
    history.posts.append(replace(bare_post(history, keyed=False), key="1"))


@breaks(5, "missed 1 events")
def a_gap(history):
    del history.readings[0].frames[1]


@breaks(5, "missed 1 events")
def a_stream_that_stops_short(history):
    history.readings[0].frames.pop()


@breaks(5, "missed 1 events")
def a_gap_after_a_reset(history):
    frames = history.readings[0].frames
    frames[:2] = [Frame(frames[0].id, None)]


@breaks(5, "got event")
def an_event_twice(history):
    frames = history.readings[0].frames
    frames.insert(1, frames[0])


@breaks(5, "an id two events")
def an_id_used_again(history):
    first, second, *_ = history.readings[0].frames
    first.name, second.name = second.name, first.name


@breaks(5, "order is not that of the acknowledgements")
def a_log_out_of_order(history):
    for change in history.changes:
        change.burst *= -1


@breaks(6, "was shown a message of")
def a_turn_in_the_wrong_workspace(history):
    history.runs[0].workspace = "elsewhere"


@breaks(6, "was shown a message of")
def a_leak_into_a_prompt(history):
    history.runs[0].in_prompt.append(("elsewhere", "door0"))


@breaks(6, "stranger's message")
def a_stranger_who_wakes(history):
    run = history.runs[0]
    history.runs.append(replace(run, id="aaa", turn="another", messages=[Name(run.workspace, STRANGER, 1)]))


@breaks(6, "another workspace's account")
def a_reply_through_the_wrong_account(history):
    bare_post(history, keyed=True).workspace = "elsewhere"


@breaks(6, "not published there")
def an_event_of_another_workspace(history):
    history.changes = [replace(change, workspace="elsewhere") for change in history.changes]


def visit_of(history, step):
    return next(visit for visit in history.visits if visit.step == step)


@breaks(1, "never reached the step alert or digest")
def an_alert_missing_from_its_digest(history):
    lost = visit_of(history, "digest").messages[0]
    history.visits = [replace(it, messages=[name for name in it.messages if name != lost]) for it in history.visits]


@breaks(1, "never reached the step result")
def a_lost_result(history):
    lost = visit_of(history, "result").turn
    history.visits = [visit for visit in history.visits if visit.turn != lost]


@breaks(2, "reached the step delegated in the turns")
def work_handed_on_twice(history):
    history.visits.append(replace(visit_of(history, "delegated"), turn="another"))


@breaks(8, "nothing between them")
def a_program_that_missed_a_turn(history):
    known = visit_of(history, "warm").known
    known.append(known[-1]._replace(number=known[-1].number + 2))


@breaks(8, "two conversations")
def a_program_lent_to_another_conversation(history):
    known = visit_of(history, "warm").known
    known.append(known[-1]._replace(conversation="warm9"))


@breaks(9, "when the budget allowed")
def a_budget_that_is_ignored(history):
    history.limits = [replace(limit, turns=0) for limit in history.limits]
