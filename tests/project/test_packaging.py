"""The Pythons and platforms that digitlab installs on."""

import shutil
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.helpers.sandbox import REPOSITORY, Project

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("minor", [10, 11, 14, 15])
def test_make_accepts_the_pythons_that_the_package_does(tmp_path, minor):
    shutil.copy(REPOSITORY / "Makefile", tmp_path)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.version_info = (3, {minor}, 0)")
    # This Python runs the version check, and then installs nothing.
    write_program(tmp_path / "python", f'[ "$1" != -c ] || exec "{sys.executable}" "$@"')
    write_program(tmp_path / ".venv/bin/python", "")
    shell = Project(tmp_path, {"PYTHONPATH": tmp_path})
    done = shell.run("make", ".venv/bin/uv", "PYTHON=./python", status=None)
    is_supported = f"3.{minor}" in SpecifierSet(PROJECT["requires-python"])
    assert (done.returncode == 0) == is_supported
    assert is_supported or f"needs Python 3.11 to 3.14, and this is 3.{minor}" in done.stderr


@pytest.mark.parametrize(
    ("platform", "machine", "has_cuda"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", False),
        ("darwin", "x86_64", False),
        ("win32", "AMD64", False),
    ],
)
def test_cuda_is_installed_only_where_tensorflow_has_it(tmp_path, platform, machine, has_cuda):
    for text in PROJECT["optional-dependencies"]["gpu"]:
        marker = Requirement(text).marker
        assert marker.evaluate({"sys_platform": platform, "platform_machine": machine}) == has_cuda

    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(REPOSITORY / name, tmp_path)
    programs = {"uv": 'echo "$@"', "python": "", "nvidia-smi": ""}
    programs["uname"] = f"echo {platform.title()} {machine}"
    for name, script in programs.items():
        write_program(tmp_path / ".venv/bin" / name, script)
    assert (".[gpu]" in Project(tmp_path).run("make", ".venv/installed").stdout) == has_cuda
