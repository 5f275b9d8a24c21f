"""What a client offers in its menus: modes, models and commands."""

from collections.abc import Iterable
from typing import Literal

from acp import schema

from lca_core.agent.modes import MODES
from lca_core.commands.skills import Skill

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


def modes(now: str) -> schema.SessionModeState:
    """For clients that do not know config options."""
    known = [
        schema.SessionMode(id=mode.name, name=mode.name.title(), description=mode.description)
        for mode in MODES.values()
    ]
    return schema.SessionModeState(current_mode_id=now, available_modes=known)


def config(mode: str, models: list[str]) -> list[Option]:
    """The first of `models` is the present one."""
    of_modes = [
        schema.SessionConfigSelectOption(value=each.id, name=each.name, description=each.description)
        for each in modes(mode).available_modes
    ]
    of_models = [schema.SessionConfigSelectOption(value=name, name=name) for name in sorted(set(models))]
    return [_select("mode", mode, of_modes), *([_select("model", models[0], of_models)] if models else [])]


def commands(skills: Iterable[Skill]) -> list[schema.AvailableCommand]:
    return [
        schema.AvailableCommand(name=skill.name, description=skill.description, input=_input(skill.usage))
        for skill in skills
        if not skill.problem and not skill.needs
    ]


def _input(usage: str) -> schema.AvailableCommandInput | None:
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=usage)) if usage else None


def _select(name: Literal["mode", "model"], now: str, options: list[schema.SessionConfigSelectOption]) -> Option:
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=now, options=options
    )
