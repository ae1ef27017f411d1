import pytest

from policies.redaction import MASK, mask_text, mask_value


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
        "if token == other: Token::new()",
        "the bearer certificate",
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
