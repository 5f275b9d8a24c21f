"""What looks like network use."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from lca_core.environment.sandbox.policy import git
from lca_core.environment.sandbox.policy.options import before_double_dash, has_option, leading_options, names, operands
from lca_core.environment.sandbox.policy.syntax import ProgramCall, shorten

DOWNLOADERS = names(
    "curl wget wget2 aria2c axel fetch http https httpie xh curlie lynx w3m links elinks lwp-request lwp-download "
    "yt-dlp youtube-dl invoke-webrequest iwr invoke-restmethod irm start-bitstransfer bitsadmin "
    "nc ncat netcat socat telnet websocat"
)
REMOTE_SHELLS = names(
    "ssh scp sftp slogin ssh-copy-id ssh-keyscan sshfs sshpass autossh mosh rsh rlogin rcp plink pscp psftp ftp lftp "
    "tftp smbclient enter-pssession new-pssession"
)
PROBES = names(
    "ping ping6 traceroute tracert mtr dig host nslookup whois nmap grpcurl sendmail test-connection "
    "test-netconnection tnc resolve-dnsname send-mailmessage"
)
SERVICES = names(
    "gh glab hub aws az azcopy gcloud gsutil bq doctl flyctl heroku vercel netlify wrangler firebase kubectl oc eksctl "
    "rclone s3cmd ngrok cloudflared huggingface-cli hf skopeo"
)
INSTALLERS = names(
    "uvx pnpx easy_install pip-compile pip-sync cpan cpanm ansible-galaxy install-module install-package "
    "install-script update-module save-module publish-module"
)
PROGRAMS = DOWNLOADERS | REMOTE_SHELLS | PROBES | SERVICES | INSTALLERS

NODE = "install i add update up upgrade publish unpublish audit outdated view info search login create dlx"
SYSTEM = "install reinstall update upgrade"
APT = f"{SYSTEM} dist-upgrade full-upgrade download source build-dep"
CONDA = "install create update upgrade search env/create env/update"
CONTAINERS = "pull push login search image/pull image/push compose/pull compose/push"
PYTHON_PROJECT = "install add update lock sync publish search self/update self/add"
TERRAFORM = "init get plan apply destroy"
PACKAGE_COMMANDS = {
    "apk": "add update upgrade fetch",
    "apt": APT,
    "apt-get": APT,
    "aptitude": APT,
    "brew": f"{SYSTEM} tap fetch bundle search",
    "bun": f"{NODE} x",
    "bundle": "install update add outdated",
    "cabal": "install update upload",
    "cargo": "install binstall add update fetch vendor publish search login yank",
    "choco": f"{SYSTEM} push",
    "composer": "install i update u upgrade require create-project global/require",
    "conan": "install download upload",
    "conda": CONDA,
    "corepack": "install prepare use up",
    "dart": "pub/get pub/add pub/upgrade pub/publish",
    "deno": "install add cache publish upgrade",
    "dnf": SYSTEM,
    "docker": CONTAINERS,
    "docker-compose": "pull push",
    "dotnet": "restore add/package package/add tool/install tool/update tool/restore nuget/push workload/install",
    "flatpak": SYSTEM,
    "flutter": "pub/get pub/add pub/upgrade pub/publish upgrade",
    "gem": "install update fetch push",
    "go": "get install mod/download mod/tidy mod/vendor",
    "gradle": "publish",
    "gradlew": "publish",
    "hatch": "publish",
    "helm": "install upgrade pull push repo/add repo/update dependency/update",
    "hg": "push pull clone incoming outgoing",
    "luarocks": "install download search upload",
    "mamba": CONDA,
    "micromamba": CONDA,
    "mise": "install upgrade use",
    "mix": "deps.get deps.update hex.publish",
    "mvn": "deploy dependency:get dependency:resolve dependency:go-offline",
    "npm": f"{NODE} in isntall ci clean-install install-test it install-ci-test cit adduser",
    "nuget": "install restore update push",
    "nvm": "install",
    "ollama": "pull push",
    "opam": SYSTEM,
    "openssl": "s_client",
    "pdm": PYTHON_PROJECT,
    "pip": "install download wheel index search",
    "pipenv": PYTHON_PROJECT,
    "pipx": "install reinstall run inject upgrade upgrade-all",
    "pixi": "install add update upgrade global/install",
    "playwright": "install",
    "pnpm": f"{NODE} fetch",
    "pod": "install update",
    "podman": CONTAINERS,
    "poetry": PYTHON_PROJECT,
    "pre-commit": "autoupdate install-hooks",
    "pyenv": "install",
    "rustup": "install update toolchain/install component/add target/add",
    "scoop": SYSTEM,
    "snap": "install refresh",
    "svn": "checkout co update up commit ci",
    "swift": "package/resolve package/update",
    "terraform": TERRAFORM,
    "tofu": TERRAFORM,
    "twine": "upload",
    "uv": "add sync lock publish pip/install pip/sync pip/compile tool/install tool/run tool/upgrade python/install "
    "self/update",
    "vcpkg": "install upgrade",
    "winget": SYSTEM,
    "yarn": f"{NODE} global/add npm/publish",
    "yum": SYSTEM,
    "zypper": f"{SYSTEM} in up refresh",
}
"""Subcommands. A slash joins the words of one."""
LOCAL_SUBCOMMANDS = names("run run-script exec test build help show list uninstall remove")
"""What follows one of these is its argument, so it is never taken for an option's value."""
BARE_INSTALLERS = names("yarn bundle")
STAYS_OFFLINE = names("bun cargo conda mamba micromamba mvn npm pnpm uv yarn")
"""These take `--offline`."""
FETCH_OPTIONS = {"npx": ("yp", "--yes", "--package"), "pacman": ("S", "--sync"), "yay": ("S", "--sync")}
TEXT_TOOLS = names(
    "echo printf grep egrep fgrep rg ag ack sed awk gawk tr cut sort uniq head tail cat tee wc diff jq yq find fd ls "
    "basename dirname expr test [ : true false export declare local readonly set read alias findstr rem "
    "write-host write-output select-string set-content add-content"
)
URL = re.compile(r"(?<![a-z0-9+.-])(?!file:)[a-z0-9+.-]++://[\w\[$%{][^\s'\"]*", re.IGNORECASE)
REMOTE_PATH = re.compile(r"(?![A-Za-z]:[\\/])[^-/:][^/:]*+:")
PERL_IN_PLACE = re.compile(r"-[0-9lpn]*+i")
SOCKET_PATH = re.compile(r"/dev/(?:tcp|udp)/")
DOTNET_CLIENT = re.compile(
    r"net\.(?:webclient|webrequest|httpwebrequest|http\.httpclient|sockets)|\.download(?:string|file|data)$", re.I
)


