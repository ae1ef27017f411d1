"""What is particular to a client stands in its profile, and nowhere else."""

import ast
import pkgutil
from pathlib import Path

import gateway
from gateway.clients import profiles, registry

GATEWAY = Path(gateway.__file__).parent


def test_every_profile_is_registered_under_its_own_id():
    modules = {module.name.replace("_", "-") for module in pkgutil.iter_modules(profiles.__path__)}
    assert modules == set(registry.IDS)
    assert tuple(client.id for client in registry.profiles()) == registry.IDS


def test_no_other_code_compares_with_a_clients_id():
    def ids_in(comparison):
        constants = [node.value for node in ast.walk(comparison) if isinstance(node, ast.Constant)]
        # "cursor" is also a parameter of the protocol.
        return {value for value in constants if value in registry.IDS and value != "cursor"}

    found = {
        f"{path.relative_to(GATEWAY)}:{node.lineno}"
        for path in GATEWAY.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Compare) and ids_in(node)
    }
    assert found == set()


def test_an_unknown_client_has_every_default():
    for client in map(registry.profile, (None, "", "no-such-client")):
        assert (client.result_cap, client.listing.on_demand) == (None, False)
        assert not client.needs_routing_block
