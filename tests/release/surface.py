"""The public surface as text, and the files that are written from the code.

`make snapshots` runs this module to write them again.
"""

import json
from ast import literal_eval
from pathlib import Path

import click

from gateway.cli.app import app
from gateway.clients.registry import IDS
from gateway.tools.toolbox import OWN_TOOLS
from policies.file.validation import policy_schema

ROOT = Path(__file__).parents[2]
SNAPSHOT = ROOT / "tests/release/surface.txt"
KEYS_MARK = "<!-- Written from policies/file/model.py by `make snapshots`. -->\n"


def commands():
    context = click.Context(app)
    return {name: app.get_command(context, name) for name in app.list_commands(context)}


def policy_keys(schema=None, path=""):
    """Each key's dotted path and schema."""
    for name, entry in (schema or policy_schema())["properties"].items():
        if "properties" in (values := entry.get("additionalProperties") or {}):
            yield from policy_keys(values, f"{path}{name}.{'GLOB' if name == 'tools' else 'NAME'}.")
        elif "properties" in entry:
            yield from policy_keys(entry, f"{path}{name}.")
        else:
            yield f"{path}{name}", entry


def surface():
    """One line a promise, so that a break shows as a removed line."""
    lines = [f"client {name}" for name in IDS]
    inner = {
        f"{name} {sub}": command
        for name, group in commands().items()
        for sub, command in getattr(group, "commands", {}).items()
    }
    for name, command in (commands() | inner).items():
        lines.append(f"command {name}")
        for parameter in command.params:
            lines += [f"command {name} {spelling}" for spelling in parameter.opts]
            choices = getattr(parameter.type, "choices", ())
            lines += [f"command {name} {parameter.opts[0]} {choice}" for choice in choices]
    lines += [f"policy {path} {_shape(entry)}" for path, entry in policy_keys()]
    for tool in OWN_TOOLS:
        lines.append(f"tool {tool.name} requires {list(tool.required)}")
        lines += _still_enough(tool)
        for name, entry in (tool.parameters | tool.rare).items():
            lines += [f"tool {tool.name} {name} {_shape(form)}" for form in _forms(entry)]
    return "".join(f"{line}\n" for line in sorted(lines))


def generated():
    """What each written file should hold."""
    page = ROOT / "docs/policy.md"
    rows = ["", "| Key | Default | Meaning |", "|---|---|---|"]
    for path, entry in policy_keys():
        default = f"`{json.dumps(entry['default'])}`" if "default" in entry else ""
        choices = f" One of {', '.join(entry['enum'])}." if "enum" in entry else ""
        rows.append(f"| `{path}` | {default} | {entry['description']}{choices} |")
    prose = page.read_text(encoding="utf-8").partition(KEYS_MARK)[0]
    return {
        SNAPSHOT: surface(),
        ROOT / "examples/policy.schema.json": json.dumps(policy_schema(), indent=2) + "\n",
        page: prose + KEYS_MARK + "\n".join(rows) + "\n",
    }


def _still_enough(tool):
    """A tool may come to require less: a call with the released arguments stays valid."""
    lead = f"tool {tool.name} requires "
    for line in SNAPSHOT.read_text(encoding="utf-8").splitlines():
        if line.startswith(lead) and set(literal_eval(line.removeprefix(lead))) > {*tool.required}:
            yield line


def _forms(schema):
    return schema.get("anyOf", [schema])


def _shape(schema):
    return json.dumps({key: value for key, value in schema.items() if key != "description"})


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