def downloader(call: ProgramCall) -> str:
    """Return the program's name if what it prints may come straight from the network, or else ""."""
    if call.name in DOWNLOADERS:
        return call.name
    subject = " ".join(call.args) if call.name == "new-object" else call.name
    client = DOTNET_CLIENT.search(subject)
    return client[0].lstrip(".") if client else ""


def only_handles_text(call: ProgramCall) -> bool:
    return call.name in TEXT_TOOLS or call.name in ("cd", "git")


def network_use(call: ProgramCall, args: Sequence[str]) -> str:
    """Return the part of the call that looks like network use, or "".

    `args` leaves out the words of a command that the call wraps, since that is checked on its own.
    """
    if call.name in PROGRAMS:
        return call.name
    if call.name == "git":
        return _git_use(call, args)
    if call.name == "rsync" and any(map(REMOTE_PATH.match, call.args)):
        return "rsync"
    if call.family == "perl" and any(map(PERL_IN_PLACE.match, call.args)):
        return ""
    found = downloader(call) or _package_use(call, args)
    if found or call.name in TEXT_TOOLS:
        return found
    return _url_use(call, args)


def _git_use(call: ProgramCall, args: Sequence[str]) -> str:
    found = git.remote_use(call)
    subcommand, _, _ = git.split(call)
    if found or subcommand in git.URL_IS_TEXT:
        return found
    return _url_use(call, args)


def _url_use(call: ProgramCall, args: Sequence[str]) -> str:
    if URL.match(call.words[0].text):
        return shorten(call.words[0].text)
    for arg in args:
        url = URL.search(arg)
        if url:
            return shorten(f"{call.name} {url[0]}")
    return ""


def _package_use(call: ProgramCall, args: Sequence[str]) -> str:
    if call.family in STAYS_OFFLINE and "--offline" in before_double_dash(args):
        return ""
    if call.name in FETCH_OPTIONS and has_option(args, *FETCH_OPTIONS[call.name]):
        return call.name
    found = _runs_remote_package(call, args)
    if found:
        return found
    if call.name in BARE_INSTALLERS and not operands(call.args, ("--cwd", "--network-timeout", "--jobs")):
        return "" if has_option(call.args, "vh", "--version", "--help") else call.name
    if call.family in PACKAGE_COMMANDS:
        known = PACKAGE_COMMANDS[call.family].split()
        own_args = call.args[2:] if call.args[:1] == ("workspace",) else call.args
        for phrase in _possible_subcommands(own_args):
            asks_for_help = call.args == (*phrase.split("/"), "--help")
            if phrase in known and not asks_for_help:
                return shorten(f"{call.name} {phrase.replace('/', ' ')}")
    return ""


def _runs_remote_package(call: ProgramCall, args: Sequence[str]) -> str:
    """Return the words of a call that downloads a package in order to run it, or ""."""
    subcommand = call.args[0] if call.args else ""
    if call.name in ("npx", "bunx"):
        _, index = leading_options(call.args, ())
        package = call.args[index] if index < len(call.args) else ""
        has_version = "@" in package[1:]
        if has_version or package.startswith("create-"):
            return shorten(f"{call.name} {package}")
    if call.name == "go" and subcommand == "run":
        packages = operands(call.args[1:])
        if packages and "@" in packages[0]:
            return "go run"
    if call.name == "npm" and subcommand in ("exec", "x") and has_option(args, "y", "--yes"):
        return "npm exec"
    if call.name == "npm" and subcommand == "init" and operands(call.args[1:], ("-w", "--scope")):
        return "npm init"
    return ""


def _possible_subcommands(args: Sequence[str]) -> Iterator[str]:
    """Yield each word or pair that may be the subcommand. One that follows an option may instead be its value."""
    indexes = [index for index, arg in enumerate(args) if not arg.startswith(("-", "+"))]
    for index, next_index in zip_longest(indexes, indexes[1:]):
        arg = args[index]
        following = "" if next_index is None else args[next_index]
        yield arg
        yield f"{arg}/{following}"
        previous = args[index - 1] if index > 0 else ""
        may_be_option_value = previous.startswith("-") and "=" not in previous
        if arg in LOCAL_SUBCOMMANDS or not may_be_option_value:
            return
