"""Usage: ray_cluster.py EXAMPLE   Starts a Ray head that has never heard of aliasing, then runs drivers against it."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ADDRESS = "127.0.0.1:6391"
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1

NODES = """
import sys
from ray.cluster_utils import Cluster
each = dict(num_gpus=1, node_ip_address="127.0.0.1")
cluster = Cluster(initialize_head=True, head_node_args=dict(gcs_server_port=6391, include_dashboard=False, **each))
for _ in range({count} - 1):
    cluster.add_node(**each)
print("READY", flush=True)
sys.stdin.read()
cluster.shutdown()
"""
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


def bare_variables():
    """Of a node that has never heard of aliasing."""
    bare = {key: value for key, value in os.environ.items() if not key.startswith("ALIASING")}
    path = os.environ["PYTHONPATH"].split(os.pathsep)
    others = (each for each in path if {"aliasing", "sitecustomize.py"}.isdisjoint(os.listdir(each)))
    return {**bare, "PYTHONPATH": os.pathsep.join(others)}


@contextlib.contextmanager
def cluster(count=1):
    leave_the_network()
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # Short, for Ray's socket paths.
        # With no such file, Ray asks cloud metadata addresses where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(HOME=home, RAY_TMPDIR=home, RAY_USAGE_STATS_ENABLED="0")
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Or it replaces loopback by a public address's route.
        os.chdir(home)
        command = [sys.executable, "-c", NODES.format(count=count)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=bare_variables(), text=True, **pipes) as nodes:
            assert "READY\n" in nodes.stdout, "the cluster did not start"
            yield


if __name__ == "__main__":
    with cluster():
        subprocess.run([sys.executable, "-c", PLAIN_DRIVER], check=True, timeout=120)
        subprocess.run([sys.executable, sys.argv[1], ADDRESS], check=True, timeout=300)
