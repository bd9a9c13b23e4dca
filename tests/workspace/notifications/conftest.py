from tests.workspace.board.support import team

__all__ = ["team"]
