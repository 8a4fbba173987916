"""Constants and helpers that several test files share."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

from conformance import registry

ROOT = Path(__file__).parent.parent
HEADER = "import os, sys, time\nimport numpy as np\nimport conformance\n\n"
SHAPLEY_LAWS = [law.id for law in registry.list_laws("shapley")]
# The built-in families whose cases are generated. Those of an audit are rows of a table.
GENERATED_FAMILIES = [
    name
    for name in registry.list_family_names()
    if registry.is_built_in_family(name) and not name.startswith("audit_")
]


class Project:
    """A user's working directory."""

    def __init__(self, path):
        self.path = path

    def write_file(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text), encoding="utf-8")
        return file

    def write_explainer(self, body, claims="", name="mine.py"):
        """Write a Shapley explainer and return its target.

        `body` can read the exact Shapley values from the variable `values`.
        """
        lines = "values = conformance.exact_shapley(model, x, background)\n" + textwrap.dedent(body)
        definition = f"@conformance.shapley({claims})\ndef explain(model, x, background):\n"
        self.write_file(name, HEADER + definition + textwrap.indent(lines, "    ") + "\n")
        return f"{name}:explain"

    def run_python(self, *arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.path, capture_output=True, text=True, timeout=600, **options
        )

    def run_conformance(self, *arguments):
        return self.run_python("-m", "conformance", *arguments)

    def run_check(self, *arguments, laws=("values",)):
        """Run `conformance check` on the named Shapley `laws` with the quick profile."""
        selection = [part for law in laws for part in ("--law", f"shapley.{law}")]
        return self.run_conformance("check", "--profile", "quick", *arguments, *selection)

    def run_pytest(self, *arguments):
        return self.run_python("-m", "pytest", "-p", "no:cacheprovider", *arguments)

    def read_results(self, output_directory="reports"):
        file = self.path / output_directory / "results.json"
        return json.loads(file.read_text("utf-8"))["results"]

    def read_statuses(self, output_directory="reports"):
        return {
            entry["law"].removeprefix("shapley."): entry["status"]
            for entry in self.read_results(output_directory)
        }

    def list_scripts(self, output_directory="reports"):
        return sorted((self.path / output_directory / "repro").glob("*.py"))
