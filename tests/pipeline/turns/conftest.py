from tests.pipeline.turns.world import world

__all__ = ["world"]
