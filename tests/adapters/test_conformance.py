from tests.fakes.telegram import FakeTelegram
from wakeline.testing.conformance import AdapterConformance


class TestTelegram(AdapterConformance):
    fake = FakeTelegram
