"""Pointing CuPy at runtime.cpp, and watching what it asks of the device."""

import contextlib
import ctypes
import functools
import os
import re
import sys
from dataclasses import dataclass

from cupy_on_cpu import building

MEMORY = 3 * 2**30  # of each of two devices. It is host memory, and each test process has its own
OBSERVER = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_int
)

_watchers = []
_stubs = []  # which must outlive their use


class Machine(ctypes.Structure):
    """As in runtime.h."""

    _fields_ = [
        ("memory", ctypes.c_int64),
        ("pinned", ctypes.c_int64),
        ("observer", OBSERVER),
    ]


@functools.cache
def _library():
    return ctypes.CDLL(building.folder() / "runtime.so", ctypes.RTLD_GLOBAL)


def machine():
    return Machine.in_dll(_library(), "machine")


def install():
    """CuPy calls CUDA through tables that cuda.bindings exports, and copies them on import."""
    assert "cupy" not in sys.modules, "the stand-in must be installed before CuPy is imported"
    from cuda.bindings import cydriver, cyruntime

    machine().memory = int(os.environ.get("CUPY_ON_CPU_BYTES", MEMORY))
    set_pointer = ctypes.pythonapi.PyCapsule_SetPointer
    set_pointer.argtypes = [ctypes.py_object, ctypes.c_void_p]
    for name, capsule in (cydriver.__pyx_capi__ | cyruntime.__pyx_capi__).items():
        function = getattr(_library(), "on_cpu_" + re.sub(r"_v\d$", "", name), None)
        set_pointer(capsule, ctypes.cast(function or _unsupported(name), ctypes.c_void_p))


def _unsupported(name):
    @ctypes.CFUNCTYPE(ctypes.c_int)
    def stub():
        print(f"runtime.cpp lacks {name}", file=sys.__stderr__)
        return 801  # cudaErrorNotSupported

    _stubs.append(stub)
    return stub


@dataclass(frozen=True)
class Call:
    kind: str  # launch, wait, to host, to device, within device, or fill
    name: str
    size: int  # bytes copied, or the cells of a kernel's largest array
    stream: int
    device: int


class Calls(list):
    """What was asked of the device. Fills and copies are neither launches nor waits."""

    def of(self, kind):
        return [call for call in self if call.kind == kind]

    @property
    def launches(self):
        return len(self.of("launch"))

    @property
    def waits(self):
        return len(self.of("wait"))

    @property
    def bytes_to_host(self):
        return sum(call.size for call in self.of("to host"))


def report(kind, name, size=0, stream=None, device=None):
    if _watchers and stream is None:
        import cupy

        stream, device = cupy.cuda.get_current_stream().ptr, cupy.cuda.Device().id
    for calls in _watchers:
        calls.append(Call(kind, name, size, stream, device))


@OBSERVER
def _observer(kind, name, *numbers):
    report(kind.decode(), name.decode(), *numbers)


@contextlib.contextmanager
def observed(calls=None):
    """Yield a list that gains every call, from any thread."""
    _watchers.append(calls := Calls() if calls is None else calls)
    machine().observer = _observer
    try:
        yield calls
    finally:
        _watchers.pop()
        machine().observer = _observer if _watchers else OBSERVER()


@contextlib.contextmanager
def unobserved():
    held, _watchers[:] = _watchers[:], []
    try:
        yield
    finally:
        _watchers[:] = held
