"""Read a chat template, and compile it as transformers does, in jinja's sandbox.

`strftime_now` is defined only for a given date, since no output may depend on the clock.
"""

import json
import os
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from tokmill.chat.probes import EXCHANGE
from tokmill.core.errors import SettingError
from tokmill.core.records import Json
from tokmill.models.tokenizer import Config, Template

if TYPE_CHECKING:
    import jinja2

# Our own templates, each in templates.NAME.jinja, and the special tokens that they need.
BUILT_IN = {
    "im_sep": ("<|im_start|>", "<|im_sep|>", "<|im_end|>"),
    "chatml": ("<|im_start|>", "<|im_end|>"),
}
_ROLE = r"(?:system|developer|user|human)\b:?"
_MARKERS = (
    rf"(?i)(?:[<〈]+[^<>〉\s]+[>〉]+|\[/?[A-Z_]+\]|^(?={_ROLE}))(?:{_ROLE})?|(?:#+ |\b){_ROLE}\s*$"
)


def template_file(setting: str | None, folder: Path) -> Path | None:
    """The user's own template, if `chat_template` names one. A relative path starts at `folder`."""
    if setting is None or setting in BUILT_IN:
        return None
    return folder / os.path.expanduser(setting)  # noqa: PTH111 (it never raises)


def read_template(setting: str | None, folder: Path) -> Template | None:
    if setting is None:
        return None
    from jinja2 import TemplateSyntaxError

    path = template_file(setting, folder) or Path(__file__).with_suffix(f".{setting}.jinja")
    try:
        compile_template(source := path.read_text("utf-8-sig"))
    except (OSError, UnicodeError):
        problem = f"{setting} is neither {', '.join(BUILT_IN)} nor a UTF-8 file"
        raise SettingError("chat_template", problem) from None
    except TemplateSyntaxError as error:
        raise SettingError("chat_template", f"{setting}:{error.lineno}: {error.message}") from None
    return Template(source, BUILT_IN.get(setting, ()))


def answer_end(source: str, variables: Json, date: str | None) -> str | None:
    """The marker that follows an answer, such as `<|im_end|>`, to name it in a message."""
    given = {"messages": EXCHANGE, "tools": None, "add_generation_prompt": False}
    try:
        text = compile_template(source, date=date).render(variables | given)
    except Exception:  # a template can raise anything
        return None
    found = re.search(rf"{EXCHANGE[-1]['content']}\s*([<\[][^\s>\]]+[>\]])", text)
    return found[1] if found else None


def _opening(source: str, variables: Json) -> str:
    """What a template itself says before a user's first message, without markers and roles."""
    given = {"messages": EXCHANGE[:1], "tools": None, "add_generation_prompt": False}
    try:
        text = compile_template(source, date="2025-01-01").render(variables | given)
    except Exception:  # a template can raise anything
        return ""
    text = re.sub(_MARKERS, " ", text.partition(EXCHANGE[0]["content"])[0])
    return " ".join(text.split())


def lost_system_prompt(own: Config, template: Template | None) -> list[str]:
    """A warning if `template` replaces a model's own, and lacks its default system prompt."""
    if not (template and own.chat_template):
        return []
    blanks = dict.fromkeys(own.named_tokens, "")
    old, new = (_opening(each, blanks) for each in (own.chat_template, template.source))
    if old in new:
        return []
    shown = old if len(old) <= 200 else f"{old[:200]}..."
    return [
        f"chat_template drops the model's default system prompt, {shown!r}; to keep it, start "
        "each conversation with it as a system message, or remove chat_template"
    ]


def compile_template(
    source: str, opening: str = "", closing: str = "", date: str | None = None
) -> "jinja2.Template":
    """What a `{% generation %}` block renders comes between `opening` and `closing`."""
    from jinja2 import TemplateError, nodes
    from jinja2.ext import Extension, loopcontrols
    from jinja2.parser import Parser
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Generation(Extension):
        tags = {"generation"}

        def parse(self, parser: Parser) -> nodes.Node:
            line = next(parser.stream).lineno
            body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
            return nodes.CallBlock(self.call_method("mark"), [], [], body).set_lineno(line)

        def mark(self, caller: Callable[[], str]) -> str:
            return opening + caller() + closing

    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    def tojson(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)

    class Sandbox(ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            """`message.role` would first fail as an attribute, which triples a rendering's time."""
            if type(obj) is dict and not hasattr(dict, attribute):
                return (
                    obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
                )
            return super().getattr(obj, attribute)

    environment = Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, loopcontrols]
    )
    environment.filters["tojson"] = tojson
    del environment.filters["random"], environment.globals["lipsum"]
    functions: dict[str, Any] = {"raise_exception": raise_exception}
    if date:
        functions["strftime_now"] = lambda form: datetime.fromisoformat(date).strftime(form)
    # A template copies its globals for each rendering, which is slow while they are a chain.
    template = environment.from_string(source)
    template.globals = environment.globals | functions
    return template
