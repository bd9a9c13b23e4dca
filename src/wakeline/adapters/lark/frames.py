"""Encodes and decodes the long connection's protobuf frames. Imported on first use, as protobuf is slow to load."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

CONTROL, DATA = 0, 1
_MAX_UNFINISHED = 16
_MAX_PARTS = 256
_MAX_EVENT_BYTES = 8 << 20
_MAX_UNFINISHED_BYTES = 16 << 20


def _frame_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="lark.proto", package="lark", syntax="proto2")
    header = schema.message_type.add(name="Header")
    header.field.add(name="key", number=1, type=field.TYPE_STRING)
    header.field.add(name="value", number=2, type=field.TYPE_STRING)
    # Fields that are not named here pass through an acknowledgement unchanged.
    frame = schema.message_type.add(name="Frame")
    frame.field.add(name="seq_id", number=1, type=field.TYPE_UINT64)
    frame.field.add(name="log_id", number=2, type=field.TYPE_UINT64)
    frame.field.add(name="service", number=3, type=field.TYPE_INT32)
    frame.field.add(name="method", number=4, type=field.TYPE_INT32)
    frame.field.add(name="headers", number=5, type_name=".lark.Header", label=field.LABEL_REPEATED)
    frame.field.add(name="payload", number=8, type=field.TYPE_BYTES)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("lark.Frame"))


Frame = _frame_class()


def decode(data: bytes | str) -> Any:
    """A frame, or None for anything else."""
    try:
        return Frame.FromString(data) if isinstance(data, bytes) else None
    except DecodeError:
        return None


def headers_of(frame: Any) -> dict[str, str]:
    return {header.key: header.value for header in frame.headers}


def ping(service_id: int) -> bytes:
    # Lark requires the first four fields, even when they are zero.
    frame = Frame(seq_id=0, log_id=0, service=service_id, method=CONTROL, headers=[{"key": "type", "value": "ping"}])
    return bytes(frame.SerializeToString())


def acknowledgement(frame: Any, status: int, elapsed_s: float) -> bytes:
    """Acknowledges an event by sending its last frame back, with the status as the payload."""
    frame.headers.add(key="biz_rt", value=str(round(elapsed_s * 1000)))
    frame.payload = b'{"code":%d}' % status
    return bytes(frame.SerializeToString())


class Assembler:
    """Joins an event that Lark has split over several frames, which may come in any order."""

    def __init__(self) -> None:
        self._unfinished: dict[tuple[str, int], dict[int, bytes]] = {}

    def add(self, frame: Any) -> bytes | None:
        """The whole payload, once this frame completes it."""
        headers = headers_of(frame)
        try:
            total, position = int(headers.get("sum", "1")), int(headers.get("seq", "0"))
        except ValueError:
            return None
        if total <= 1:
            return bytes(frame.payload)
        if not 0 <= position < total <= _MAX_PARTS:
            return None
        key = (headers.get("message_id", ""), total)
        parts = self._unfinished.pop(key, {}) | {position: frame.payload}
        if len(parts) == total:
            return b"".join(parts[index] for index in range(total))
        if sum(map(len, parts.values())) <= _MAX_EVENT_BYTES:
            self._unfinished[key] = parts
        while len(self._unfinished) > _MAX_UNFINISHED or self._unfinished_bytes() > _MAX_UNFINISHED_BYTES:
            del self._unfinished[next(iter(self._unfinished))]
        return None

    def _unfinished_bytes(self) -> int:
        return sum(len(part) for parts in self._unfinished.values() for part in parts.values())
