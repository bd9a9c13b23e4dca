from tests.daemon.desk import desk, proxy

__all__ = ["desk", "proxy"]
