"""The folder of compiled programs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from processes import run


@pytest.fixture
def add(opencl, tmp_path):
    """Adds in a new process, and returns each entry with its inode."""

    def function(before="", folder=tmp_path, **environment):
        code = f"{before}\nprint(tc.add([1], [2], device='{opencl}'))"
        assert run(code, TENTACL_CACHE_DIR=folder, **environment).endswith("[3]")
        return {path: path.stat().st_ino for path in tmp_path.glob("programs/*")}

    return function


def test_an_entry_is_private_and_is_used_again(add):
    (entry,) = written = add()
    assert entry.parent.stat().st_mode & 0o077 == 0
    assert add() == written


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-100], lambda data: b"", lambda data: data[:-9] + b"different"],
    ids=["truncated", "empty", "changed"],
)
def test_a_damaged_entry_is_replaced(damage, add):
    (entry,) = add()
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    add()
    assert entry.read_bytes() != damaged


def test_another_programs_entry_is_not_taken(add, opencl):
    (entry,) = add()
    (other,) = add(f"tc.multiply([1], [2], device='{opencl}')").keys() - {entry}
    entry.write_bytes(other.read_bytes())
    add()
    assert entry.read_bytes() != other.read_bytes()


def test_a_folder_that_others_can_write_is_not_used(add, tmp_path):
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs").chmod(0o777)
    assert add() == {}


def test_a_folder_that_cannot_be_made_or_written_is_no_error(add, tmp_path):
    (tmp_path / "file").touch()
    assert add(folder=tmp_path / "file") == {}
    (tmp_path / "programs").mkdir(mode=0o500)
    assert len(add()) == (os.geteuid() == 0)


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads a library")
def test_a_full_folder_is_no_error_and_keeps_no_part_of_an_entry(add, tmp_path):
    """The disk is full for this folder alone, since the driver's compiler writes files too."""
    source, library = Path(__file__).parent / "native" / "full_disk.cpp", tmp_path / "full.so"
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", library], check=True)
    assert add(LD_PRELOAD=f"{os.environ.get('LD_PRELOAD', '')} {library}") == {}
    assert (tmp_path / "programs").is_dir()
    assert len(add()) == 1


def test_eight_processes_may_start_at_once(add, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: add(folder=tmp_path / "shared"), range(8)))
    assert len(list(tmp_path.glob("shared/programs/*"))) == 1


def test_the_least_used_entries_go_when_there_are_too_many(add, tmp_path):
    (folder := tmp_path / "programs").mkdir(mode=0o700)
    names = ["notes.bin", f"{0:016}.bin", f"{1:016}.bin"]
    for age, name in enumerate(names):
        with open(folder / name, "wb") as file:
            file.truncate(600 << 20)
        os.utime(folder / name, (age, age))
    entries = add()
    assert [folder / name in entries for name in names] == [True, False, True]
