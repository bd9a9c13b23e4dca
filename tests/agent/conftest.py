from tests.daemon.desk import desk

__all__ = ["desk"]
