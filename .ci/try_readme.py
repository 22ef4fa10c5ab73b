"""Runs the README's two commands as they are written, with the standard library alone.

UV_PROJECT_ENVIRONMENT should name a new folder, so that they find nothing installed.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

_DEMO = "http://127.0.0.1:8000/api/v1/models/student/versions/latest"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def demo_answers() -> bool:
    try:
        return _DIRECT.open(_DEMO, timeout=10).status == 200
    except OSError:
        return False


commands, *_ = re.findall(r"```console\n(.*?)```", Path("README.md").read_text(), re.S)
serve, test = commands.splitlines()
try:
    socket.create_server(("127.0.0.1", 8000)).close()
except OSError:
    sys.exit("Port 8000 is in use, and the README's service needs it.")
with tempfile.TemporaryDirectory() as folder:
    env = os.environ | {"DAGFIT_DATA_DIR": folder, "DAGFIT_LOG_REQUESTS": "false"}
    service = subprocess.Popen(["bash", "-c", serve], env=env, start_new_session=True)
    try:
        while not demo_answers():
            if service.poll() is not None:
                sys.exit(f"It ended before the demo model was there: {serve}")
            time.sleep(1)
    finally:
        if service.poll() is None:
            os.killpg(service.pid, signal.SIGTERM)
            service.wait()
os.execvp("bash", ["bash", "-c", test])
