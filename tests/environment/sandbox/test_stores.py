"""Package stores in a home folder that the test has made. Shell commands do what the real tools were seen to do."""

import asyncio
import os
import shutil

import pytest

from lca_core.environment.sandbox.backends.bubblewrap import Bubblewrap
from lca_core.environment.sandbox.sandbox import Access
from lca_core.environment.sandbox.stores.locations import setting_in
from lca_core.environment.sandbox.stores.stores import StoreUse
from tests.environment.sandbox.test_home import PRIVATE, Home
from tests.support.rig import until

MAVEN_REPOSITORY = "${MAVEN_OPTS##*-Dmaven.repo.local=}"
PNPM_STORE = ".local/share/pnpm/store"
# pnpm compares its store with the one that the project names, writes to it, and names it again.
PNPM = """store=$pnpm_config_store_dir/v11; record=node_modules/.modules.yaml
test "$1" = test && exec cat $record
test ! -f $record || grep -qF "\\"$store\\"" $record || { echo ERR_PNPM_UNEXPECTED_STORE; exit 1; }
mkdir -p "$store/files/ab" node_modules && echo package > "$store/files/ab/new" && echo added
printf '{\\n  "storeDir": "%s",\\n}\\n' "$store" > $record"""


@pytest.fixture(params=["layer", "old bubblewrap", "landlock"])
def user(request, rig, monkeypatch, old_bubblewrap):
    monkeypatch.setenv("HOME", str(rig.home))
    monkeypatch.delenv("LCA_HOME", raising=False)
    home = Home(rig, request.param)
    if request.param == "old bubblewrap":
        home.backend = Bubblewrap(str(old_bubblewrap / "bwrap"), home.backend.landlock_abi)
    return home


