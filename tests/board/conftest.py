from tests.board.support import team

__all__ = ["team"]
