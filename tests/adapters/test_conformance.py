from tests.fakes.discord import FakeDiscord
from tests.fakes.github import FakeGitHub
from tests.fakes.lark import FakeLark
from tests.fakes.line import FakeLine
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.fakes.telegram import FakeTelegram
from tests.fakes.webhook import FakeWebhook
from tests.fakes.whatsapp import FakeWhatsApp
from tests.support import renderers
from wakeline.testing.conformance import AdapterConformance


class TestDiscord(AdapterConformance):
    fake = FakeDiscord
    rendered = staticmethod(renderers.discord)


class TestGitHub(AdapterConformance):
    fake = FakeGitHub
    rendered = staticmethod(renderers.github)


class TestLark(AdapterConformance):
    fake = FakeLark


class TestLine(AdapterConformance):
    fake = FakeLine


class TestSlack(AdapterConformance):
    fake = FakeSlack
    rendered = staticmethod(renderers.slack)


class TestTeams(AdapterConformance):
    fake = FakeTeams


class TestTelegram(AdapterConformance):
    fake = FakeTelegram


class TestWebhook(AdapterConformance):
    fake = FakeWebhook


class TestWhatsApp(AdapterConformance):
    fake = FakeWhatsApp
    rendered = staticmethod(renderers.whatsapp)