on_layers = pytest.mark.parametrize("user", ["layer"], indirect=True)
with_mirrors = pytest.mark.parametrize("user", ["old bubblewrap", "landlock"], indirect=True)
# A manifest, the store as the tool finds it, the store's usual place, and a package in it.
STORES = [
    ("Cargo.toml", "$CARGO_HOME", ".cargo", "registry/cache/index/a.crate"),
    ("go.mod", "$GOMODCACHE", "go/pkg/mod", "x.test/a@v1/a.go"),
    ("pom.xml", MAVEN_REPOSITORY, ".m2/repository", "org/a/1/a.jar"),
    ("mvnw", "$MAVEN_USER_HOME", ".m2", "wrapper/dists/maven/1/mvn"),
    ("build.gradle", "$GRADLE_USER_HOME", ".gradle", "wrapper/dists/gradle/1/gradle"),
    (".pre-commit-config.yaml", "$PRE_COMMIT_HOME", ".cache/pre-commit", "repo1/hook"),
    (".yarnrc.yml", "$YARN_GLOBAL_FOLDER", ".yarn/berry", "cache/a.zip"),
]
CACHES = [
    ("package-lock.json", "$npm_config_cache", ".npm", "_cacache/a"),
    ("pnpm-lock.yaml", "$pnpm_config_store_dir", PNPM_STORE, "v11/files/a"),
    ("yarn.lock", "$YARN_CACHE_FOLDER", ".cache/yarn", "v6/a"),
    ("bun.lock", "$BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "a"),
    ("uv.lock", "$UV_CACHE_DIR", ".cache/uv", "archive-v0/a"),
]


def tree(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


async def check_store(user, manifest, store, place, package):
    user.write(user.root / "deep/down" / manifest, "")
    user.write(f"{place}/{package}", "old ")
    before = tree(user.folder / place)
    new = f"{package.rpartition('/')[0].replace('1', '2')}/new".lstrip("/")
    user.write(user.root / "add.sh", f'mkdir -p "$(dirname "{store}/{new}")" && echo new > "{store}/{new}"')
    user.write(user.root / "use.sh", f'cat "{store}/{package}" "{store}/{new}"')
    assert await user.run("sh add.sh") == ""
    assert await user.run("sh use.sh") == "old new\n"
    assert tree(user.folder / place) == before


@pytest.mark.parametrize(("manifest", "store", "place", "package"), STORES)
async def test_a_store_shows_the_users_packages_and_keeps_new_ones_apart(user, manifest, store, place, package):
    await check_store(user, manifest, store, place, package)


@on_layers
@pytest.mark.parametrize(("manifest", "store", "place", "package"), CACHES)
async def test_so_does_a_cache_of_downloads_on_a_layer(user, manifest, store, place, package):
    await check_store(user, manifest, store, place, package)


@pytest.mark.parametrize("has_manifests", [True, False])
async def test_stores_that_do_not_exist_yet_can_be_written_and_are_not_made(user, has_manifests):
    rows = [row for row in STORES + CACHES if row[0] != "yarn.lock"]
    for manifest, *_ in rows if has_manifests else ():
        user.write(user.root / manifest, "")
    before = sorted(os.listdir(user.folder))
    stores = " ".join(f'"{store}/x"' for _, store, _, _ in rows)
    user.write(user.root / "add.sh", f"mkdir -p {stores}")
    user.write(user.root / "use.sh", f"rmdir {stores}")
    assert await user.run("sh add.sh") + await user.run("sh use.sh") == ""
    assert sorted(os.listdir(user.folder)) == before


@on_layers
@pytest.mark.parametrize(
    ("program", "store", "package", "variables", "files"),
    [
        ("cargo", "$CARGO_HOME", "registry/a", {"CARGO_HOME": "HOME/moved"}, {}),
        ("go", "$GOMODCACHE", "a", {}, {".config/go/env": "GOMODCACHE=HOME/moved\n"}),
        ("pip", "$PIP_CACHE_DIR", "wheels/a", {}, {".config/pip/pip.conf": "[global]\ncache-dir = ~/moved\n"}),
        ("npm", "$npm_config_cache", "_cacache/a", {}, {".npmrc": "cache=${HOME}/moved\n"}),
        ("conda", "$CONDA_PKGS_DIRS", "a", {}, {".condarc": "pkgs_dirs:\n  - ~/moved\n"}),
        ("mvn", MAVEN_REPOSITORY, "a", {"MAVEN_OPTS": "-Xmx1g -Dmaven.repo.local=HOME/moved -Da=b"}, {}),
        (
            "mvn",
            MAVEN_REPOSITORY,
            "a",
            {},
            {".m2/settings.xml": "<s><localRepository>HOME/moved</localRepository></s>"},
        ),
    ],
)
async def test_a_command_that_names_a_tool_gets_its_moved_store(user, program, store, package, variables, files):
    user.variables |= {name: value.replace("HOME/", f"{user.folder}/") for name, value in variables.items()}
    for name, text in files.items():
        user.write(name, text.replace("HOME/", f"{user.folder}/"))
    moved = user.write(f"moved/{package}", "old ")
    assert await user.run(f': {program}; echo new >> "{store}/{package}"; cat "{store}/{package}"') == "old new\n"
    assert moved.read_text() == "old "


@on_layers
@pytest.mark.parametrize(
    ("command", "is_shown"),
    [("make", True), ("sh bin/setup", True), ("npm run setup", True), ("sh other.sh", False), ("cat notes.md", False)],
)
async def test_a_script_that_names_a_tool_gets_its_store(user, command, is_shown):
    user.write(".cache/pip/wheels/a", "the wheel")
    user.write(user.root / "Makefile", "all:\n\t@sh bin/setup\n")
    user.write(user.root / "package.json", '{"scripts": {"a": "echo ${A}", "setup": "make"}}')
    user.write(user.root / "bin/setup", "#!/bin/sh\npip --version\n")
    user.write(user.root / "other.sh", "true # Not pip.\n")
    user.write(user.root / "notes.md", "Use pip.\n")
    assert ("the wheel" in await user.run(f"{command}; cat $PIP_CACHE_DIR/wheels/a")) == is_shown


def test_a_setting_in_a_comment_does_not_count():
    assert setting_in("<!-- <localRepository>/path/to/repo</localRepository> -->", "localRepository") == ""


async def test_a_store_behind_a_link_keeps_the_users_path(user):
    user.write("disk/cargo/registry/cache/index/a.crate", "old")
    (user.folder / ".cargo").symlink_to("disk/cargo")
    assert await user.run("cat ~/.cargo/registry/cache/index/a.crate") == "old"


async def test_a_store_shows_no_logins_logs_or_changes_of_other_projects(user):
    names = (".cache/pre-commit/patch1-2", ".gradle/daemon/9/daemon.out.log", ".npm/_logs/debug.log", "go/src/a/a.go")
    names += (".m2/settings-security.xml", ".gradle/init.d/notes.txt", ".cargo/credentials.toml")
    for name in names:
        user.write(name)
    user.write(".gradle/init.d/company.gradle", f"url 'https://r.test'\npassword '{PRIVATE}'\n")
    output = await user.run(f": pre-commit gradle npm go mvnw cargo; cd; cat {' '.join(names)} .gradle/init.d/*")
    assert PRIVATE not in output
    script = await user.run("cat $GRADLE_USER_HOME/init.d/company.gradle")
    assert script == "url 'https://r.test'\npassword \"\"\n"


async def test_settings_beside_a_store_apply_until_the_user_removes_them(user):
    user.write(user.root / "Cargo.toml", "")
    settings = user.write(".cargo/config.toml", "[alias]\n")
    assert await user.run("cat ~/.cargo/config.toml") == "[alias]\n"
    settings.unlink()
    assert await user.run("test -e ~/.cargo/config.toml || echo gone") == "gone\n"


async def test_a_hidden_store_is_not_shown_and_a_writable_one_is_written(user):
    user.write(".cargo/registry/cache/index/a.crate")
    (user.folder / ".m2/repository").mkdir(parents=True)
    user.settings = {"sandbox.hidden": ["~/.cargo"], "sandbox.writable": ["~/.m2"]}
    output = await user.run(f': cargo mvn; cat "$CARGO_HOME"/registry/cache/*/*; echo new > "{MAVEN_REPOSITORY}/a"')
    assert PRIVATE not in output
    assert (user.folder / ".m2/repository/a").read_text() == "new\n"


async def test_a_store_that_is_the_whole_home_is_not_shown(user):
    user.variables["BUN_INSTALL_CACHE_DIR"] = str(user.folder)
    user.write("letter")
    assert PRIVATE not in await user.run(': bun; cat ~/letter "$BUN_INSTALL_CACHE_DIR/letter"')


async def test_what_the_user_writes_later_wins_over_a_commands_copy(user):
    user.write(".cache/pre-commit/db.db", "first\n")
    database = '"$PRE_COMMIT_HOME/db.db"'
    await user.run(f": pre-commit; echo private >> {database}")
    assert await user.run(f": pre-commit; cat {database}") == "first\nprivate\n"
    user.write(".cache/pre-commit/db.db", "second\n")
    assert await user.run(f": pre-commit; cat {database}") == "second\n"


@on_layers
async def test_a_databases_log_goes_with_the_copy_that_the_user_has_overtaken(user):
    user.write(f"{PNPM_STORE}/v11/index.db", "first\n")
    await user.run(f"cd ~/{PNPM_STORE}/v11; echo private >> index.db; echo log > index.db-wal")
    user.write(f"{PNPM_STORE}/v11/index.db", "second\n")
    assert await user.run(f"cat ~/{PNPM_STORE}/v11/*") == "second\n"


@on_layers
async def test_cleaning_a_store_drops_the_private_packages_and_none_of_the_users(user):
    user.write(".cargo/registry/old", "")
    await user.run("touch ~/.cargo/registry/new")
    await user.run("rm -r ~/.cargo/registry; mkdir ~/.cargo/registry")
    assert await user.run("ls ~/.cargo/registry") == "old\n"


@on_layers
async def test_read_only_folders_such_as_gos_are_kept(user):
    (user.folder / "go/pkg/mod").mkdir(parents=True)
    for name in ("a", "b"):
        await user.run(f"cd ~/go/pkg/mod; mkdir -p m; chmod u+w m; echo {name} > m/{name}; chmod -R a-w m")
    assert await user.run("cat ~/go/pkg/mod/m/*") == "a\nb\n"


@on_layers
async def test_commands_at_the_same_time_have_their_own_upper_folders_and_both_are_kept(user, rig):
    user.write(".cargo/registry/old", "")
    other = Home(rig, "bubblewrap")
    upper = "grep -o 'upperdir=[^,]*' /proc/self/mountinfo"
    waiting = asyncio.ensure_future(
        other.run(f"touch ~/.cargo/registry/a started; until test -e end; do sleep 0.02; done; {upper}")
    )
    await asyncio.to_thread(until, (rig.root / "started").exists, "the first command runs")
    second = await user.run(f"touch ~/.cargo/registry/b; {upper}")
    assert await user.run("ls ~/.cargo/registry") == "b\nold\n"
    rig.write("end", "")
    assert set((await waiting).split()).isdisjoint(second.split())
    assert await user.run("ls ~/.cargo/registry") == "a\nb\nold\n"


@on_layers
async def test_what_a_killed_lca_left_and_a_layer_that_is_long_unused_are_removed(user):
    await user.run("touch ~/.cargo/new ~/.npm/new")
    (layers,) = (user.folder / ".lca/sandbox").glob("*-overlays")
    (layers / "command-killed/cargo.work/work").mkdir(0, parents=True)
    os.utime(next(layers.glob("npm-*")), (0, 0))
    user.open(user.root)
    await user.run("true")
    assert [path.name.partition("-")[0] for path in layers.glob("*-*")] == ["cargo"]


@with_mirrors
async def test_a_link_that_a_command_leaves_in_a_private_store_is_not_followed(user, rig):
    user.write(".m2/repository/org/a/_remote.repositories", "old")
    await user.run(f': mvn; rm -r "{MAVEN_REPOSITORY}/org"; ln -s {rig.outside} "{MAVEN_REPOSITORY}/org"')
    user.write(".m2/repository/org/b/b.jar", "new")
    await user.run(": mvn")
    assert os.listdir(rig.outside) == []


@with_mirrors
async def test_a_package_that_the_user_removes_leaves_no_broken_link(user):
    package = user.write(".cargo/registry/src/index/a/lib.rs").parent
    assert await user.run(': cargo; ls "$CARGO_HOME/registry/src/index"') == "a\n"
    shutil.rmtree(package)
    assert await user.run(': cargo; ls "$CARGO_HOME/registry/src/index"') == ""


@pytest.mark.parametrize("store", [PNPM_STORE, "moved", None])
def test_pnpm_adds_a_package_and_the_project_still_names_the_users_store(rig, any_place, store):
    (rig.home / "bin").mkdir()
    (rig.home / "bin/pnpm").write_text(f"#!/bin/sh\n{PNPM}")
    (rig.home / "bin/pnpm").chmod(0o755)
    rig.env["PATH"] = f"{rig.home}/bin:{rig.env['PATH']}"
    place = rig.home / (store or PNPM_STORE) / "v11"
    record = f'{{\n  "storeDir": "{place}",\n}}\n'
    if store:
        (place / "files/ab").mkdir(parents=True)
        rig.write("node_modules/.modules.yaml", record)
    assert rig.tool("execute_command", command="pnpm add a").startswith("added\n")
    assert (rig.root / "node_modules/.modules.yaml").read_text() == record
    assert not (place / "files/ab/new").exists()


async def test_a_project_cannot_open_a_folder_by_calling_it_pnpms_store(user):
    letter = user.write("diary/v1/letter")
    user.write(user.root / "node_modules/.modules.yaml", f"storeDir: {letter.parent}\n")
    user.write(user.root / ".npmrc", "store-dir=~/diary\n")
    assert PRIVATE not in await user.run(f": pnpm; cat {letter}")


@on_layers
@pytest.mark.parametrize(("settings", "expected"), [("", "false\n"), ("nodeLinker: node-modules\n", "\n")])
async def test_yarns_plug_n_play_loads_from_the_project_and_never_from_a_private_folder(user, settings, expected):
    user.write(user.root / ".yarnrc.yml", settings)
    assert await user.run("echo $YARN_CACHE_FOLDER$YARN_ENABLE_GLOBAL_CACHE") == expected


def test_an_install_in_the_users_environment_is_private_until_the_user_changes_that(rig):
    packages = rig.home / "envs/work/lib/python3.13/site-packages"
    packages.mkdir(parents=True)
    rig.env["CONDA_PREFIX"] = str(rig.home / "envs/work")
    result = rig.tool("execute_command", command=f": pip install six; mkdir {packages}/six-1.dist-info")
    assert "seen only by this project's commands" in result
    assert os.listdir(packages) == []
    assert rig.tool("execute_command", command=f"ls {packages}") == "six-1.dist-info\n[Exit status 0.]"
    (packages / "idna-1.dist-info").mkdir()
    assert rig.tool("execute_command", command=f"ls {packages}") == "idna-1.dist-info\n[Exit status 0.]"


@on_layers
@pytest.mark.parametrize(("use", "expected"), [(StoreUse.ALL, "six-1.dist-info\n"), (StoreUse.NO_ENVIRONMENTS, "")])
async def test_a_server_does_not_run_what_commands_have_installed_in_the_users_python(user, use, expected):
    packages = user.folder / ".pyenv/versions/3.13/lib/python3.13/site-packages"
    packages.mkdir(parents=True)
    await user.run(f": pip install six; mkdir {packages}/six-1.dist-info")
    assert await user.run(f": pip; ls {packages}", Access(stores=use)) == expected


def test_a_command_that_only_looks_mounts_no_store(rig):
    rig.write("Cargo.toml", "")
    mounts = "grep -c overlays/c[a]rgo /proc/self/mountinfo"
    assert rig.tool("execute_command", command=mounts).startswith("0\n")
    assert rig.tool("execute_command", command=f"touch a; {mounts}").startswith("1\n")


def test_pnpms_note_of_its_last_check_lands_only_with_an_install(rig):
    state = rig.write("node_modules/.pnpm-workspace-state-v1.json", "user\n")
    assert rig.tool("execute_command", command=f"echo test > {state}") == "[Exit status 0.]"
    assert state.read_text() == "user\n"
    rig.tool("execute_command", command=f"echo install > {state}; echo a > node_modules/a.js")
    assert state.read_text() == "install\n"


def test_cargo_can_build_from_a_member_of_a_workspace(rig, any_place):
    rig.git("init")
    rig.write("Cargo.toml", "[workspace]\n")
    rig.root = rig.write("one/Cargo.toml", "").parent
    build = 'target=${CARGO_TARGET_DIR:-../target}; mkdir -p "$target" && cp ../Cargo.toml "$target/CACHEDIR.TAG"'
    assert rig.tool("execute_command", command=build).startswith("[Exit status 0.")
    assert not (rig.root.parent / "target").exists()
