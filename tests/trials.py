"""Runs trials that may crash or hang in a child, which says what it is about to try."""

import importlib
import os
import signal
import subprocess
import sys

SECONDS, MOST_FAILURES = 60, 10


def failures(trials, *arguments):
    """Each trial that has ended its process, and how. A new process goes on with the next.

    `trials` is a module's function of some strings, and yields pairs of a title and a function.
    """
    found, done = {}, 0
    while len(found) < MOST_FAILURES:
        child = subprocess.run(
            [sys.executable, __file__, trials.__module__, trials.__name__, str(done), *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
        )
        titles = child.stdout.splitlines()
        done += len(titles)
        if child.returncode == 0:
            assert done > 0
            break
        assert titles, child.stderr
        ending = signal.strsignal(-child.returncode) if child.returncode < 0 else "an exception"
        found[titles[-1]] = f"{ending}: {child.stderr[-500:]}"
    return found


def assert_all_pass(trials, *arguments):
    found = failures(trials, *arguments)
    assert not found, "\n".join(f"{title} ended with {how}" for title, how in found.items())


if __name__ == "__main__":
    module, name, skipped, *arguments = sys.argv[1:]
    listed = getattr(importlib.import_module(module), name)(*arguments)
    for number, (title, trial) in enumerate(listed):
        if number >= int(skipped):
            print(" ".join(title.split()), flush=True)
            signal.alarm(SECONDS)
            trial()
