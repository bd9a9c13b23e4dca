from tests.fakes.dingtalk import FakeDingTalk
from tests.fakes.discord import FakeDiscord
from tests.fakes.email import Mailbox
from tests.fakes.github import FakeGitHub
from tests.fakes.lark import FakeLark
from tests.fakes.line import FakeLine
from tests.fakes.matrix import Homeserver
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.fakes.webhook import FakeWebhook
from tests.fakes.wecom import FakeWeCom
from tests.fakes.whatsapp import FakeWhatsApp

FAKES = [
    FakeWeCom,
    FakeDingTalk,
    FakeDiscord,
    FakeGitHub,
    FakeLark,
    FakeLine,
    FakeSlack,
    FakeTeams,
    FakeTelegram,
    FakeWebhook,
    FakeWhatsApp,
]
# These two play the users of real servers.
FAKES += [Homeserver, Mailbox]
