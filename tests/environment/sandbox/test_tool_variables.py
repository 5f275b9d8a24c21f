"""Tools in the sandbox wait for no editor, and find LCA's proxy and the user's certificates."""

import pytest

from lca_core.environment.sandbox.network.proxy_variables import with_proxy
from tests.environment.sandbox.test_home import PRIVATE, user
from tests.support.projects import commit, repository

__all__ = ["user"]
WAITS = "sleep 60 #"
GIT_SETTINGS = ("core.editor", "sequence.editor", "core.pager", "pager.log", "core.askPass", "diff.external")
GIT_VARIABLES = ("GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_ASKPASS", "GIT_EXTERNAL_DIFF", "VISUAL")
ASK_FOR_LOGIN = r"printf 'protocol=https\nhost=r.test\n\n' | git credential fill"


@pytest.fixture
def branches(rig):
    repository(rig, {"a.txt": "one\n"})
    for branch in ("other", "main"):
        rig.git("checkout", "-q", "-B", branch, "main")
        rig.write("a.txt", f"{branch}\n")
        commit(rig)


@pytest.mark.parametrize("source", ["settings", "variables"])
def test_no_editor_pager_or_prompt_blocks_git(rig, branches, source):
    for name in GIT_SETTINGS if source == "settings" else ():
        rig.git("config", "--global", name, WAITS)
    rig.env |= dict.fromkeys(GIT_VARIABLES if source == "variables" else (), WAITS)
    for kind in ("diff", "merge"):
        rig.git("config", f"{kind}.tool", "mine")
        rig.git("config", f"{kind}tool.mine.cmd", WAITS)
    command = (
        "git rebase -i --root; git commit --amend; git -p log -1; git diff other | grep ^-o; git difftool other; "
        f"{ASK_FOR_LOGIN}; git merge other; git mergetool; git merge --abort"
    )
    result = rig.tool("execute_command", command=command, timeout=20)
    assert "Exit status 0" in result
    assert result.count("\n-other\n") == 2
    assert "No merge tool" in result


@pytest.mark.parametrize("start", ["GIT_SEQUENCE_EDITOR={} git", "GIT_EDITOR={} git", "git -c sequence.editor={}"])
def test_a_commands_own_editor_still_edits_a_rebase(rig, branches, start):
    git = start.format("'sed -i \"2s/^pick /fixup /\"'")
    rig.tool("execute_command", command=f"{git} rebase -i --root")
    assert rig.git("rev-list", "--count", "HEAD") == "1\n"


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        (".npmrc", "${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}", "proxy=http://theirs.test\nkept=true\n"),
        (".pip/pip.conf", "${PIP_CONFIG_FILE:-$HOME/.pip/pip.conf}", "[global]\nproxy = theirs.test\nkept = 1\n"),
        (".condarc", "${CONDARC:-$HOME/.condarc}", "proxy_servers:\n  https: http://theirs.test\nkept: 1\n"),
        (
            ".gradle/gradle.properties",
            "$GRADLE_USER_HOME/gradle.properties",
            "systemProp.http.proxyHost=theirs\nkept=1",
        ),
        (
            ".m2/settings.xml",
            "$(echo $MAVEN_OPTS | grep -oP '(?<=user.home=)\\S+' || echo $HOME)/.m2/settings.xml",
            "<settings><proxies><proxy><host>theirs</host></proxy></proxies><kept/></settings>",
        ),
    ],
)
async def test_a_proxy_that_the_sandbox_cannot_reach_is_taken_out_of_the_settings(user, name, path, text):
    user.write(name, text)
    output = await user.run(f'cat "{path}"')
    assert "kept" in output
    assert "theirs" not in output


def test_git_uses_lcas_proxy_whatever_its_settings_say(rig):
    rig.git("init")
    rig.git("config", "http.proxy", "http://theirs.test")
    rig.git("config", "--global", "http.https://r.test.proxy", "http://theirs.test")
    command = 'test "$(git config --get-urlmatch http.proxy https://r.test)" = "$https_proxy"'
    assert rig.tool("execute_command", command=command) == "[Exit status 0.]"


def test_the_users_own_proxy_options_give_way():
    theirs = {"MAVEN_OPTS": "-Xmx1g -Dhttp.nonProxyHosts=*.test -Dhttps.proxyHost=a.test", "PIP_PROXY": "a.test"}
    env = with_proxy(theirs, 8123, has_open_ports=False)
    assert ".test" not in "".join(env.values())
    assert {"-Xmx1g", "-Dhttps.proxyHost=127.0.0.1", "-Dhttps.proxyPort=8123"} < set(env["MAVEN_OPTS"].split())


async def test_certificates_that_a_variable_or_a_setting_names_are_readable(user):
    names = ("GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "npm_config_cafile", "CONDA_SSL_VERIFY", "YARN_HTTPS_CA_FILE_PATH")
    user.variables |= {name: str(user.write(f"ca/{name}")) for name in names}
    user.variables["MAVEN_OPTS"] = f"-Djavax.net.ssl.trustStore={user.write('ca/maven')}"
    user.write(".yarnrc", f'cafile "{user.write("ca/yarn")}"\n')
    user.write(".gradle/gradle.properties", f"systemProp.javax.net.ssl.trustStore={user.write('ca/gradle')}\n")
    user.write(".gitconfig", f'[http "https://r.test"]\nsslCAInfo = {user.write("ca/git")}\n')
    user.write("ca/other")
    files = " ".join((*names, "maven", "yarn", "gradle", "git", "other"))
    assert (await user.run(f"cd ~/ca; cat {files}")).count(PRIVATE) == len(names) + 4


async def test_npm_looks_for_no_update_which_would_need_a_host(user):
    assert await user.run("echo $npm_config_update_notifier") == "false\n"
