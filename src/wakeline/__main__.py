import os
import sys

# `python -m` puts the working directory on the path, where an agent's files would stand in for the server's modules.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():
    del sys.path[0]

from wakeline.cli.main import main

main()
