"""Decides which user a person from the identity provider is, and with which role."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wakeline.common.clock import DAY
from wakeline.common.settings import Settings
from wakeline.errors import Forbidden
from wakeline.i18n import msg
from wakeline.server.ops.offboarding import change_member
from wakeline.store.actors import Actor
from wakeline.store.transaction import Tx
from wakeline.wire.json import storable
from wakeline.workspace.identity import sso_links, users
from wakeline.workspace.identity.names import MAX_DISPLAY_NAME
from wakeline.workspace.identity.sign_in import start_session

# Wakeline hears of a change at the provider only at a sign-in, so these sessions are short.
SESSION_LIFETIME = DAY


@dataclass(frozen=True)
class Person:
    """What the provider says about who has signed in. The issuer and the subject identify them; the email does not."""

    issuer: str
    subject: str
    verified_email: str | None
    name: str
    groups: list[object]

    @classmethod
    def of(cls, claims: Mapping[str, Any]) -> "Person":
        email, name, groups = claims.get("email"), claims.get("name"), claims.get("groups")
        # Some providers send the flag as text, and a single group without a list.
        verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
        return cls(
            issuer=claims["iss"],
            subject=str(claims["sub"]),
            # Folding would turn a look-alike character into another person's address, so only ASCII is taken.
            verified_email=email.lower() if verified and isinstance(email, str) and email.isascii() else None,
            name=storable(name).strip() if isinstance(name, str) else "",
            groups=groups if isinstance(groups, list) else [groups],
        )


def admit(tx: Tx, person: Person, signed_in_as: str | None) -> str:
    """Returns a new session's token. `signed_in_as` is the user whose session the browser has already."""
    email = _allowed_email(tx.settings, person)
    tx.actor = Actor("server", "", "Wakeline", "sso")
    link = sso_links.find_link(tx, person.issuer, person.subject)
    user = link and users.find_user(tx, tx.workspace_id, link.user_id)
    if not user:
        if user := users.find_by_email(tx, email):
            _require_owner(tx, user, person, signed_in_as)
        elif link or users.was_removed(tx, email):
            raise Forbidden(
                msg("Your user has been removed. To let you back in, an admin invites {email}", email=email)
            )
        else:
            user = users.add_user(tx, (person.name or email)[:MAX_DISPLAY_NAME], "member", email)
        sso_links.link_user(tx, user, person.issuer, person.subject)
    _follow_admin_group(tx, user, person)
    return start_session(tx, user.id, "sso", SESSION_LIFETIME)


def _allowed_email(settings: Settings, person: Person) -> str:
    if not (email := person.verified_email):
        raise Forbidden(msg("The identity provider gave no verified email address for you"))
    allowed = settings.oidc_domains
    if "*" not in allowed and email.rpartition("@")[2] not in allowed:
        raise Forbidden(msg("{email} is not in a domain that may sign in here", email=email))
    return email


def _require_owner(tx: Tx, user: Any, person: Person, signed_in_as: str | None) -> None:
    """An existing user has the person's email. That alone does not make them the same."""
    if sso_links.is_linked(tx, user.id, person.issuer):
        raise Forbidden(
            msg("The user with your email belongs to another account at the identity provider. Ask an admin")
        )
    # A member could type a colleague's address into their own profile, and so gain the colleague's role.
    if not (user.role == "admin" or users.email_was_given(user) or user.id == signed_in_as):
        raise Forbidden(
            msg(
                "A user has put your email in their own profile. If that is you, sign in with your password or a link,"
                " then choose single sign-on in Settings. Otherwise ask an admin"
            )
        )


def _follow_admin_group(tx: Tx, user: Any, person: Person) -> None:
    if not (group := tx.settings.oidc_admin_group):
        return
    role: users.Role = "admin" if group in person.groups else "member"
    if role != user.role and users.admin_ids(tx, tx.workspace_id) != [user.id]:
        change_member(tx, user.id, role=role)
