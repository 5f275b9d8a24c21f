"""Every method that Lua can call. A request's parameters are its handler's keyword arguments."""

import asyncio

from lca_core.frontends.nvim import chat_methods, history_methods, queries, stats
from lca_core.frontends.nvim.channel import Channel
from lca_core.frontends.nvim.chats import Handler, NvimChats
from lca_core.frontends.nvim.ghost import GhostMethods
from lca_core.frontends.nvim.local import LocalSetup
from lca_core.frontends.nvim.search import SearchMethods
from lca_core.frontends.nvim.serve import ServeMethods
from lca_core.frontends.startup import user_variables
from lca_core.session.manager import SessionManager
from lca_core.session.session import Session


class MethodTable:
    def __init__(self, channel: Channel) -> None:
        variables = dict(user_variables())
        search = SearchMethods(channel, variables)
        self._manager = SessionManager(search.indexes, variables)
        self._serve = ServeMethods(channel, SessionManager(search.indexes, variables))
        chats = NvimChats(channel, self._manager, variables)
        on_session = chats.with_session
        settings = queries.SettingsMethods(variables)
        ghost = GhostMethods(variables)
        local = LocalSetup()
        self.handlers: dict[str, Handler] = {
            # A chat
            "open": chats.open,
            "replay": chats.replay,
            "close": chats.close,
            "warm_up": on_session(Session.warm_up),
            "send": on_session(chat_methods.send),
            "stop": on_session(chat_methods.stop),
            "attach": on_session(chat_methods.attach_image),
            "commands": on_session(chat_methods.list_commands),
            "complete": on_session(chat_methods.complete),
            "mode": on_session(chat_methods.set_mode),
            "model": on_session(chat_methods.set_model),
            "reasons": on_session(Session.explain_routing),
            "widen": on_session(Session.enlarge_window),
            "test_servers": on_session(chat_methods.test_servers),
            "save": on_session(chat_methods.rename),
            "memory": on_session(chat_methods.memory_file),
            "mcp": on_session(chat_methods.mcp_status),
            # Its teams and its plan
            "teams": on_session(chat_methods.list_teams),
            "team_runs": on_session(chat_methods.list_team_runs),
            "team_state": on_session(chat_methods.team_state),
            "team_transcript": on_session(chat_methods.team_transcript),
            "team_pause": on_session(chat_methods.pause_team),
            "plan_text": on_session(chat_methods.plan_text),
            "plan_edit": on_session(chat_methods.edit_plan),
            # Its past
            "undo": on_session(history_methods.undo),
            "redo": on_session(history_methods.redo),
            "checkpoint": on_session(history_methods.checkpoint),
            "changes": on_session(history_methods.changes),
            "revert": on_session(history_methods.revert),
            "rewind": chats.rewind,
            "turns": on_session(history_methods.list_turns),
            "last_turn": on_session(history_methods.last_turn),
            "markdown": on_session(history_methods.as_markdown),
            "export": on_session(history_methods.export_to_file),
            # Saved chats
            "list_sessions": queries.list_sessions,
            "preview_session": queries.preview_session,
            "rename_session": queries.rename_session,
            "delete_session": queries.delete_session,
            "prompt_history": queries.prompt_history,
            # Settings, keys and trust
            "settings_file": queries.settings_file,
            "show_config": settings.show_config,
            "list_presets": queries.list_presets,
            "list_providers": settings.list_providers,
            "list_models": settings.list_models,
            "probe_server": settings.probe_server,
            "choose_server": settings.choose_server,
            "store_key": settings.store_key,
            "project_requests": queries.project_requests,
            "trust_project": queries.trust_project,
            # Logs and metrics
            "log_file": queries.log_file,
            "audit": queries.audit,
            "show_stats": stats.show_stats,
            "count_suggestion": stats.count_suggestion,
            # Ghost text
            "ghost_prepare": ghost.prepare,
            "ghost_suggest": ghost.suggest,
            "ghost_cancel": ghost.cancel,
            # The index
            "search": search.search,
            "index": search.index,
            # The local model
            "local_models": local.models,
            "local_plan": local.plan,
            "local_install": local.install,
            "local_progress": local.progress,
            "local_stop": local.stop,
            "local_status": local.status,
            # The HTTP API
            "serve": self._serve.start,
            "stop_serving": self._serve.stop,
        }

    async def close(self) -> None:
        await asyncio.gather(self._manager.close_sessions(), self._serve.stop(), self._manager.indexes.close())
