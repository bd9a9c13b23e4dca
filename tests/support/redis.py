"""A throwaway Redis server."""

import shutil
import subprocess
import tempfile
import time

from tests.support.postgres import free_port, is_listening


def find_program():
    return shutil.which("redis-server")


class Redis:
    """Keeps its port across `stop` and `start`. `process` can be signalled."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "", "--dir", tempfile.gettempdir()]
        self.process = subprocess.Popen([find_program(), *options], stdout=subprocess.DEVNULL)
        while not is_listening(self.port):
            assert self.process.poll() is None, "redis-server did not start"
            time.sleep(0.01)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
