"""Write laws.md from the laws' docstrings: python docs/law_table.py"""

from pathlib import Path

from conformance import registry

PAGE = Path(__file__).with_name("laws.md")


def render_page() -> str:
    lines = ["# The laws", "", "`python docs/law_table.py` writes this page from the code."]
    for family in filter(registry.is_built_in_family, registry.list_family_names()):
        laws = filter(registry.is_built_in_law, registry.list_laws(family))
        lines += ["", f"## {family}", "", "| Law | Statement |", "|---|---|"]
        lines += [f"| `{law.id}` | {law.statement} |" for law in laws]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
