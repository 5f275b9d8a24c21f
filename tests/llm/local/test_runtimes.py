"""What the machine has, and which runtimes follow from that."""

import pytest

from lca_core.llm.local import hardware, packages, runtimes, suggestions
from lca_core.llm.local.hardware import Hardware
from lca_core.llm.local.ollama import isolation
from lca_core.protocol.errors import LcaError

GIB = 2**30
CPU = Hardware(16 * GIB)
NVIDIA = Hardware(16 * GIB, 8 * GIB, has_cuda=True)
AMD = Hardware(16 * GIB, 8 * GIB)
ARM = Hardware(16 * GIB, is_x86=False)


@pytest.fixture
def bare(rig):
    """A machine with no runtime."""
    (rig.home / "bin/llama-server").unlink()


def add_program(rig, name, output):
    program = rig.home / "bin" / name
    program.write_text(f"#!/bin/sh\nprintf '{output}'")
    program.chmod(0o755)
    return program


def chosen(machine, gib=4, wanted="auto", works_in_ollama=True):
    choices = runtimes.for_file(machine, gib * GIB, wanted, works_in_ollama)
    return [choice.package.title if choice.package else choice.program for choice in choices]


@pytest.mark.parametrize(
    ("machine", "options", "titles"),
    [
        (CPU, {}, ["Ollama", "llama.cpp"]),
        (CPU, {"works_in_ollama": False}, ["llama.cpp"]),
        (CPU, {"wanted": "llama.cpp"}, ["llama.cpp"]),
        (NVIDIA, {}, ["llama.cpp for CUDA", "llama.cpp"]),
        (NVIDIA, {"gib": 20}, ["Ollama", "llama.cpp"]),
        (NVIDIA, {"wanted": "ollama"}, ["Ollama"]),
        (AMD, {}, ["llama.cpp"]),
        (ARM, {}, ["llama.cpp"]),
    ],
)
def test_the_download_fits_the_machine(bare, machine, options, titles):
    assert chosen(machine, **options) == titles


def test_an_ollama_that_cannot_be_isolated_is_downloaded_only_on_request(bare, monkeypatch):
    monkeypatch.setattr(isolation, "find_wrapper", lambda: None)
    assert chosen(CPU) == ["llama.cpp"]
    (choice,) = runtimes.for_file(CPU, GIB, "ollama", True)
    assert choice.is_open_to_other_users


@pytest.mark.parametrize("machine", [CPU, NVIDIA, ARM])
def test_an_installed_ollama_comes_before_any_download(bare, rig, machine):
    program = add_program(rig, "ollama", "Warning: could not connect\\nWarning: client version is 0.15.6\\n")
    assert chosen(machine)[0] == program


def test_an_ollama_that_always_cuts_long_prompts_is_passed_over(bare, rig):
    add_program(rig, "ollama", "Warning: client version is 0.12.5\\n")
    assert chosen(CPU) == ["Ollama", "llama.cpp"]


def test_the_users_llama_server_comes_first(rig):
    add_program(rig, "ollama", "ollama version is 0.24.0")
    assert chosen(CPU) == [rig.home / "bin/llama-server"]


def test_a_system_without_packages_is_named(bare, monkeypatch):
    monkeypatch.setattr(packages.platform, "machine", lambda: "riscv64")
    with pytest.raises(LcaError, match="no runtime for this system"):
        chosen(ARM)


@pytest.mark.parametrize(
    ("nvidia", "amd", "gib", "has_cuda"),
    [
        ("12288\\n8192\\n", [], 20, True),
        ("[N/A]\\n", [], 0, False),
        ("2048\\n", [GIB // 2], 0, False),
        ("", [GIB // 2, 16 * GIB], 16, False),
    ],
)
def test_video_memory_is_read(rig, tmp_path, monkeypatch, nvidia, amd, gib, has_cuda):
    add_program(rig, "nvidia-smi", nvidia)
    for number, size in enumerate(amd):
        device = tmp_path / f"drm/renderD{128 + number}/device"
        device.mkdir(parents=True)
        (device / "mem_info_vram_total").write_text(f"{size}\n")
    monkeypatch.setattr(hardware, "_GRAPHICS_CARDS", tmp_path / "drm")
    machine = hardware.detect()
    assert (machine.video_memory, machine.has_cuda) == (gib * GIB, has_cuda)


@pytest.mark.parametrize(("video_gib", "name"), [(0, "qwen3.5-9b"), (8, "gpt-oss-20b"), (24, "qwen3.6-35b")])
def test_video_memory_counts_in_the_choice_of_model(video_gib, name):
    assert suggestions.default(Hardware(16 * GIB, video_gib * GIB), []) == name
