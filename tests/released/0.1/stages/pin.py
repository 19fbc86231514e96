"""Validate params.yaml, and record the code and the inputs that DVC cannot see."""

from tokmill.commands.pins import pin
from tokmill.commands.project import load_project
from tokmill.core.stage import run_command

if __name__ == "__main__":
    run_command(lambda: pin(load_project()))
