"""Which values of a file are hidden, by its name and its format."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lca_core.guards.file_secrets import file_secrets
from lca_core.guards.secrets import PLACEHOLDER, Redactor, StreamRedactor
from tests.support.settings_files import KEY_FILES, SETTINGS_FILES

pytestmark = pytest.mark.usefixtures("lca_home")

PASSWORDS = ["xK9vQ2mZ7pLw", "plum-Tiger-4471", "quince", "p@ss!w0rd#x", "señor-Zq81xk"]
PHRASES = ["correct horse battery staple", "my plum password", "Open the pod bay doors"]
FILES = SETTINGS_FILES | dict.fromkeys(KEY_FILES, "@@\n")


def shown(text, name=""):
    return PLACEHOLDER.sub("@@", Redactor().redact(text, name))


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("name", FILES)
def test_the_password_is_hidden_and_nothing_else(name, password):
    assert shown(FILES[name].replace("@@", password), name) == FILES[name]


@pytest.mark.parametrize("name", FILES)
def test_with_a_byte_order_mark_and_crlf(name):
    text = "\ufeff" + FILES[name].replace("\n", "\r\n")
    assert shown(text.replace("@@", "quince"), name) == text


@pytest.mark.parametrize("stock", ["postgres", "changeme", "root", "password123", "your-password-here", "xxxxxxxx"])
def test_a_stock_password_is_shown(stock):
    texts = {name: text.replace("@@", stock) for name, text in FILES.items()}
    assert [name for name, text in texts.items() if shown(text, name) != text] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", 'password: "@@"'),
        ("a.properties", "db.password = @@"),
        ("a.xml", "<password>\n  @@\n</password>"),
        ("a.xml", "<password><![CDATA[@@]]></password>"),
        ("a.toml", 'password = """\n@@\n"""'),
        ("a.tf", "password = <<EOT\n@@\nEOT"),
        ("a.json", '{"password":\n  "@@"}'),
    ],
)
@pytest.mark.parametrize("password", [*PHRASES, "сливаТигр", "李子老虎", "4471", "3.14159265"])
def test_a_phrase_or_a_number_is_hidden_whole(name, text, password):
    assert shown(text.replace("@@", password), name) == text


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        (".env", "DB_PASSWORD=@@\nPORT=4471", "4471"),
        (".env", "URL=postgres://ann:@@@db/orders", "p@ss/w0rd"),
        ("a.properties", "password=@@\nport=1", "plum\\\n  Tiger"),
        ("a.yaml", "password: @@\nport: 1", "plum jam\n  on toast"),
        (".bundle/config", 'BUNDLE_PATH: "vendor/bundle"\nBUNDLE_GEMS__SHOP__COM: "@@"', "ann:plum-Tiger-4471"),
        ("a.yaml", "token: @@", "plumtigeronatoast"),
        (".yarnrc.yml", "npmAuthIdent: @@", "ann:plum-Tiger-4471"),
        ("auth.json", '{"github-oauth": {"github.com": "@@"}}', "3f9a1c7be2d04856a1b2c3d4e5f60718"),
    ],
)
def test_a_secret_of_an_unusual_form_is_hidden(name, text, secret):
    assert shown(text.replace("@@", secret), name).replace("@@\n  @@", "@@") == text


def test_the_password_in_a_variables_connection_string_is_hidden():
    redactor = Redactor()
    redactor.learn_environment({"ConnectionStrings__Main": "Server=db;Password=plum jam;"})
    assert PLACEHOLDER.sub("@@", redactor.redact("Server=db;Password=plum jam;")) == "Server=db;Password=@@;"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("a.yaml", f"password: {value}")
            for value in (
                *("", '""', "null", "~", "true", "${DB_PASSWORD}", "$DB_PASSWORD", "${DB_PASSWORD:?is needed}"),
                *("${{ secrets.DB }}", '"{{ vault_db }}"', "{{ .Values.db.password | quote }}", "<%= ENV['A'] %>"),
                *("$dbPassword", "<< pipeline.parameters.db >>", "((db-password))", "'#{Db.Password}#'", "docs/a.md"),
                *("!secret db", "!Ref Db", "*shared", "/run/secrets/db", "ENC(a1B2c3D4)", "DB_PASSWORD", "<password>"),
                *("\n  type: string\n  minLength: 8", "The password of the admin user", "'%env(DB)%'", "${env:DB}"),
            )
        ),
        ("deploy.sh", "mysql -u ann -p orders; mkdir -p orders; docker run -p 8080:8080 mysql; mysql -p$PASS"),
        ("deploy.sh", 'docker run mongo -p 27017:27017\ncurl -u "$NAME:$PASS" a\ndocker login -p "$CI_TOKEN" a'),
        ("deploy.sh", 'mysql -u ann -p"$PASS" a\necho "Wrong password \'twice\' here"'),
        ("a.yaml", 'test: ["CMD", "mysql", "-p", "orders"]'),
        ("config.js", "a = {password: process.env.DB, 'name': 'orders'}; b = {password: env('DB'), 'user': 'ann'}"),
        ("config/auth.php", "['passwords' => 'users', 'password' => 'required|min:8']"),
        ("package.json", '{"gen:secret": "openssl rand -hex 32", "a/password": "dev-main", "colorToken": "red-500"}'),
        (".env", "JAVA_OPTS=-Xmx512m -XX:+UseG1GC\nCRON=0 3 * * *\nGREETING=Hello there\nACCESS_TOKEN=3600"),
        ("prod.tfvars", 'azs = ["eu-west-1a", "us-central1-b"]\nami = "ami-0abcdef1234567890"'),
        ("secrets.ps1", "$password = Read-Host 'Your name'\n$vault = 'shop-vault'"),
        ("results.yaml", "pass: 1520\nlowpass: filter"),
        ("config/routes.rb", "get 'password' => 'passwords#new'\nomit('password', 'salt')"),
        (".env", "RUST_LOG=shop=debug,tower=info\nMAIL_MAILER=sendmail\n# Password: ask the team"),
        ("a.yaml", "private_key: certs/server.key"),
        ("a.yaml", "# password: ask the team for it"),
        ("a.yaml", "auth: basic\ncredentials: include\nexistingSecret: shop-db\ntopologyKey: kubernetes.io/hostname"),
        (".github/workflows/secrets.yml", "permissions:\n  id-token: write\nsecrets: inherit\nruns-on: ubuntu-latest"),
        ("compose.yaml", "POSTGRES_USER: shop\nPOSTGRES_PASSWORD: shop\nsecrets:\n  - db_login\n"),
        ("a.json", '{"password": "Password", "forgotPassword": "Forgot it?", "newPassword": "Enter a new one"}'),
        ("a.json", '{"password": "Passwort"} {"password": "Mot de passe"} {"password": "密码"}'),
        ("locales/fi/login.json", '{"password": "Salasana"}'),
        ("src/fi.json", '{"password": "Salasana"}'),
        ("messages_fi.properties", "login.password=Salasana"),
        ("a.json", '{"password": {"type": "string", "description": "Pick one"}}'),
        ("package.json", '{"registry-auth-token": "^5.0.2", "generate-password": "1.7", "reset-password": "node a"}'),
        ("package-lock.json", '{"password": "quince"}'),
        ("settings.py", "PASSWORD = os.environ['DB_PASSWORD']\nconnect(password=password)\nSECRET_KEY = key2Use"),
        ("main.tf", "password = var.db_password"),
        ("pom.xml", "<password>${env.PASSWORD}</password><passphrase/>"),
        ("nginx.conf", "proxy_pass http://shop;\nfastcgi_pass backend;"),
        ("deploy.sh", 'PASSWORD="$1"\nTOKEN=$(cat token)\nread -p "Password: " PASSWORD'),
        (".env.example", "DB_PASSWORD=quince"),
        (".env", "SERVICE=my-shop-backend-service\nMAIL_FROM=shop@example.com\nREPLY=Shop <shop@example.com>"),
        (".env", 'APP_NAME="My Little Shop"\nS3_BUCKET=shop-uploads-prod-2\nDB_USER=shop_writer'),
        ("prod.tfvars", 'region = "eu-west-1"\ninstance_type = "t3.micro"\ncount = 3\ncluster_name = "shop-prod-main"'),
        ("secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata:\n  labels:\n    tier: backend\ntype: Opaque"),
        ("ca.pem", "-----BEGIN CERTIFICATE-----\nMIIBxK9vQ2mZ7pLw\n-----END CERTIFICATE-----"),
        ("a.py", 'URL = "postgres://postgres:postgres@db/app"; B = "amqp://shop:shop@mq"; password = sha256Digest'),
    ],
)
def test_what_is_no_secret_is_shown(name, text):
    assert shown(text, name) == text


@pytest.mark.parametrize(
    "form",
    ['password = "@@"', "12:  DB_PASS: @@", "db_pw=@@", "db_pwd=@@", "mysql --password=@@ shop", "<secret>@@</a>"],
)
def test_a_value_that_looks_like_a_password_is_hidden_after_its_name_in_any_text(form):
    assert shown(form.replace("@@", "plum-Tiger-4471")) == form


@pytest.mark.parametrize(("name", "text"), [("secrets.yaml", "database: @@"), (".env", "SERVER=@@")])
@pytest.mark.parametrize("value", ["plum-Tiger-4471", "ann:quince@db", "xK9vQ2mZ7pLw"])
def test_a_harmless_name_does_not_show_what_looks_like_a_secret(name, text, value):
    assert shown(text.replace("@@", value), name) == text


def test_a_common_word_is_hidden_only_where_it_is_the_password():
    redactor = Redactor()
    redactor.learn_file("a.yaml", "password: quince\n")
    redacted = redactor.redact("a.yaml:3:password: quince\nquince jam\npassword: quinces")
    assert PLACEHOLDER.sub("@@", redacted) == "a.yaml:3:password: @@\nquince jam\npassword: quinces"


def test_each_of_many_secrets_is_found_at_any_offset():
    redactor = Redactor()
    values = [f"{number}-Plum{'x' * (number % 5)}" for number in range(300)]
    redactor.learn_file("a.ini", "".join(f"password = {value}\n" for value in [*values, "fig"]))
    text = "".join(f"{' ' * (number % 7)}{value}," for number, value in enumerate(values)) + "password=fig"
    assert PLACEHOLDER.sub("", redactor.redact(text)).strip(" ,") == "password="


@pytest.mark.parametrize("piece_length", [1, 10_000])
@pytest.mark.parametrize("name", FILES)
def test_a_diff_of_a_file_that_is_not_on_disk(name, piece_length):
    removed = "".join(f"-{line}\n" for line in FILES[name].splitlines())
    diff = f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ /dev/null\n@@ -1,9 +0,0 @@\n{removed}\nquince jam\n"
    output = diff.replace("-@@", "-quince").replace(removed, removed.replace("@@", "quince"))
    stream = StreamRedactor(Redactor())
    pieces = [stream.feed(output[start : start + piece_length]) for start in range(0, len(output), piece_length)]
    assert PLACEHOLDER.sub("@@", "".join(pieces)) == diff


NAMES = ["a.yaml", "a.json", "a.ini", "a.xml", "a.sh", "secrets.yaml", "secrets.json", "secrets", ".pgpass", ".netrc"]
PIECES = ["password", "value", "name", "apiVersion kind: Secret\n", "data:", "<password>", "</", "quince", "a1B2c3D4"]


@given(st.sampled_from(NAMES), st.lists(st.sampled_from([*PIECES, *"\n\r\"' :=#|-[]{},;\\<>$\u2028"])).map("".join))
def test_the_contracts_hold_on_any_text(name, text):
    assert all(
        secret.value.splitlines() == [secret.value] and secret.value in text for secret in file_secrets(name, text)
    )


RUNS = ["password: ", "password=", 'password="', "password:\n ", "password: [", "<password>", "<password ", "a=", " "]
RUNS += ['password="""', "password=<<A\n", "data:\n", "data: {", "\n", "a:", "name='password' ", "('password',", "a "]
RUNS += ["mysql ", "curl -u ", "password=env", "password=a\\\n ", "echo a:", "mysql", "password: a\n b", "get"]


def scan_long_run(unit, size):
    """Give every format a text of about `size` characters. `scripts/bench scaling` times this."""
    run = unit * (size // len(unit))
    return [
        file_secrets(name, head + run) for name in NAMES for head in ("key\n", "apiVersion kind: Secret\npassword: ")
    ]


@pytest.mark.parametrize("unit", RUNS, ids=ascii)
def test_a_long_run_can_be_scanned(unit):
    assert all(secret.value for secrets in scan_long_run(unit, 1_000) for secret in secrets)
