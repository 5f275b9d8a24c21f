"""Usage: download.py REPOSITORY FOLDER

Runs in the development environment, and gets a model's safetensors as `lca local` does.
"""

import sys
from pathlib import Path

from lca_core.llm.local import convert, hub
from lca_core.llm.local.progress import Progress
from lca_core.protocol.errors import LcaError

FILES = ("model.safetensors", "generation_config.json", *convert.CONFIG_FILES)

if __name__ == "__main__":
    try:
        for file in hub.list_files(sys.argv[1]):
            if file.path in FILES:
                hub.download(file, Path(sys.argv[2]), Progress(lambda step, detail: None))
    except LcaError as error:
        sys.exit(error.message)
