"""What looks like network use."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from lca_core.environment.sandbox.policy import git
from lca_core.environment.sandbox.policy.options import has_option, leading_options, names, operands
from lca_core.environment.sandbox.policy.syntax import Call, shorten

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


def downloader(call: Call) -> str:
    """The program's name, if what it prints may come straight from the network."""
    if call.name in DOWNLOADERS:
        return call.name
    subject = " ".join(call.args) if call.name == "new-object" else call.name
    client = DOTNET_CLIENT.search(subject)
    return client[0].lstrip(".") if client else ""


def network_use(call: Call, args: Sequence[str]) -> str:
    """`args` leaves out the words of a command that the call wraps, since that is judged on its own."""
    if call.name in PROGRAMS:
        return call.name
    if call.name == "git":
        remote = git.remote_use(call)
        return remote or ("" if git.split(call)[0] in git.URL_IS_TEXT else _url(call, args))
    if call.name == "rsync" and any(map(REMOTE_PATH.match, call.args)):
        return "rsync"
    if call.family == "perl" and any(map(PERL_IN_PLACE.match, call.args)):
        return ""
    return downloader(call) or _package_use(call, args) or ("" if call.name in TEXT_TOOLS else _url(call, args))


def _url(call: Call, args: Sequence[str]) -> str:
    if URL.match(call.words[0].text):
        return shorten(call.words[0].text)
    url = next(filter(None, map(URL.search, args)), None)
    return shorten(f"{call.name} {url[0]}") if url else ""


def _package_use(call: Call, args: Sequence[str]) -> str:
    # Were this wrong, the command would still have no network, whereas an approval would give it all of it.
    if call.family in STAYS_OFFLINE and "--offline" in takewhile(lambda arg: arg != "--", args):
        return ""
    if call.name in FETCH_OPTIONS and has_option(args, *FETCH_OPTIONS[call.name]):
        return call.name
    if call.name in ("npx", "bunx"):
        package = call.args[leading_options(call.args, ())[1] :][:1]
        if package and ("@" in package[0][1:] or package[0].startswith("create-")):
            return shorten(f"{call.name} {package[0]}")
    if call.name == "go" and call.args[:1] == ("run",) and "@" in "".join(operands(call.args[1:])[:1]):
        return "go run"
    if call.name == "npm" and call.args[:1] in (("exec",), ("x",)) and has_option(args, "y", "--yes"):
        return "npm exec"
    if call.name == "npm" and call.args[:1] == ("init",) and operands(call.args[1:], ("-w", "--scope")):
        return "npm init"
    if call.name in BARE_INSTALLERS and not operands(call.args, ("--cwd", "--network-timeout", "--jobs")):
        return "" if has_option(call.args, "vh", "--version", "--help") else call.name
    if call.family in PACKAGE_COMMANDS:
        known = PACKAGE_COMMANDS[call.family].split()
        for phrase in _subcommands(call.args[2:] if call.args[:1] == ("workspace",) else call.args):
            if phrase in known and call.args != (*phrase.split("/"), "--help"):
                return shorten(f"{call.name} {phrase.replace('/', ' ')}")
    return ""


def _subcommands(args: Sequence[str]) -> Iterator[str]:
    """Each word or pair that may be the subcommand. One that follows an option may instead be its value."""
    found = [(at, arg) for at, arg in enumerate(args) if not arg.startswith(("-", "+"))]
    for (at, arg), (_, following) in zip(found, [*found[1:], (0, "")], strict=False):
        yield arg
        yield f"{arg}/{following}"
        if arg in LOCAL_SUBCOMMANDS or not (at and args[at - 1].startswith("-") and "=" not in args[at - 1]):
            return
