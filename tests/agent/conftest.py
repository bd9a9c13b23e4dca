from tests.daemon.desk import desk, gateway_settings

__all__ = ["desk", "gateway_settings"]
