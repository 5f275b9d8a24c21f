"""Which model may see a file as it is typed. No fallback ever stands in for it."""

from lca_core.completion.files import WithheldError
from lca_core.completion.filling import filler_for
from lca_core.completion.writer import Writer
from lca_core.config.providers import TASK_KINDS, Providers
from lca_core.environment.files.walk import glob_matcher
from lca_core.llm.client import ModelClient
from lca_core.llm.pool import ProviderPool
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.errors import NotConfiguredError, SettingsError


async def find_writer(pool: ProviderPool, providers: Providers) -> Writer:
    """It sends no text of the user's. Raises LcaError."""
    client = ModelClient.without_chat(providers, pool)
    client.retries = RetryBudget(retries=0, seconds=0)  # The next pause in the typing tries again.
    router = client.router
    unrouted = SettingsError('set "routing.completion" to provider/model.', "Only a local provider is used unasked.")
    if route := await router.route("completion"):
        endpoint = router.endpoint(route)
    elif not providers.main or not _main_is_local(providers):
        raise unrouted
    else:
        endpoint = providers.endpoint()
    model = await pool.model(endpoint)
    # Ollama's cloud models show in their name even when the server could not be asked.
    if not route and _passed_on(model.endpoint.model, model.info.remote):
        raise unrouted
    return Writer(client, model, await filler_for(model))


def check_routing_rules(writer: Writer, providers: Providers, names: list[str]) -> None:
    """Raises WithheldError if a routing rule keeps one of the names of a file from this model."""
    endpoint = writer.model.endpoint
    passed_on = _passed_on(endpoint.model, writer.model.info.remote)
    if endpoint.is_local and not passed_on:
        return
    rules = [rule for rule in providers.settings.routing.rules if rule.match.lower() not in TASK_KINDS]
    for name in names:
        rule = next((rule for rule in rules if glob_matcher(rule.match, "")(name)), None)
        if not rule:
            continue
        if (rule.provider or providers.main) != endpoint.name or (passed_on and rule.model != endpoint.model):
            raise WithheldError(f'the rule "{rule.match}" keeps it from {endpoint.title}')


def _main_is_local(providers: Providers) -> bool:
    try:
        return providers.endpoint().is_local
    except NotConfiguredError:  # It is a cloud with no key.
        return False


def _passed_on(model: str, remote: bool) -> bool:
    return remote or model.endswith((":cloud", "-cloud"))
