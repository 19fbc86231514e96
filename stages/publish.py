"""Build a release folder, offline. With --upload, send the one that is built to the Hub."""

import os
import sys
from pathlib import Path

from tokmill.pipeline.script import Params, run_stage


def main(params: Params, name: str) -> str:
    from tokmill.pipeline.publish import Publish, build_release, output

    settings = params.entry("publish", name, Publish)
    with output(Path("data/release", name)) as out:
        return build_release(Path("data", settings.artifact), settings, out)


if __name__ == "__main__":
    if "--upload" in sys.argv:  # that needs the whole project, on which this stage must not depend
        os.execv(sys.executable, [sys.executable, "-m", "tokmill", "publish", *sys.argv[1:]])
    run_stage(main)
