"""The prompts for a very small model. Their wording was tested on the tuning set of `scripts/bench tasks`."""

from dataclasses import dataclass

from lca_core.agent.guided.blocks import SourceBlock, blocks
from lca_core.protocol.messages import AssistantMessage, Json, Message, UserMessage
from lca_core.protocol.text import fenced

_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "md": "markdown", "rs": "rust", "sh": "bash"}
_INTENT_EXAMPLES = (
    ("Why does the parser skip blank lines?", "explain"),
    ("The date in the header is wrong.", "change"),
    ("Check it with the linter.", "run"),
    ("Hi, what can you do?", "explain"),
    ("Saving crashes on an empty name.", "change"),
)
_EXAMPLE_WRONG_FUNCTION = "def area(width, height):\n    return width + height"
_EXAMPLE_FIXED_FUNCTION = "def area(width, height):\n    return width * height"
_EXAMPLE_REST_OF_FILE = '\n\n\ndef describe(name):\n    return f"Box {name}"'
_EXAMPLE_TASK = "Task: The area is wrong: a box of 2 by 3 gives 5.\n"
_EXAMPLE_EXPLANATION = "`area` adds the sides, but it must multiply them: `width + height` becomes `width * height`."


@dataclass(frozen=True, slots=True)
class GuidedQuestion:
    text: str
    status: str = ""
    """The status that the user sees in place of the answer. Empty if the answer is for the user."""
    schema: Json | None = None
    max_tokens: int = 0
    """The most tokens that the answer may have, or 0 for the usual limit."""
    example: tuple[Message, ...] = ()
    """An example question and its answer, which are sent first."""


def format_file(path: str, text: str) -> str:
    """Format a file for a prompt."""
    extension = path.rpartition(".")[2]
    return f"{path}:\n{fenced(text, _LANGUAGES.get(extension, extension))}\n\n"


def intent_prompt(request: str, intents: list[str]) -> str:
    """Return the prompt that asks which of `intents` a request has."""
    examples = "".join(
        f'Message: {text}\n{{"wish": "{intent}"}}\n\n' for text, intent in _INTENT_EXAMPLES if intent in intents
    )
    return f"Does the user want a change to the code, an explanation, or a command run?\n\n{examples}Message: {request}"


def new_file_question(path: str, task: str) -> GuidedQuestion:
    """Return the question that asks for a new file."""
    return GuidedQuestion(f"{task}\nReply with the complete new {path} in one code block.", f"Writing {path}")


def rewrite_question(path: str, text: str, task: str, definition: SourceBlock | None, attempt: int) -> GuidedQuestion:
    """Return the question that asks for a new version of a file, or of one definition in it.

    At temperature 0 the same prompt gets the same answer, so the prompt depends on `attempt`, counted from 0.
    Attempt 1 asks for no explanation, and later attempts ask for the whole file.
    """
    target = path
    if definition and attempt < 2:
        target = definition.name
        text = _with_dependencies(definition, text)
    prompt = format_file(path, text) + task
    status = f"Writing {path}"
    if attempt == 1:
        return GuidedQuestion(f"{prompt}\nReply with the updated {target} in one code block.", status)
    example = _rewrite_example(whole_file=target == path)
    return GuidedQuestion(prompt + _ask_to_explain_first(target), status, example=example)


def _with_dependencies(definition: SourceBlock, file_text: str) -> str:
    """Return the text of a definition, after the file's imports and the assignments that it may use."""
    dependencies = [
        block.text
        for block in blocks(file_text.split("\n"))
        if (block.is_import or block.is_assignment) and block.name in definition.text
    ]
    if not dependencies:
        return definition.text
    return "\n".join(dependencies) + "\n\n" + definition.text


def _ask_to_explain_first(target: str) -> str:
    # A small model is right more often if it says what is wrong before it writes code.
    return f"\nSay what must change, then give the updated {target}."


def _rewrite_example(whole_file: bool) -> tuple[Message, ...]:
    rest = _EXAMPLE_REST_OF_FILE if whole_file else ""
    target = "box.py" if whole_file else "area"
    question = format_file("box.py", _EXAMPLE_WRONG_FUNCTION + rest) + _EXAMPLE_TASK + _ask_to_explain_first(target)
    answer = f"{_EXAMPLE_EXPLANATION}\n\n{fenced(_EXAMPLE_FIXED_FUNCTION + rest, 'python')}"
    return UserMessage(question), AssistantMessage(answer)
