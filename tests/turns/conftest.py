from tests.turns.world import world

__all__ = ["world"]
