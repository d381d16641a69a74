"""Which of a tree's Python files import which, read from their text."""

import ast


def imported_names(path):
    """Every dotted name that may be a module, those that a function imports included."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names, level):
                assert level == 0, f"{path} has a relative import"
                yield from (f"{module}.{each.name}" for each in names)
            case ast.Call(ast.Attribute(attr="import_module"), [ast.Constant(name)]):
                yield name


def imported_files(path, root):
    """Those under `root`, with their packages' own. All are given relative to it."""
    modules = [name.split(".") for name in imported_names(root / path)]
    stems = {"/".join(parts[: i + 1]) for parts in modules for i in range(len(parts))}
    files = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
    return {file for file in files if (root / file).exists()}


def python_files(root, folder="."):
    return sorted(str(path.relative_to(root)) for path in (root / folder).rglob("*.py"))
