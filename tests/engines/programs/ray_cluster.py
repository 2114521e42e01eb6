"""Usage: ray_cluster.py EXAMPLE   Starts a Ray head that has never heard of aliasing, then runs drivers against it."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ADDRESS = "127.0.0.1:6391"
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1

PLAIN_DRIVER = f"""
import ray
ray.init({ADDRESS!r})
@ray.remote
def is_there():
    import importlib.util
    return importlib.util.find_spec("aliasing") is not None
print("WITHOUT", ray.get(is_there.remote()))
"""


def leave_the_network():
    """Move to a network namespace that has only loopback, where we are allowed to."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def wait_for(head, path):
    for _ in range(240):
        assert head.poll() is None, "the head has stopped"
        if path.exists():
            return
        time.sleep(0.5)
    raise TimeoutError("the head did not start")


leave_the_network()
with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # Short, for Ray's socket paths.
    # With no such file, Ray asks cloud metadata addresses where it runs, even with usage statistics off.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_ENABLED="0")
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Or it replaces loopback by the route to a public address.
    bare = {key: value for key, value in os.environ.items() if not key.startswith("ALIASING")}
    bare["PYTHONPATH"] = os.environ["PYTHONPATH"].split(os.pathsep)[-1]  # Only the folder that holds Ray.
    options = "--head --block --node-ip-address=127.0.0.1 --port=6391 --include-dashboard=false --disable-usage-stats"
    sizes = "--num-cpus=1 --num-gpus=0 --object-store-memory=100000000"
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", *options.split(), *sizes.split()]
    head = subprocess.Popen(command, env=bare, cwd=home)
    try:
        wait_for(head, Path(home, "ray", "ray_current_cluster"))
        subprocess.run([sys.executable, "-c", PLAIN_DRIVER], check=True, cwd=home, timeout=120)
        subprocess.run([sys.executable, sys.argv[1], ADDRESS], check=True, cwd=home, timeout=300)
    finally:
        head.terminate()
        head.wait(60)
