"""Every import that waits for its first use is done under this lock, which a fork waits for.

A child would else find a module half imported, and locked by a thread that it does not have.
"""

import logging  # noqa: F401  (its own lock must be taken after this one, as imports use it)
import os
import threading

importing = threading.RLock()
os.register_at_fork(
    before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release
)
