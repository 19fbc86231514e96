"""Validate params.yaml, and record the code and the inputs that DVC cannot see."""

from tokmill.pipeline.pin import load_project, pin, run_command

if __name__ == "__main__":
    run_command(lambda: pin(load_project()))
