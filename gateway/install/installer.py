"""Adds the gateway to a client at one scope: its entry, its hooks and its routing text."""

from gateway.clients.model import Client, Scope, choose
from gateway.editing.changes import Changes, shown
from gateway.install import entry, hook_files, records, routing_block
from gateway.install.launcher import is_on_path, launcher
from policies.base.errors import UserError


def install(changes: Changes, client: Client, scope: Scope) -> None:
    with records.recording(changes, client, scope):
        add_gateway(changes, client, scope)


def add_gateway(changes: Changes, client: Client, scope: Scope) -> None:
    files, project = client.files(scope), changes.places.project
    if not any(files):
        raise UserError(f"{client.title} has no settings in a project. Use --scope user.")
    if files.servers:
        file = entry.holder(changes, client, scope) or changes.file(choose(files.servers, project))
        entry.write(changes, client, scope, file)
        changes.report.append(f"  the gateway's entry in {shown(file.path, project)}")
    elif not entry.holder(changes, client, "user"):
        changes.next_steps.append(
            f"{client.title} lists its servers for the user only: run "
            f"`ctx-gateway install {client.id}` too."
        )
    # Clients run the hooks of every scope, so a second set would fire twice.
    wired_above = scope == "project" and hook_files.are_wired(changes, client, "user")
    if (hooks := hook_files.location(changes, client, scope)) and (
        not wired_above or hook_files.are_wired(changes, client, scope)
    ):
        hook_files.write(changes, client, scope)
        changes.report.append(f"  hooks in {shown(hooks, project)}")
    if files.instructions and client.needs_routing_block:
        file = changes.file(choose(files.instructions, project))
        file.text = routing_block.added_to(file.text)
        changes.report.append(f"  routing text in {shown(file.path, project)}")
    if launcher(changes, client, scope).portable:
        changes.next_steps.append(
            "The project's files start `ctx-gateway` by name, so it must be on the client's PATH."
            + " It is not on yours: add it, such as with `pipx ensurepath`." * (not is_on_path())
        )
    if client.next_step:
        changes.next_steps.append(client.next_step)
