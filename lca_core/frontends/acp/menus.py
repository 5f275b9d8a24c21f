"""What a client offers in its menus: modes, models and commands."""

from collections.abc import Iterable
from typing import Literal

from acp import schema

from lca_core.agent.modes import MODES
from lca_core.commands.skills import Skill

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


def mode_state(current_mode: str) -> schema.SessionModeState:
    """Describe the modes, for clients that do not know config options."""
    modes = [
        schema.SessionMode(id=mode.name, name=mode.name.title(), description=mode.description)
        for mode in MODES.values()
    ]
    return schema.SessionModeState(current_mode_id=current_mode, available_modes=modes)


def config_options(current_mode: str, models: list[str]) -> list[Option]:
    """Build the menus of modes and of models. The first of `models` is the current one."""
    mode_choices = [
        schema.SessionConfigSelectOption(value=mode.name, name=mode.name.title(), description=mode.description)
        for mode in MODES.values()
    ]
    options = [_select_option("mode", current_mode, mode_choices)]
    if models:
        model_choices = [schema.SessionConfigSelectOption(value=name, name=name) for name in sorted(set(models))]
        options.append(_select_option("model", models[0], model_choices))
    return options


def available_commands(skills: Iterable[Skill]) -> list[schema.AvailableCommand]:
    return [
        schema.AvailableCommand(name=skill.name, description=skill.description, input=_command_input(skill.usage))
        for skill in skills
        if not skill.problem and not skill.needs
    ]


def _command_input(usage: str) -> schema.AvailableCommandInput | None:
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=usage)) if usage else None


def _select_option(
    name: Literal["mode", "model"], current: str, choices: list[schema.SessionConfigSelectOption]
) -> Option:
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=current, options=choices
    )
