"""Choosing, reading and converting models."""

import json
import shutil
import struct
from types import SimpleNamespace

import pytest

from lca_core.llm.local import catalogue, convert, gguf, plan, sources
from lca_core.protocol.errors import LcaError, StorageError, UsageError
from tests.llm.local.support import bf16, gguf_bytes, safetensors_model, smollm3_model
from tests.support.model_server import error


@pytest.mark.parametrize(
    ("gib", "name"),
    [(2, "qwen3.5-2b"), (7.6, "qwen3.5-4b"), (15.4, "qwen3.5-9b"), (23.5, "gpt-oss-20b"), (64, "qwen3.6-35b")],
)
def test_the_default_fits_the_memory(gib, name):
    assert catalogue.default(int(gib * 2**30)).name == name


@pytest.mark.parametrize(
    ("quant", "chosen"),
    [
        ("", ["M-Q4_K_M.gguf"]),
        (":ud-q4_k_m", ["M-UD-Q4_K_M.gguf"]),
        (":F16", ["F16/M-F16-00001-of-00002.gguf", "F16/M-F16-00002-of-00002.gguf"]),
    ],
)
def test_one_model_is_picked_from_a_repository(rig, hub, quant, chosen):
    names = ["M-UD-Q4_K_M.gguf", "M-Q4_K_M.gguf", "M-BF16.gguf", "mmproj-F16.gguf"]
    hub.repositories["o/r"] = dict.fromkeys([*names, *(f"F16/M-F16-0000{n}-of-00002.gguf" for n in (2, 1))], b"x")
    assert [file.path for file in sources.find(f"o/r{quant}", rig.root).downloads] == chosen
    with pytest.raises(UsageError, match="no Q2_K. It has: .*M-BF16"):
        sources.find("o/r:Q2_K", rig.root)


def test_a_full_disk_is_found_before_any_download(rig, hub, monkeypatch):
    hub.repositories["o/r"] = {"m.gguf": gguf_bytes()}
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    with pytest.raises(StorageError, match="has 1 MB free"):
        plan.make_plan("o/r", rig.root)
    assert not hub.fetched


def test_conversion_widens_vectors_and_pairs_the_rotary_rows(tmp_path):
    for name, data in safetensors_model().items():
        (tmp_path / name).write_bytes(data)
    target = tmp_path / "out.gguf"
    convert.to_gguf(tmp_path, target, lambda done, total: None)
    data = target.read_bytes()
    assert len(data) % gguf.ALIGNMENT == 0
    assert b"blk.0.attn_q.weight" in data
    assert data[-64:] == struct.pack("<4f", 1, 2, 3, 4).ljust(32, b"\0") + struct.pack("<4f", 5, 7, 6, 8).ljust(
        32, b"\0"
    )
    metadata = gguf.read_metadata(target)
    assert (metadata["llama.rope.freq_base"], metadata["tokenizer.chat_template"]) == (1000.0, "plain")

    (tmp_path / "model.safetensors").write_bytes(safetensors_model()["model.safetensors"][:-1])
    with pytest.raises(UsageError, match="cut short"):
        convert.to_gguf(tmp_path, target, lambda done, total: None)


@pytest.mark.parametrize("length", [0, 3, 10, 30, 60, 90])
def test_a_cut_gguf_is_refused(tmp_path, length):
    path = tmp_path / "cut.gguf"
    path.write_bytes(gguf_bytes()[:length])
    with pytest.raises(UsageError, match="as a GGUF file"):
        gguf.read_metadata(path)


def one_tensor(name, kind, shape, data):
    head = json.dumps({name: {"dtype": kind, "shape": shape, "data_offsets": [0, len(data)]}}).encode()
    return {"model.safetensors": len(head).to_bytes(8, "little") + head + data}


def converted(folder, changes):
    for name, data in (safetensors_model() | changes).items():
        (folder / name).write_bytes(data)
    convert.to_gguf(folder, folder / "out.gguf", lambda done, total: None)
    return (folder / "out.gguf").read_bytes()


@pytest.mark.parametrize(
    ("name", "kind", "shape", "given", "stored"),
    [
        ("model.norm.weight", "F16", [4], "<4e", "<4f"),
        ("model.norm.weight", "F32", [4], "<4f", "<4f"),
        ("model.layers.0.self_attn.v_proj.weight", "F16", [4, 1], "<4e", "<4f"),
    ],
)
def test_other_tensors_keep_their_values_and_order(tmp_path, name, kind, shape, given, stored):
    data = converted(tmp_path, one_tensor(name, kind, shape, struct.pack(given, 1, 2, 3, 4)))
    assert data[-32:] == struct.pack(stored, 1, 2, 3, 4).ljust(32, b"\0")


def test_a_matrix_is_stored_as_blocks_of_a_scale_and_its_multiples(tmp_path):
    values = [-254, 3.5, *range(0, 60, 2)] + [0] * 32
    data = converted(tmp_path, one_tensor("lm_head.weight", "BF16", [2, 32], bf16(*values)))
    assert data[-96:] == struct.pack("<e32b", 2, -127, 2, *range(30)).ljust(96, b"\0")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tokenizer.json": b'{"pre_tokenizer": null}'}, "tokenizer is of another kind"),
        ({"model.safetensors": b"version https://git-lfs"}, "no safetensors file"),
        (one_tensor("vision.weight", "F32", [1], bytes(4)), "is unknown or missing"),
        (one_tensor("model.norm.weight", "F32", [4], bytes(4)), "does not match its shape"),
        (one_tensor("model.layers.0.self_attn.k_proj.weight", "F32", [3, 1], bytes(12)), "part of a head"),
        (smollm3_model(no_rope_layer_interval=2), "in other layers"),
        (smollm3_model(model_type="llama"), "tokenizer is of another kind"),
    ],
)
def test_a_model_that_would_be_converted_wrongly_is_refused(tmp_path, changes, message):
    with pytest.raises(UsageError, match=message):
        converted(tmp_path, changes)


@pytest.mark.parametrize(("name", "value"), [("HF_TOKEN", "two words"), ("HF_ENDPOINT", "127.0.0.1")])
def test_a_faulty_variable_for_the_hub_is_named(rig, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(LcaError, match=name):
        sources.find("o/r", rig.root)


@pytest.mark.parametrize(("reply", "message"), [(error(500, "down"), "HTTP 500"), ({"a": "page"}, "no list of files")])
def test_a_hub_that_gives_no_listing_is_named(rig, other, monkeypatch, reply, message):
    monkeypatch.setenv("HF_ENDPOINT", other.origin)
    other.routes["/api/models/o/r/tree/main"] = reply
    with pytest.raises(LcaError, match=message):
        sources.find("o/r", rig.root)
