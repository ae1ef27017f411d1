"""Completes a snippet into the files of a program, one function a language.

A binding is defined only if the code names it, and additions share a line with the code, so that
line numbers in errors are the author's own. Paths arrive in variables and are never quoted in:
CTX_INPUT is the text of `FILE_CONTENT`, and CTX_INPUT_PATH the file it came from.
"""

import re
from collections.abc import Sequence

Files = dict[str, str]
"""Text by file name. The first is the script."""

CONTENT_NAMES = ("FILE_CONTENT", "file_content")
PATH_NAMES = ("FILE_CONTENT_PATH", "file_content_path")


def named_in(code: str, names: Sequence[str]) -> list[str]:
    """Those of `names` that the code uses as whole words."""
    return [name for name in names if re.search(rf"\b{name}\b", code)]


def _bindings(code: str, has_input: bool, content: str, path: str) -> str:
    """Statements that define the input variables that the code names.

    `content` and `path` are templates, with NAME where the variable goes.
    """
    if not has_input:
        return ""
    lines = [content.replace("NAME", name) for name in named_in(code, CONTENT_NAMES)]
    lines += [path.replace("NAME", name) for name in named_in(code, PATH_NAMES)]
    return "".join(f"{line} " for line in lines)


def python(code: str, has_input: bool) -> Files:
    return {"script.py": code}


def javascript(code: str, has_input: bool) -> Files:
    if re.search(r"""(?m)^[ \t]*(?:import(?:\s+\w|\s*[{*"'.])|export\s)""", code):
        return {"script.mjs": code}
    body = "//" + code if code.startswith("#!") else code
    return {"script.cjs": f"(async require => {{{body}\n}})(globalThis.require)"}


def typescript(code: str, has_input: bool) -> Files:
    return {"script.mts": code}


def shell(code: str, has_input: bool) -> Files:
    # The dot keeps final line feeds, which a substitution would drop.
    content = 'NAME=$(cat "$CTX_INPUT"; echo .); NAME=${NAME%.};'
    return {"script.sh": _bindings(code, has_input, content, "NAME=$CTX_INPUT_PATH;") + code}


def ruby(code: str, has_input: bool) -> Files:
    content = 'NAME = File.binread(ENV["CTX_INPUT"]).force_encoding("UTF-8");'
    bindings = _bindings(code, has_input, content, 'NAME = ENV["CTX_INPUT_PATH"];')
    return {"script.rb": f"$stdout.sync = true; {bindings}{code}"}


def perl(code: str, has_input: bool) -> Files:
    content = 'our $NAME = do { open my $file, "<:raw", $ENV{CTX_INPUT}; local $/; <$file> };'
    bindings = _bindings(code, has_input, content, "our $NAME = $ENV{CTX_INPUT_PATH};")
    return {"script.pl": f"$| = 1; {bindings}{code}"}


def php(code: str, has_input: bool) -> Files:
    content = '$NAME = file_get_contents(getenv("CTX_INPUT"));'
    bindings = _bindings(code, has_input, content, '$NAME = getenv("CTX_INPUT_PATH");')
    script = code.lstrip() if code.lstrip().startswith("<?") else f"<?php {code}"
    return {"script.php": script, "bindings.php": f"<?php {bindings}"}


def r(code: str, has_input: bool) -> Files:
    content = (
        'NAME <- rawToChar(readBin(Sys.getenv("CTX_INPUT"), "raw", '
        'file.size(Sys.getenv("CTX_INPUT")))); Encoding(NAME) <- "UTF-8";'
    )
    path = 'NAME <- Sys.getenv("CTX_INPUT_PATH");'
    return {"script.R": _bindings(code, has_input, content, path) + code}


def elixir(code: str, has_input: bool) -> Files:
    content = 'NAME = File.read!(System.get_env("CTX_INPUT"));'
    # Upper-case names are aliases in Elixir, and cannot be bound.
    lower_case = code.replace("FILE_CONTENT", "")
    path = 'NAME = System.get_env("CTX_INPUT_PATH");'
    return {"script.exs": _bindings(lower_case, has_input, content, path) + code}


def go(code: str, has_input: bool) -> Files:
    if not re.search(r"(?m)^\s*package\s", code):
        imports = re.match(r'(?:\s*(?://.*\n|import\s*(?:\([^)]*\)|[\w. ]*"[^"]*");?))*', code)
        head, body = (imports[0], code[imports.end() :]) if imports else ("", code)
        if not re.search(r"\bfunc\s+main\s*\(", body):
            body = f"func main() {{ {body}\n}}"
        fmt = 'import "fmt"; ' if re.search(r"\bfmt\.", body) and '"fmt"' not in head else ""
        joint = ";" if head.endswith((")", '"')) else ""
        code = f"package main; {fmt}{head}{joint}{body}"
    content = (
        "var NAME = func() string "
        '{ data, _ := os.ReadFile(os.Getenv("CTX_INPUT")); return string(data) }();'
    )
    bindings = _bindings(code, has_input, content, 'var NAME = os.Getenv("CTX_INPUT_PATH");')
    header = 'package main; import "os"; var _ = os.Args;'
    return {"script.go": code, "bindings.go": f"{header} {bindings}"}


def rust(code: str, has_input: bool) -> Files:
    content = 'let NAME = std::fs::read_to_string(std::env::var("CTX_INPUT").unwrap()).unwrap();'
    path = 'let NAME = std::env::var("CTX_INPUT_PATH").unwrap();'
    bindings = _bindings(code, has_input, content, path)
    if main := re.search(r"\bfn\s+main\s*\([^{]*\{", code):
        return {"script.rs": code[: main.end()] + bindings + code[main.end() :]}
    return {"script.rs": f"fn main() {{ {bindings}{code}\n}}"}


def csharp(code: str, has_input: bool) -> Files:
    field = "public static readonly string NAME ="
    content = f'{field} File.ReadAllText(Environment.GetEnvironmentVariable("CTX_INPUT"));'
    path = f'{field} Environment.GetEnvironmentVariable("CTX_INPUT_PATH");'
    bindings = _bindings(code, has_input, content, path)
    return {
        "script.cs": code,
        "bindings.cs": f"global using static Bindings; static class Bindings {{ {bindings}}}",
        "script.csproj": _CSHARP_PROJECT,
        # With no sources, a restore never waits for the network.
        "nuget.config": "<configuration><packageSources><clear/></packageSources></configuration>",
    }


_CSHARP_PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>
<OutputType>Exe</OutputType>
<TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
<ImplicitUsings>enable</ImplicitUsings>
<InvariantGlobalization>true</InvariantGlobalization>
<UseAppHost>false</UseAppHost>
<UseSharedCompilation>false</UseSharedCompilation>
</PropertyGroup></Project>"""
