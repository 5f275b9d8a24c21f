import httpx
import pytest

from tests.support.chat import told
from tests.support.http import client
from tests.support.model_server import call


def test_the_api_inside_neovim_sees_unsaved_text(rig, nvim):
    rig.write("a.txt", "saved\n")
    nvim.type(":edit a.txt<CR>Atyped<Esc>:Lca serve<CR>")
    told(nvim, " serves ")
    with client(rig, str(nvim.messages)) as api:
        rig.model.script(call("read_file", path="a.txt"))
        assert api.post("/chat", json={"message": "Go"}).json()["response"] == "All done."
        assert rig.model.requests[-1].results == ["savedtyped\n"]
        nvim.type("<CR>:Lca serve stop<CR>")
        told(nvim, "has stopped")
        with pytest.raises(httpx.TransportError):
            api.get("/health")
