"""The tables of the outbox, cards and stored files."""

from sqlalchemy import Column, Index, LargeBinary, Table

from wakeline.store.schema.base import (
    document,
    flag,
    index_where_set,
    key,
    metadata,
    number,
    primary,
    string,
    translatable,
)

outbox = Table(
    "outbox",
    metadata,
    primary(),
    key("workspace_id"),
    key("binding_id"),
    key("session_id"),
    key("turn_id", null=True),
    key("channel_id"),
    string("operation"),
    string("purpose"),  # reply, notice, progress
    string("thread_id", null=True),
    string("reply_to_id", null=True),
    flag("own_thread"),  # Whether it goes to the thread that its session started in the `deliver_to` channel.
    string("text"),
    document("details"),
    number("created_at"),
    key("status"),
    key("queue", null=True),  # The session id while unfinished, else NULL. A queue is sent in order.
    number("due_at", null=True),  # Set on the first row of a queue. While sending, the end of the lease.
    number("tries"),
    flag("in_doubt"),
    number("first_tried_at", null=True),
    document("sent_ids", null=False),  # One native id for each part that was sent.
    translatable("error", null=True),
    number("finished_at", null=True),
    string("source", null=True),  # The `source_event_id` of its turn, for the log.
    key("awaits_window_in", null=True),  # The channel id, while the row waits for the person to write again.
    index_where_set("outbox_awaiting_windows", "awaits_window_in"),
    index_where_set("outbox_queues", "queue", "id", when="queue"),
    index_where_set("outbox_due", "binding_id", "due_at"),
    index_where_set("outbox_by_turn", "turn_id"),
    Index("outbox_by_status", "workspace_id", "status", "id"),
    Index("outbox_by_workspace", "workspace_id", "id"),
)

cards = Table(
    "cards",
    metadata,
    primary(),
    key("workspace_id"),
    key("binding_id"),  # The binding through which it is shown and answered.
    key("session_id"),
    key("turn_id", null=True),
    key("outbox_id"),
    key("channel_id"),
    string("kind"),  # question, approval
    string("text"),
    document("options", null=False),
    string("status"),  # open, answered, expired, superseded
    key("open_in", null=True),  # The session id while the card is open, else NULL.
    number("awaited_until", null=True),  # Set while a running turn waits for the answer.
    string("answer", null=True),
    string("answered_by", null=True),
    string("answered_by_name", null=True),
    key("unread_by", null=True),  # The id of the waiting turn, until that turn has read the answer.
    number("created_at"),
    document("details"),
    index_where_set("cards_by_turn", "turn_id"),
    index_where_set("open_cards", "open_in"),
    index_where_set("awaited_cards", "awaited_until"),
    index_where_set("unread_answers", "unread_by"),
)

files = Table(
    "files",
    metadata,
    primary(),
    key("workspace_id"),
    key("channel_id"),
    string("name"),
    string("content_type"),
    number("size"),
    number("created_at"),
    Column("content", LargeBinary, nullable=False),
)
