"""Loads the modules that need the extra `matrix`, if it is installed."""

from typing import TYPE_CHECKING

from wakeline.adapters.api import Context, Permanent, msg
from wakeline.adapters.matrix.client import Client
from wakeline.adapters.matrix.decryption import has_extra, lacks_extra
from wakeline.adapters.matrix.rooms import Rooms

if TYPE_CHECKING:
    from wakeline.adapters.matrix.encryption import Encryption


class Extra:
    def __init__(self, client: Client, rooms: Rooms, context: Context) -> None:
        self._client = client
        self._rooms = rooms
        self._context = context
        self._encryption: Encryption | None = None

    async def encryption(self) -> "Encryption":
        """Raises `Permanent` with the reason if this account cannot encrypt."""
        if not has_extra():
            raise Permanent(lacks_extra())
        from wakeline.adapters.matrix.device import Device
        from wakeline.adapters.matrix.encryption import Encryption

        me = await self._client.me()
        if not me.device_id:
            raise Permanent(
                msg("The token belongs to no device, so encrypted rooms cannot work. Get one by logging in")
            )
        if self._encryption is None:
            device = Device(self._client, self._context, me.user_id, me.device_id)
            self._encryption = Encryption(device, self._rooms, self._context)
        return self._encryption
