"""The stubs must list what the extension module has, and each function's parameters.

mypy's stubtest cannot check this, because it does not take nanobind's functions for functions.
"""

import ast
import re
import types
import unittest
from pathlib import Path

import larder
from larder import _core

STUBS = Path(larder.__file__).parent / "_core"


def declared(body):
    """Returns the statements that declare each name. An overloaded function has several."""
    names = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.setdefault(node.name, []).append(node)
        elif isinstance(node, ast.AnnAssign):
            names[node.target.id] = [node]
        elif isinstance(node, ast.ImportFrom) and node.module == "larder._core":
            names |= {alias.asname: [node] for alias in node.names if alias.asname}
    return names


def public(names):
    return {name for name in names if not name.startswith("_")}


def count_parameters(function):
    return len(function.args.posonlyargs + function.args.args + function.args.kwonlyargs)


def parameter_counts(function):
    """Counts for each overload. nanobind's signatures are not quite Python.

    They have placeholders for default values, and keywords in the brackets of an array's type.
    """
    texts = [
        re.sub(r"ndarray\[[^]]*\]", "ndarray", text).replace("\\=", "_").replace("\\", "_")
        for text, *_ in function.__nb_signature__
    ]
    return {count_parameters(ast.parse(f"{text}: ...").body[0]) for text in texts}


class StubsTest(unittest.TestCase):
    def compare(self, actual, body):
        stubs = declared(body)
        self.assertEqual(public(stubs), public(vars(actual)), actual)
        for name, nodes in stubs.items():
            member = vars(actual).get(name)
            with self.subTest(f"{actual.__name__}.{name}"):
                if isinstance(member, types.ModuleType):
                    self.compare(member, ast.parse((STUBS / f"{name}.pyi").read_text()).body)
                elif isinstance(member, type):
                    self.compare(member, nodes[0].body)
                elif hasattr(member, "__nb_signature__"):
                    self.assertEqual(set(map(count_parameters, nodes)), parameter_counts(member))

    def test_match_the_extension_module(self):
        self.compare(_core, ast.parse((STUBS / "__init__.pyi").read_text()).body)


if __name__ == "__main__":
    unittest.main()
