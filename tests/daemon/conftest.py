from tests.daemon.desk import desk, gateway_settings, proxy

__all__ = ["desk", "gateway_settings", "proxy"]
