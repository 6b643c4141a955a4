"""The descriptions in a request's tools, and sentences for the toy that the shipped wording quotes."""

from support import edit


def descriptions(schema, path):
    """{dotted path: description} for a tool and its parameters."""
    found = {}
    if isinstance(schema.get("description"), str):
        found[path] = schema["description"]
    for name, parameter in schema.get("properties", {}).items():
        found.update(descriptions(parameter, f"{path}.{name}"))
    for inner in filter(None, (schema.get("parameters"), schema.get("items"), *schema.get("anyOf", ()))):
        found.update({at: text for at, text in descriptions(inner, path).items() if at != path})
    return found


def prose(tools):
    return {path: text for name, tool in tools.items() for path, text in descriptions(tool, name).items()}


def use_quoted_sentences(root):
    """Give two of the toy's texts sentences of Hermes's that the shipped wording quotes whole."""
    registry = root / "tools/registry.py"
    edit(registry, "Runs one command in a shell and waits for it.", "Execute shell commands.")
    edit(registry, "The folder stays the same between calls.", "Avoid blind sleep loops.")
    edit(registry, "The note itself. Required when the action is add.", "The entry content. Alias: 'new_text'.")
