from tests.agent.daemon.desk import desk, proxy, remote_desk

__all__ = ["desk", "proxy", "remote_desk"]
