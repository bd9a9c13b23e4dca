from tests.agent.daemon.desk import desk
from tests.support.turns import begin, travel, turn

__all__ = ["begin", "desk", "travel", "turn"]
