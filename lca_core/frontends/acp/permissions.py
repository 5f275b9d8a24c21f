"""An approval as the protocol's permission request."""

from acp import Client, schema

from lca_core.frontends.acp.peer import CLIENT_TROUBLE
from lca_core.protocol.editor import Approval, Approver, Decision


async def request(client: Client, session: str, approval: Approval, call: schema.ToolCallUpdate) -> Decision | None:
    """None if the client has cancelled the turn."""
    always = schema.PermissionOption(
        option_id="always", name=f"Approve {approval.always} for this chat", kind="allow_always"
    )
    options = [
        schema.PermissionOption(option_id="once", name="Approve", kind="allow_once"),
        *[always] * bool(approval.always),
        schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"),
    ]
    try:
        outcome = (await client.request_permission(session_id=session, tool_call=call, options=options)).outcome
    except CLIENT_TROUBLE:
        return Decision(False, "the editor could not ask", by=Approver.NOBODY)
    if not isinstance(outcome, schema.AllowedOutcome):
        return None
    approving = [option.option_id for option in options if option.kind != "reject_once"]
    return Decision(outcome.option_id in approving, always=outcome.option_id == "always")
