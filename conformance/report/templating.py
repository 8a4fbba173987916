"""The Jinja environment of the pages and the scripts."""

import functools
import textwrap
from pathlib import Path

import jinja2

from conformance.models.notation import format_argument

# Template names are relative to the `conformance` package.
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("conformance", ""),
    autoescape=jinja2.select_autoescape(["html"], default_for_string=False),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# In a script, untrusted text appears only as a string literal.
TEMPLATES.filters["literal"] = ascii
TEMPLATES.filters["source"] = format_argument
TEMPLATES.filters["dedent"] = textwrap.dedent
TEMPLATES.filters["index_in"] = lambda label, labels: labels.index(label)


@functools.cache
def load_script_template(path: Path) -> jinja2.Template:
    """Compile a family's template. `path` may be outside this package."""
    return TEMPLATES.from_string(path.read_text("utf-8"))
