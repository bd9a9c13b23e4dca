"""Writes amounts of money."""


def dollars(amount: float) -> str:
    """An amount below a cent gets more places, so that it does not read as nothing."""
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
