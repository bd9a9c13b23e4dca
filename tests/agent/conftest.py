from tests.agent.daemon.desk import desk, remote_desk

__all__ = ["desk", "remote_desk"]
