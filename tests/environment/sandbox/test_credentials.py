"""Settings lose their credentials, and nothing else."""

import pytest

from lca_core.environment.sandbox.credentials import clean_bundler, clean_lines, clean_properties, clean_xml

CASES = {
    "npm": (
        "registry=https://r.test/npm/\n//r.test/npm/:_authToken=plum\n_auth=plum\nignore-scripts=true\n",
        "registry=https://r.test/npm/\nignore-scripts=true\n",
    ),
    "npm password": ("//r.test:8443/:_password=plum\nalways-auth=true\n", "always-auth=true\n"),
    "npm scope": ("@auth:registry=https://r.test/\n", "@auth:registry=https://r.test/\n"),
    "comment": ("# _authToken=plum\n# our mirror\nfund=false\n", "# our mirror\nfund=false\n"),
    "pip": ("[global]\nindex-url = https://me:plum@r.test/simple\n", "[global]\nindex-url = https://r.test/simple\n"),
    "token as user": ("index-url = https://plum@r.test/simple\n", "index-url = https://r.test/simple\n"),
    "slash in password": ("index-url = https://me:pl/um@r.test/simple\n", "index-url = https://r.test/simple\n"),
    "proxy": ("proxy=http://me:p@lum@r.test:3128\n", "proxy=http://r.test:3128\n"),
    "cargo": (
        '[registries.a]\nindex = "https://r.test"\ntoken = "plum"\n',
        '[registries.a]\nindex = "https://r.test"\n',
    ),
    "long string": ('token = """\nplum\n"""\njobs = 2\n', "jobs = 2\n"),
    "inline table": (
        'r = { url = "https://r.test", token = "plum" }\n',
        'r = { url = "https://r.test", token = "" }\n',
    ),
    "yarn 1": ('"//r.test/:_authToken" "plum"\nregistry "https://r.test"\n', 'registry "https://r.test"\n'),
    "yarn 2": ("npmScopes:\n  a:\n    npmAuthToken: >\n      plum\n    b: c\n", "npmScopes:\n  a:\n    b: c\n"),
    "conda": ("channels:\n  - https://r.test/t/plum-12345678/main\n", "channels:\n  - https://r.test/main\n"),
    "query": ("find-links = https://r.test/a?token=plum&b=c\n", "find-links = https://r.test/a?token=&b=c\n"),
    "line ends": ("_auth=plum\r\nfund=false\r\n", "fund=false\r\n"),
}


@pytest.mark.parametrize("name", CASES)
def test_lines(name):
    text, cleaned = CASES[name]
    assert clean_lines(text) == cleaned


def test_gradle_keeps_the_names():
    text = "repoPassword=pl\\\num\norg.gradle.jvmargs=-Xmx2g -Dhttp.proxyPassword=plum\n"
    assert clean_properties(text) == "repoPassword=\norg.gradle.jvmargs=-Xmx2g -Dhttp.proxyPassword=\n"


def test_bundler_loses_the_login_of_a_host():
    assert clean_bundler('BUNDLE_GEMS__R__TEST: "me:plum"\nBUNDLE_JOBS: "4"\n') == 'BUNDLE_JOBS: "4"\n'


def test_maven_keeps_its_mirrors():
    mirrors = "<mirrors><mirror><url>https://r.test</url></mirror></mirrors>"
    servers = "<servers><server><password>plum</password></server></servers>"
    proxies = "<proxies><proxy><password>plum</password></proxy></proxies>"
    cleaned = clean_xml(f"<settings><!-- password: plum -->{servers}{proxies}{mirrors}</settings>")
    assert cleaned.endswith(f"<settings><proxies><proxy/></proxies>{mirrors}</settings>")


def test_what_is_not_xml_is_not_shown():
    assert clean_xml("<settings><password>plum") == ""
