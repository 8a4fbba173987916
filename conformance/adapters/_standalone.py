"""Extracts the source of a built-in adapter for a script that does not import this package."""

import ast
import inspect
import sys

from conformance.core.decorator import Explainer


def build_standalone_source(function: Explainer) -> str:
    """Return the private helpers that `function` calls, then `function` renamed to `explain`."""
    module = ast.parse(inspect.getsource(sys.modules[function.__module__]))
    definitions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    main = definitions[function.__name__]
    main.name = "explain"
    used_names = {node.id for node in ast.walk(main) if isinstance(node, ast.Name)}
    helpers = [
        node for name, node in definitions.items() if name in used_names and name.startswith("_")
    ]
    return "\n\n\n".join(ast.unparse(_MetadataStripper().visit(node)) for node in (*helpers, main))


class _MetadataStripper(ast.NodeTransformer):
    """Removes decorators, docstrings and annotations."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        node.body = node.body[1:] if ast.get_docstring(node) else node.body
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        assert node.value is not None
        return ast.copy_location(ast.Assign([node.target], node.value), node)
