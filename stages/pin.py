"""Validate params.yaml, and record the code and the inputs that DVC cannot see."""

from tokmill.pipeline.script import run_command


def main() -> str:
    from tokmill.pipeline.pin import load_project, pin

    return pin(load_project())


if __name__ == "__main__":
    run_command(main)
