"""tokmill upgrade: bring a project's copied files up to the installed version."""

from pathlib import Path

from tokmill.commands.template import known_versions, template_files, version_of
from tokmill.core.errors import TokmillError
from tokmill.core.files import replacing
from tokmill.core.phrases import plural
from tokmill.pipeline.console import say, warn
from tokmill.pipeline.paths import TEMPLATE


def upgrade() -> str:
    if not Path("params.yaml").is_file():
        raise TokmillError("there is no params.yaml here; go to the project's folder")
    known, written, edited = known_versions(), 0, 0
    for name in template_files():
        ours, theirs = TEMPLATE / name, Path(name)
        version = version_of(theirs) if theirs.exists() else None
        if version == version_of(ours):
            continue
        if version is None or version in known[name]:
            with replacing(theirs) as draft:
                draft.write_bytes(ours.read_bytes())
            say(f"upgrade: {'replaced' if version else 'added'} {name}")
            written += 1
        else:
            warn(
                f"{name} has been edited, and stays as it is; to take the new one, move yours "
                f"away and run tokmill upgrade again, or compare it with {ours}"
            )
            edited += 1
    left = f"; left {plural(edited, 'edited file')}" if edited else ""
    if not written:
        return f"upgrade: nothing to replace{left}" if edited else "upgrade: up to date"
    return f"upgrade: wrote {plural(written, 'file')}{left}; run make, and commit the changes"
