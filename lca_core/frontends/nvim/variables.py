"""The editor's environment variables, which the host is told with each of a chat's requests."""

import os
import re
from collections.abc import Iterator, Mapping

# httpx, Anthropic's SDK, the model hub and the paths of LCA's and git's own files read these from the process.
_OF_THE_PROCESS = re.compile(
    r"(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|ANTHROPIC_CUSTOM_HEADERS|HF_(TOKEN|ENDPOINT)|(LCA_|XDG_CONFIG_)?HOME",
    re.IGNORECASE,
)


class EditorVariables(Mapping[str, str]):
    """Commands get the variables as they are now, such as those of a virtual environment activated since the start."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def replace(self, values: Mapping[str, str]) -> None:
        if values == self._values:
            return
        # A new dictionary, since a thread may be reading the old one.
        self._values = {name: value for name, value in values.items() if name and "=" not in name}
        for name in filter(_OF_THE_PROCESS.fullmatch, {*os.environ, *self._values}):
            if name in self._values:
                os.environ[name] = self._values[name]
            else:
                del os.environ[name]
