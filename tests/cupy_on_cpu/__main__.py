"""Run a module on the stand-in: `PYTHONPATH=tests python -m cupy_on_cpu gpuctx info`."""

import runpy
import sys

import cupy_on_cpu

cupy_on_cpu.install()
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
