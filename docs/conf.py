"""The site's settings. Build it with `sphinx-build --fail-on-warning docs docs/_build`."""

import inspect
import re
import sys
from pathlib import Path

from docutils import nodes
from numpydoc.docscrape import NumpyDocString
from numpydoc.docscrape_sphinx import SphinxDocString
from sphinx import addnodes
from typer.cli import get_docs_for_click

import privopt
from privopt.cli.app import program

sys.path.insert(0, str(Path(__file__).parent))
from public_names import is_property, public_members, public_names

PUBLIC = {f"privopt.{name}": member for name, member in public_names()}
CLASSES = {name: member for name, member in PUBLIC.items() if inspect.isclass(member)}

project = "privopt"
release = privopt.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "py:obj"
myst_heading_anchors = 4

autodoc_typehints = "none"
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
# `Coreset` and `coreset` would be one file where names ignore case.
autosummary_filename_map = {name: f"{name}-class" for name in CLASSES}
autosummary_context = {
    "methods_of": {
        name: [method for method, member in public_members(cls) if not is_property(member)]
        for name, cls in CLASSES.items()
    }
}

html_theme = "pydata_sphinx_theme"
html_title = "privopt"
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"header_links_before_dropdown": 6}


def write_the_commands(app):
    """Typer describes every command and option from the text of `--help`."""
    page = Path(app.srcdir, "reference", "generated", "commands.md")
    page.parent.mkdir(exist_ok=True)
    commands = program()
    text = get_docs_for_click(
        obj=commands, ctx=commands.context_class(commands), name="privopt", title="Commands"
    )
    # Its lists of commands are cut off in mid-sentence, and the page has its own contents.
    page.write_text(re.sub(r"\*\*Commands\*\*:\n\n(\* .*\n)+", "", text), encoding="utf-8")


def list_the_contents(app, name, source):
    """An index's table of links is its table of contents, so that it reads well as Markdown."""
    if name.rpartition("/")[2] == "index":
        pages = dict.fromkeys(re.findall(r"^\| \[[^]]+\]\((\w[\w/-]*)\.md\)", source[0], re.M))
        if name == "reference/index":
            pages["generated/commands"] = None
        source[0] += "\n```{toctree}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"


def link_the_names(app, tree):
    """`po.coreset` in a page leads to its entry in the reference."""
    for code in list(tree.findall(nodes.literal)):
        name = re.fullmatch(r"po\.([\w.]+)", code.astext())
        if name and not isinstance(code.parent, nodes.reference | addnodes.pending_xref):
            target = {"refdomain": "py", "reftype": "obj", "reftarget": f"privopt.{name[1]}"}
            code.replace_self(addnodes.pending_xref("", code.deepcopy(), **target))


def hide_the_constructors_of_results(app, what, name, member, options, signature, returns):
    if what == "class" and not NumpyDocString(inspect.getdoc(member))["Parameters"]:
        return "", None
    return None


def keep_the_text_of_attributes():
    """numpydoc would replace a property's entry by the first line of its own docstring."""
    process = SphinxDocString._process_param
    SphinxDocString._process_param = lambda self, name, text, _: process(self, name, text, False)


def setup(app):
    keep_the_text_of_attributes()
    app.connect("builder-inited", write_the_commands)
    app.connect("source-read", list_the_contents)
    app.connect("doctree-read", link_the_names)
    app.connect("autodoc-process-signature", hide_the_constructors_of_results, priority=100)
