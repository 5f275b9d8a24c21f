"""The words in which a very small model is asked. They were tried on the tuning set of `scripts/bench tasks`."""

from dataclasses import dataclass

from lca_core.agent.guided.blocks import Block, blocks
from lca_core.protocol.messages import AssistantMessage, Json, Message, UserMessage
from lca_core.protocol.text import fenced

_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "md": "markdown", "rs": "rust", "sh": "bash"}
_WISHES = (
    ("Why does the parser skip blank lines?", "explain"),
    ("The date in the header is wrong.", "change"),
    ("Check it with the linter.", "run"),
    ("Hi, what can you do?", "explain"),
    ("Saving crashes on an empty name.", "change"),
)
_AREA = "def area(width, height):\n    return width {} height"
_DESCRIBE = '\n\n\ndef describe(name):\n    return f"Box {name}"'


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    doing: str = ""
    """For the user, while it is answered out of sight. Empty if the answer is for the user."""
    schema: Json | None = None
    most: int = 0
    example: tuple[Message, ...] = ()


def shown(path: str, text: str) -> str:
    ending = path.rpartition(".")[2]
    return f"{path}:\n{fenced(text, _LANGUAGES.get(ending, ending))}\n\n"


def wish(request: str, wishes: list[str]) -> str:
    shots = "".join(f'Message: {text}\n{{"wish": "{kind}"}}\n\n' for text, kind in _WISHES if kind in wishes)
    return f"Does the user want a change to the code, an explanation, or a command run?\n\n{shots}Message: {request}"


def create(path: str, task: str) -> Question:
    return Question(f"{task}\nReply with the complete new {path} in one code block.", f"Writing {path}")


def rewrite(path: str, text: str, task: str, subject: Block | None, attempt: int) -> Question:
    """At temperature 0 the same words get the same answer, so each attempt has others."""
    what = path
    if subject and attempt < 2:
        # It is shown what it may use, too.
        around = (block for block in blocks(text.split("\n")) if block.is_import or block.is_assignment)
        used = [line for block in around if block.name in "\n".join(subject.lines) for line in block.lines]
        what, text = subject.name, "\n".join([*used, *[""] * bool(used), *subject.lines])
    if attempt == 1:
        return Question(
            f"{shown(path, text)}{task}\nReply with the updated {what} in one code block.", f"Writing {path}"
        )
    # Made to say what is wrong before it writes, it is right more often.
    order = "\nSay what must change, then give the updated {}."
    code = _AREA + _DESCRIBE.replace("{name}", "{{name}}") * (what == path)
    asked = f"{shown('box.py', code.format('+'))}Task: The area is wrong: a box of 2 by 3 gives 5.\n"
    said = "`area` adds the sides, but it must multiply them: `width + height` becomes `width * height`."
    example = (
        UserMessage(asked + order.format("box.py" if what == path else "area")),
        AssistantMessage(f"{said}\n\n```python\n{code.format('*')}\n```"),
    )
    return Question(f"{shown(path, text)}{task}{order.format(what)}", f"Writing {path}", example=example)
