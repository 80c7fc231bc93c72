"""Sphinx's settings for `make docs`.

The repository's root is the source folder, so that links between the README and the pages work unchanged.
The API pages are written from the imported package, since views build their signatures at run time.
"""

import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from tests.support.public import public_members, public_objects  # noqa: E402

project = "xai-widgets"
copyright = "the xai-widgets contributors"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_copy_source = False

root_doc = "README"
include_patterns = ["*.md", "docs", "docs/*.md", "build", "build/api", "build/api/*.rst"]
myst_heading_anchors = 4

default_role = "code"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False


def write_api_pages(app):
    folder = ROOT / "build/api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for path, thing in public_objects().items():
        title = path.removeprefix("xai_widgets.") if path.count(".") <= 2 else thing.__name__
        lines = [title, "=" * len(title), ""]
        if isinstance(thing, type):
            lines.append(f".. autoclass:: {path}")
            if members := public_members(thing):
                lines.append(f"   :members: {', '.join(members)}")
        else:
            lines.append(f".. autofunction:: {path}")
        (folder / f"{title}.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")


def add_contents(app, name, source):
    """Gives the site its side bar: the pages in the README's order, any others, and then the API."""
    if name != root_doc:
        return
    linked = re.findall(r"\]\(([\w/-]+)\.md[)#]", source[0])
    others = sorted(page for page in app.env.found_docs if page != root_doc and "build/" not in page)
    pages = "\n".join(dict.fromkeys(linked + others))
    source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: Manual\n\n{pages}\n```\n"
    source[0] += "\n```{toctree}\n:hidden:\n:glob:\n:caption: Reference\n\nbuild/api/*\n```\n"


def setup(app):
    app.connect("builder-inited", write_api_pages)
    app.connect("source-read", add_contents)
