"""Process-wide tuning, which a command may choose for itself and a library may not."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """Must run before NumPy and JAX load."""
    # OpenBLAS's idle threads spin, and take the cores from XLA's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
    if platform.libc_ver()[0] == "glibc":
        # XLA allocates its scratch memory at every call. By default glibc would hand it back to
        # the kernel each time, and the page faults would cost a third of the run.
        mallopt = ctypes.CDLL(None).mallopt
        for setting, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 1 << 30)):
            mallopt(setting, value)
