"""Access tokens of a real provider, panva's oidc-provider."""

import json
from pathlib import Path

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.installs import npm_install
from tests.support.protocol import web_server
from tests.support.scratch import upstream
from tests.support.team import Visitor, team_gateway

pytestmark = pytest.mark.third_party

AUDIENCE = "https://mcp.example.com/mcp"


@pytest.fixture(scope="module")
def issuer(module_scratch):
    reader = npm_install("oidc-provider@8.8.1").parent / "oidc-provider/lib/index.js"
    command = ["node", Path(__file__).with_name("provider.mjs"), reader]
    with web_server(command, module_scratch) as (_, origin):
        yield origin


@pytest.fixture(scope="module")
def gateway(module_scratch, issuer):
    oidc = f'[http.oidc]\nissuer = "{issuer}"\naudience = "{AUDIENCE}"\n'
    with team_gateway(module_scratch, upstream() + oidc + "[roles.dev]\n") as (_, origin):
        yield origin


@pytest.fixture
def token_for(issuer):
    def token_for(client, resource=AUDIENCE):
        form = {"grant_type": "client_credentials", "resource": resource}
        reply = httpx.post(f"{issuer}/token", data=form, auth=(client, "secret"), trust_env=False)
        return reply.json()["access_token"]

    return token_for


def test_a_token_admits_its_user_with_the_roles_of_their_groups(gateway, token_for):
    dev = Visitor(gateway, token := token_for("dev")).greet()
    assert token not in dev.text("up__environment")
    assert dev.text("up__echo", text="in") == "in"
    assert "up__echo" not in Visitor(gateway, token_for("visitor")).greet().tools()


def test_any_other_token_is_refused(gateway, token_for):
    good = token_for("dev")
    claims = jwt.decode(good, options={"verify_signature": False})
    header = {"kid": jwt.get_unverified_header(good)["kid"]}
    stranger = rsa.generate_private_key(65537, 2048)
    for bad in (
        token_for("dev", "https://another.example.com"),
        token_for("late"),
        jwt.encode(claims, stranger, "RS256", header),
        jwt.encode(claims, "x" * 32, "HS256", header),
        jwt.encode(claims, None, "none", header),
    ):
        assert Visitor(gateway, bad, stateless=True).post("tools/list").status_code == 401


def test_a_refusal_leads_a_client_to_the_provider(gateway, issuer):
    challenge = Visitor(gateway, "none").post("tools/list").headers["www-authenticate"]
    address = json.loads(challenge.partition("resource_metadata=")[2])
    path = address.removeprefix("https://mcp.example.com")
    metadata = httpx.get(gateway + path, trust_env=False).json()
    assert metadata == {"resource": AUDIENCE, "authorization_servers": [issuer]}


def test_a_providers_user_can_be_revoked(gateway, token_for, module_scratch):
    leaver = Visitor(gateway, token_for("leaver")).greet()
    module_scratch.run("users", "revoke", "leaver", "--policy", module_scratch.policy)
    assert leaver.post("tools/list").status_code == 401
