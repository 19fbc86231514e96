"""What `make` does: check params.yaml, whose mistakes DVC words badly, and then `dvc repro`."""

import gc
import subprocess
import sys


def build() -> int:
    """Returns the exit status. The check runs while DVC is imported, since both take a while."""
    gc.set_threshold(200_000)  # as in the stages
    with subprocess.Popen([sys.executable, "-m", "tokmill", "validate"]) as check:
        import dvc.repo
        import dvc.scm  # noqa: F401
        from dvc.cli import main
    gc.freeze()
    return check.returncode or int(main(["repro"]))


if __name__ == "__main__":
    try:
        sys.exit(build())
    except KeyboardInterrupt:
        sys.exit(130)
