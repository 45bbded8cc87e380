"""The CPU's thread pool, as threadpoolctl sees it."""

import threadpoolctl  # type: ignore[import-untyped]

from tentacl._core import native
from tentacl._core.version import __version__


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "tentacl"
    filename_prefixes, check_symbols = ("native.",), ("tentacl_thread_pool",)
    get_num_threads = staticmethod(native.get_num_threads)
    set_num_threads = staticmethod(native.set_num_threads)

    def get_version(self) -> str:
        return __version__


def install() -> None:
    threadpoolctl.register(_Controller)
