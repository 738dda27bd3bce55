"""Run a task in the project's own environment, .venv, which is made on first use.

python tasks.py example                  PCA of the penguins table, with a report in penguins.html
python tasks.py test [PYTEST OPTIONS]    the tests
python tasks.py conformance              scikit-learn's own tests, on eigenlens's classes
python tasks.py sweep [OPTIONS]          cases drawn from a seed, beside the peers
python tasks.py lint                     ruff, mypy and import-linter
python tasks.py benchmark [CASE ...]     eigenlens beside its peers
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# Each task's optional dependencies, and its commands.
TASKS = {
    "example": ("", ["eigenlens fit examples/penguins.csv --report penguins.html"]),
    "test": ("[test]", ["python -m pytest"]),
    "conformance": ("[test]", ["python -m tests.conformance"]),
    "sweep": ("[benchmark]", ["python -m benchmarks.sweep"]),
    "lint": ("[lint]", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "benchmark": ("[benchmark]", ["python -m benchmarks"]),
}


def run(program, *arguments):
    if status := subprocess.run([PROGRAMS / program, *arguments], cwd=ROOT).returncode:
        sys.exit(status)


def install(extras):
    """Install the project with `extras`, unless that was done for this very pyproject.toml."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + extras.encode()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not stamp.exists():
        print("Installing into .venv ...", flush=True)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}")
        stamp.touch()


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extras, commands = TASKS[sys.argv[1]]
    install(extras)
    for command in commands:
        run(*command.split(), *sys.argv[2:])


if __name__ == "__main__":
    main()
