import base64
import json
import random
import string
import uuid

import pytest

from policies.redaction import MASK, holds_credential, mask_known, mask_text, mask_value


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("curl -H 'Authorization: {}' https://example.com", "Bearer abc123"),
        ("Authorization: {}\nAccept: */*", 'Digest user="a", response="b", nc=1'),
        ("Cookie: {}\r\nHost: a", "a=1; session=2"),
        ("export GITHUB_TOKEN={} && make", "abc"),
        ("AWS_SECRET_ACCESS_KEY={}", "a/b+c"),
        ('{{"password": "{}", "user": "ann"}}', 'two \\" words'),
        ('"{{\\"apiKey\\": \\"{}\\"}}"', "abc"),
        ("passphrase = '{}'", "two words"),
        ("password: {} for the admin", "password"),
        ("password: {} and then log in", "letmein"),
        ("password: {}\nuser: ann", "must"),
        ("PASSWORD={} make", "the"),
        ("passphrase: {} cat sat", "the"),
        ("password: {}", "pass(word)"),
        ("password = {}", "pass(word)"),
        ("secret: {}", "summer(2024)"),
        ("TOKEN={}", "abc(def)"),
        ("token = {}", "login(password=abc)"),
        ("token = '{}'", "next(lexer)"),
        ("login --api-key {} --verbose", "abc"),
        ("postgres://ann:{}@db/main", "p@ss"),
        ("curl -u ann:{} https://example.com", "hunter2"),
        ("https://example.com/f?X-Amz-Signature={}&part=2", "0af3"),
        ("https://example.com/f?sig={}&part=2", "0af3"),
        ("sent bearer {} twice", "a1b2c3d4e5"),
        ("token_count=5,password={}", "abc"),
        ("token_type=bearer,password = {}", "abc"),
        ("my api key: {}", "abc"),
        ("DB_PASSWORD_PROD={}", "1234"),
        ("PaSsWoRd={}", "abc"),
        ("token: {}", "}x9!"),
        ("password: {}", "!?#"),
        ("token: {}", "letmein"),
        ("Unexpected token: {}", "a1b2c3d4"),
        ("API_TOKENS={}", "123,a1b2c3d4"),
        ("TOKEN_URL={}", "https://example.com/t?secret=abc"),
        ("\x1b[32m{}\x1b[0m", "ghp_" + "a" * 36),
        ('"one\\n{}"', "sk-proj-" + "aB3_" * 9),
        ("use {} here", "ghp_" + "a" * 36),
        ("use {} here", "eyJ" + "a" * 10 + "." + "b" * 10 + ".c"),
        ("a\n{}\nb", "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----"),
        ("cut short: {}", "-----BEGIN PRIVATE KEY-----\nabc"),
    ],
)
def test_only_the_secret_is_masked(template, secret):
    masked = template.format(MASK)
    assert mask_text(template.format(secret)) == masked
    assert mask_text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "fix the password reset page",
        "max_tokens=4096, tokenizer: bpe",
        "TOKEN_URL=https://login.example.com/oauth/token COOKIE_DOMAIN=.example.com",
        "PASSWORD_MIN_LENGTH=12 token_ttl: 30s PWD=/home/ann/shop use_token=false",
        "f(max_tokens=5,token_limit=10)",
        "login --token-file creds.txt --max-tokens 100",
        '{"url":"https://example.com:8080","mail":"ann@example.com","token_type":"Bearer"}',
        "ssh sk-prod-database-primary-01.example.com",
        "docker run -u 1000:1000",
        "if token == other: Token::new()",
        "the bearer certificate",
        "Unexpected token: } or token: '=>' or unexpected token: else",
        "signatures=12 cookies: 3, passwordless: yes",
        "password_changed=2024-01-01 tokenExpiresAt: 2024-01-01T10:00:00Z token_expiry=1700000000",
        "Set `max_tokens=1,000` or max_tokens=5.",
        "function signature: parse(text) stays",
        "Rename token = next(lexer) to tok",
        "password = os.getenv('DB')",
        "The password: must be 12 characters",
        "Never log the token: it is sensitive.",
        "https://example.com:8080/a@b",
        "docker run -u 1000:1000 task-runner-with-a-long-name",
    ],
)
def test_ordinary_text_is_kept(text):
    assert mask_text(text) == text


