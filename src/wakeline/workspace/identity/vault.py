"""The installation's secret key: it encrypts provider secrets and signs turn tokens."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import select

from wakeline.common.data_folder import MIN_KEY_LENGTH
from wakeline.errors import BadRequest, Conflict
from wakeline.i18n import msg
from wakeline.store.schema.identity import installation
from wakeline.store.transaction import Tx

FINGERPRINT_ROW = "key_fingerprint"
STORED_FINGERPRINT = select(installation.c.value).where(installation.c.name == FINGERPRINT_ROW)


class WrongSecretKey(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "This database was set up with another secret key. Give every instance the same WAKELINE_SECRET_KEY,"
            " or copy secret.key from the first data folder"
        )


class Vault:
    def __init__(self, secret_key: str) -> None:
        if len(secret_key) < MIN_KEY_LENGTH:
            raise BadRequest(
                msg("The secret key must have at least {min_key_length} characters", min_key_length=MIN_KEY_LENGTH)
            )
        self._key = secret_key.encode()
        self._fernet = Fernet(base64.urlsafe_b64encode(hmac.digest(self._key, b"encryption", "sha256")))

    def seal(self, plain: bytes) -> str:
        return self._fernet.encrypt(plain).decode()

    def unseal(self, sealed: str) -> bytes:
        try:
            return self._fernet.decrypt(sealed)
        except InvalidToken:
            raise Conflict("The config was saved under another secret key; save it again") from None

    def sign(self, purpose: str, subject: str) -> str:
        return hmac.digest(self._key, f"{purpose}:{subject}".encode(), "sha256").hex()[:40]

    @property
    def fingerprint(self) -> str:
        return self.sign("fingerprint", "")

    def claim_database(self, tx: Tx) -> None:
        """Stores the key's fingerprint on first use, and refuses a database that was set up with another key."""
        tx.insert_new(installation, [{"name": FINGERPRINT_ROW, "value": self.fingerprint}])
        if tx.scalar(STORED_FINGERPRINT) != self.fingerprint:
            raise WrongSecretKey
