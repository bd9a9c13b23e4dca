from tests.fakes.discord import FakeDiscord
from tests.fakes.telegram import FakeTelegram
from wakeline.testing.conformance import AdapterConformance


class TestDiscord(AdapterConformance):
    fake = FakeDiscord


class TestTelegram(AdapterConformance):
    fake = FakeTelegram