def test_known_values_are_masked_longest_first():
    assert mask_text("abcd-efgh and on", ["abcd", "abcd-efgh", "on", ""]) == f"{MASK} and on"


@pytest.mark.parametrize(
    "setting",
    [
        "MAX_TOKENS=10000000",
        "maxOutputTokens=1_000_000",
        "COST_PER_TOKEN=0.000015",
        "TOKEN_BUCKET_REFILL=10000000",
        "PASSWORD_MIN_LENGTH=12",
        "TOKEN_URL=https://login.example.com/0a1b2c3d-1111-2222-3333-444455556666/token",
        "AUTH_HOST=a1b2c3d4e5f6a7b8c9d0e1.example.com",
        "AUTH_UPSTREAM=10.20.30.40:8443",
        "AUTH_PROVIDER=keycloak",
        "AUTH_USER=administrator",
        "COOKIE_SITE=shop.example.com",
        "KEY_FILE=certs/server.pem",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/shop/account.json",
        "SECRET_REGION=eu-west-1",
        "GIT_AUTHOR_NAME=Ann Example",
        "KEYBOARD_LAYOUT=us-international",
        "SORT_KEY=created_at",
        "AUTH=disabled",
        "TOKEN_URL_PROD=http://auth:8080/oauth2/v1/token",
        "TOKEN_LIMIT_PER_USER=50000000",
        "SSH_AUTH_SOCK=/tmp/ssh-Xk3Jx9Qw/agent.4242",
        "OLDPWD=/data/shop",
        "JWT_SECRET_ALGORITHM=HS256",
    ],
)
def test_a_fact_about_a_credential_is_not_one(setting):
    assert not holds_credential(*setting.split("=", 1))


@pytest.mark.parametrize(
    "setting",
    [
        "PGPASSWORD=12345678",
        "MAX_PASSWORD=hunter22",
        "DB_PASSWORD_USER=correct.horse",
        "PASSWORD_EMAIL=hunter22",
        "API_TOKEN_2=48151623",
        "API_TOKENS=abc123,def456",
        "TOKEN_FOR_SERVER=made-up-value",
        "GITHUB_TOKEN_STAGING=made-up-value",
        "VAULT_SECRET_ID=0a1b2c3d-1111-2222-3333-444455556666",
        "AWS_SECRET_ACCESS_KEY=/k3Jx/9Qw+made/up",
        "ENCRYPTION_KEY=supersecret",
        "COSMOS_PRIMARY_KEY=a1B2c3D4e5F6a7B8c9D0e1==",
        "GITHUB_PAT=made-up-value",
        "X-Auth=made-up-value",
        "AUTH_HEADER=Basic bWFkZTp1cA==",
        "JWT_SECRET_PROD=my.super.secret",
        "DB_PASSWORD_SOURCE=letmein",
        "MYSQL_PWD=/open/sesame",
        "PASSWORD_FILE=hunter22",
        "PASSWORDS=48151623",
        "SECRET_URL=https://example.com/open-sesame",
        "SENTRY_DSN=https://abc@example.com/1",
        "AUTH_URL=https://ann:hunter22@example.com",
        "SECRET_URL=https://example.com/hooks/a1B2c3D4e5F6a7B8c9D0e1",
    ],
)
def test_a_credential_is_known_however_it_is_named(setting):
    assert holds_credential(*setting.split("=", 1))


