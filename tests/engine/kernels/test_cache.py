import shutil
import subprocess
import sys
from pathlib import Path

import engine.kernels

CALLER = """
from engine.kernels import kernel
from engine.kernels.callee import number

@kernel
def doubled():
    return 2 * number()
"""
CALLEE = "from engine.kernels import kernel\n@kernel\ndef number():\n    return {}\n"
RUN = "from engine.kernels.caller import doubled as f; print(f(), len(f.stats.cache_hits))"


def test_an_edit_of_an_inlined_kernel_compiles_its_caller_again(tmp_path):
    (folder := tmp_path / "engine" / "kernels").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    for name in ("__init__.py", "cache.py"):
        shutil.copy(Path(engine.kernels.__file__).with_name(name), folder)
    (folder / "caller.py").write_text(CALLER)

    def result_and_cache_hits(number):
        (folder / "callee.py").write_text(CALLEE.format(number))
        return subprocess.check_output([sys.executable, "-B", "-c", RUN], cwd=tmp_path).split()

    assert result_and_cache_hits(1) == [b"2", b"0"]
    assert result_and_cache_hits(1) == [b"2", b"1"]
    assert result_and_cache_hits(4) == [b"8", b"0"]
