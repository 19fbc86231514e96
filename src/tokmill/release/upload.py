"""All that writes to the Hub: a new repo, the commits of a plan, and its tag."""

from typing import Any

from tokmill.core.errors import TokmillError
from tokmill.core.progress import Progress
from tokmill.hub import client
from tokmill.hub.errors import HubBusyError, HubError
from tokmill.release.plan import Commit, Plan
from tokmill.release.remote import Remote
from tokmill.release.settings import Publish

CONFLICT = (409, 412)


def create_repo(settings: Publish) -> None:
    from huggingface_hub import HfApi

    repo, private, kind = settings.repo, settings.private, settings.kind
    client.ask(
        repo, lambda: HfApi().create_repo(repo, private=private, repo_type=kind, exist_ok=True)
    )


def upload(plan: Plan, message: str, progress: Progress) -> str:
    """Returns the commit that holds the release."""
    settings, head, count = plan.remote.settings, plan.remote.commit, len(plan.commits)
    with progress(f"{settings.repo}: commit", count) as advance:
        for index, step in enumerate(plan.commits, 1):
            part = f" ({index} of {count})" if count > 1 else ""
            head = _commit(settings, step, head, message + part)
            advance(1)
    if plan.new_tag:
        _tag(plan, plan.new_tag, str(head))
    return str(head)


def _tag(plan: Plan, tag: str, commit: str) -> None:
    from huggingface_hub import HfApi

    repo, kind = plan.remote.settings.repo, plan.remote.settings.kind
    client.ask(
        repo,
        lambda: HfApi().create_tag(repo, tag=tag, revision=commit, repo_type=kind, exist_ok=True),
    )
    if (tagged := Remote.at(plan.remote.settings, tag)) and tagged.lacking(plan.wanted):
        raise TokmillError(
            f"{repo}: published, but someone else took the tag {tag} meanwhile; set a new tag"
        )


def _commit(settings: Publish, step: Commit, parent: str | None, message: str) -> str:
    """Make one commit on `parent`. A request that fails may have landed all the same."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    def send() -> str:
        operations: list[Any] = [
            *(CommitOperationAdd(name, file.content) for name, file in step.add.items()),
            *(CommitOperationDelete(name) for name in step.delete),
        ]
        done = HfApi().create_commit(
            settings.repo,
            operations,
            commit_message=message,
            repo_type=settings.kind,
            parent_commit=parent,
        )
        return str(done.oid)

    patience = client.Patience()
    while True:
        try:
            return client.ask_once(settings.repo, send)
        except HubError as error:
            if not (isinstance(error, HubBusyError) or error.status in CONFLICT):
                raise
            try:
                patience.wait(error)
            except HubError:
                if landed := _landed(settings, step, parent):
                    return landed
                raise
        if landed := _landed(settings, step, parent):
            return landed


def _landed(settings: Publish, step: Commit, parent: str | None) -> str | None:
    """The commit that a failed request made all the same, if it did."""
    now = Remote.at(settings)
    if not now or now.commit == parent:
        return None
    if now.lacking(step.add) or now.files.keys() & set(step.delete):
        raise TokmillError(
            f"{settings.repo}: someone else committed meanwhile, and that stays; "
            "look at their change, then publish again"
        )
    return str(now.commit)