def random_keys(rng):
    """One key of each usual shape."""

    def run(length, alphabet=string.ascii_letters + string.digits):
        return "".join(rng.choices(alphabet, k=length))

    encoded = base64.b64encode(rng.randbytes(30)).decode()
    identifier = str(uuid.UUID(bytes=rng.randbytes(16)))
    return [
        encoded,
        f"/{encoded[1:]}",
        f"/{run(2, string.ascii_lowercase)}/{run(36)}",
        base64.urlsafe_b64encode(rng.randbytes(24)).decode(),
        identifier,
        identifier.upper(),
        rng.randbytes(16).hex(),
        run(20),
        run(24, string.ascii_letters),
        run(24, string.ascii_lowercase),
        run(12, string.digits),
        f"{run(4)}~{run(8)}.{run(8)}-{run(6)}_{run(8)}",
        f"{run(24)}.{run(6)}.{run(27)}",
        f"https://hooks.example.com/services/T000/B000/{run(24, string.ascii_letters)}",
        f"https://example.com/ping/{identifier}",
        f"https://example.com/run?code={run(12)}",
        f"https://{run(20)}@example.com/1",
    ]


@pytest.mark.parametrize("stem", ["AWS_SECRET_ACCESS_KEY", "CLIENT_SECRET", "API_TOKEN", "DB_PWD"])
def test_a_random_key_is_masked_however_its_name_ends(stem):
    rng = random.Random(stem)
    endings = ["", "S", "_PROD", "_MS", "_AT", "_USAGE", "_URL", "_HOST", "_FILE", "_PATH", "_NAME"]
    for name in [stem + ending for ending in endings] * 20:
        for key in random_keys(rng):
            assert holds_credential(name, key), (name, key)
            assert mask_text(f"with {name}={key} set") == f"with {name}={MASK} set"
            assert mask_value({name: key}) == {name: MASK}


@pytest.mark.parametrize("secret", ["10000000", "Internal", "hunter22", "p@ss w0rd!", "a1B2" * 5])
@pytest.mark.parametrize(
    "template",
    [
        "{}",
        "It is {}.",
        "db://ann:{}@db/main",
        "/login?next=a%3D{}%26b",
        "X-Thing: {}\r\n",
        '"one\\n{}\\ttwo \\u0022{}"',
        "\x1b[1;31m{}\x1b[0m \x1b[m\x1b[K{} \\u001b[32m{}",
        "mysql -p{} shop",
        "密码是{}。",
    ],
)
def test_a_known_value_is_masked_wherever_it_stands(template, secret):
    assert mask_known(template.replace("{}", secret), [secret]) == template.replace("{}", MASK)


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("10000000", "210000000 100000001 0.10000000 10000000.5 id_10000000"),
        ("internal", "internally db.internal.example.com is_internal internal-api"),
        ("example.com", "api.example.com example.community"),
        ("postgres1", "postgres15"),
    ],
)
def test_part_of_a_longer_word_is_not_the_secret(secret, text):
    assert mask_text(text, [secret]) == text


def test_a_value_that_cannot_occur_by_chance_is_masked_inside_a_word_and_when_escaped():
    assert mask_known("xs3cr3tv4luex", ["s3cr3tv4lue"]) == f"x{MASK}x"
    assert mask_known(json.dumps('pä"ss\\word'), ['pä"ss\\word']) == f'"{MASK}"'


def test_facts_about_credentials_are_kept_in_arguments():
    arguments = {"token_url": "https://example.com/t", "args": ["--max-tokens", "100"]}
    assert mask_value(arguments) == arguments


def test_values_are_masked_by_key_and_by_content():
    arguments = {
        "auth": {"accessToken": ["a", "b"], "use_cookies": True},
        "headers": [{"name": "X-Api-Key", "value": "abc"}, {"name": "Accept", "value": "*/*"}],
        "args": ["--password", "abc", "open sesame"],
        "max_tokens": 5,
    }
    assert mask_value(arguments, ["sesame"]) == {
        "auth": {"accessToken": MASK, "use_cookies": True},
        "headers": [{"name": "X-Api-Key", "value": MASK}, {"name": "Accept", "value": "*/*"}],
        "args": ["--password", MASK, f"open {MASK}"],
        "max_tokens": 5,
    }
    assert arguments["args"][1] == "abc"


def test_what_lies_too_deep_to_inspect_is_masked():
    value = "deep"
    for _ in range(5000):
        value = [value]
    assert "deep" not in str(mask_value(value))
