"""A container's limits as the kernel shows them, in a test's own files. Nothing enforces them."""

import os

_LOOK_HERE = """
from pathlib import Path
from proclimits import _cgroup

_cgroup._PROC_SELF_CGROUP = Path(__file__).with_name("cgroup")
_cgroup._PROC_SELF_MOUNTINFO = Path(__file__).with_name("mountinfo")
"""


def limited(folder, cores, memory, version=2):
    """The environment of a process, and of its children, that finds these limits."""
    (folder := folder / "limits").mkdir()
    quota = int(cores * 100_000)
    if version == 2:
        files = {
            "cgroup": "0::/",
            "mountinfo": f"1 0 0:1 / {folder} ro - cgroup2 cgroup2 rw",
            "cgroup.controllers": "cpu memory",
            "cpu.max": f"{quota} 100000",
            "memory.max": memory,
            "memory.current": 0,
        }
    else:
        files = {
            "cgroup": "1:cpu,memory:/",
            "mountinfo": f"1 0 0:1 / {folder} ro - cgroup cgroup rw,cpu,memory",
            "cpu.cfs_quota_us": quota,
            "cpu.cfs_period_us": 100_000,
            "memory.limit_in_bytes": memory,
            "memory.usage_in_bytes": 0,
        }
    for name, content in (files | {"sitecustomize.py": _LOOK_HERE}).items():
        (folder / name).write_text(f"{content}\n")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    own = {
        k: v for k, v in os.environ.items() if not k.startswith(("DAGFIT_", "OMP_", "OPENBLAS_"))
    }
    return own | {"PYTHONPATH": path}
