"""Publishes board changes to the event log. An event names the changed item and never carries its fields."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from wakeline.store.transaction import Tx
from wakeline.workspace.board.records import Kind
from wakeline.workspace.events import audiences

Action = Literal["created", "updated", "deleted"]
_Id = Annotated[str, Meta(min_length=1, max_length=128)]


class Change(Struct, rename="camel", gc=False):
    project_uuid: _Id
    entity_type: Kind
    entity_uuid: _Id
    action: Action


class ChangeFrame(Struct, rename="camel", gc=False):
    company_uuid: str
    project_uuid: str
    entity_type: Kind
    entity_uuid: str
    action: Action


def publish(tx: Tx, changes: list[Change]) -> list[ChangeFrame]:
    frames = [
        ChangeFrame(tx.workspace_id, it.project_uuid, it.entity_type, it.entity_uuid, it.action) for it in changes
    ]
    for frame in frames:
        tx.emit(audiences.project(frame.project_uuid), frame)
    return frames
