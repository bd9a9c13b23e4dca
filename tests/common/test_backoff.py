from wakeline.common.backoff import backoff


def test_the_wait_grows_by_the_factor_up_to_the_longest():
    waits = [backoff(failures, first=2, longest=100, factor=4, jitter=0) for failures in (0, 1, 2, 3, 4, 10**6)]
    assert waits == [0, 2, 8, 32, 100, 100]


def test_jitter_only_shortens_the_wait():
    waits = {backoff(3, first=1, longest=100, jitter=0.25) for _ in range(100)}
    assert len(waits) > 1 and 3 <= min(waits) <= max(waits) <= 4
