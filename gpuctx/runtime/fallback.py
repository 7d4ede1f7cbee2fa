"""What happens when a GPU runs out of memory: the call is made again, on the CPU."""

import contextvars
import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from gpuctx.errors import InputError
from gpuctx.runtime.backend import is_out_of_gpu_memory, release_gpu_memory

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_gpu_is_full = contextvars.ContextVar("gpu_is_full", default=False)


def gpu_is_full() -> bool:
    """Whether this call is being made again, so that its work must be done on the host."""
    return _gpu_is_full.get()


def falls_back(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a public function that may work on a GPU, and changes nothing until it is done."""

    @functools.wraps(function)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        for is_full in gpu_is_full(), True:
            token = _gpu_is_full.set(is_full)
            try:
                return function(*arguments, **options)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_gpu_memory(error):
                    raise
            finally:
                _gpu_is_full.reset(token)
            release_gpu_memory()  # only now, since the error held on to the arrays
        raise InputError(
            "the GPU has too little free memory even to hand over the data or hold the result; "
            "free some, or give the data as host arrays"
        )

    return guarded
