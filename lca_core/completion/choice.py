"""Choose the model that may see a file as it is typed. No fallback model ever replaces it."""

from lca_core.completion.files import WithheldError
from lca_core.completion.filling import detect_fim_format
from lca_core.completion.writer import SuggestionWriter
from lca_core.config.endpoint import CLOUD_MODEL_SUFFIXES
from lca_core.config.providers import TASK_KINDS, Providers
from lca_core.environment.files.walk import glob_matcher
from lca_core.llm.client import ModelClient
from lca_core.llm.model import Model
from lca_core.llm.pool import ProviderPool
from lca_core.llm.retries import RetryBudget
from lca_core.protocol.errors import NotConfiguredError, SettingsError


async def find_writer(pool: ProviderPool, providers: Providers) -> SuggestionWriter:
    """Choose and load the model for suggestions, without sending any of the user's text. Raises LcaError."""
    client = ModelClient.without_chat(providers, pool)
    client.retries = RetryBudget(retries=0, seconds=0)  # The next pause in the typing tries again.
    router = client.router
    needs_route = SettingsError(
        'set "routing.completion" to provider/model.', "Only a local provider is used without that setting."
    )
    route = await router.route("completion")
    if route:
        endpoint = router.endpoint(route)
    elif not providers.main or not _main_is_local(providers):
        raise needs_route
    else:
        endpoint = providers.endpoint()
    model = await pool.model(endpoint)
    if not route and _runs_in_cloud(model):
        raise needs_route
    return SuggestionWriter(client, model, detect_fim_format(model))


def check_routing_rules(writer: SuggestionWriter, providers: Providers, names: list[str]) -> None:
    """Raise WithheldError if a routing rule sends any of a file's `names` to another model."""
    endpoint = writer.model.endpoint
    runs_in_cloud = _runs_in_cloud(writer.model)
    if endpoint.is_local and not runs_in_cloud:
        return
    rules = [rule for rule in providers.settings.routing.rules if rule.match.lower() not in TASK_KINDS]
    for name in names:
        rule = next((rule for rule in rules if glob_matcher(rule.match, "")(name)), None)
        if not rule:
            continue
        if (rule.provider or providers.main) != endpoint.name or (runs_in_cloud and rule.model != endpoint.model):
            raise WithheldError(f'the rule "{rule.match}" keeps it from {endpoint.title}')


def _main_is_local(providers: Providers) -> bool:
    try:
        return providers.endpoint().is_local
    except NotConfiguredError:  # It is a cloud with no key.
        return False


def _runs_in_cloud(model: Model) -> bool:
    # The name shows one of Ollama's cloud models even when the server could not be asked.
    return model.info.remote or model.endpoint.model.endswith(CLOUD_MODEL_SUFFIXES)
