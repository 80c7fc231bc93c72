"""The ``xai-widgets`` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries the notebooks inside the package. In a clone they lie beside it.
_NOTEBOOKS = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent) / "notebooks"
_TOKEN_VARIABLE = "XAI_WIDGETS_TOKEN"


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command with these arguments, by default those of the process."""
    options = _parser().parse_args(arguments)
    try:
        if options.command == "lessons":
            _copy_lessons(options.folder.expanduser())
        else:
            _serve(options)
    except OSError as error:
        sys.exit(f"xai-widgets: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="xai-widgets", description="Share explained notebooks, and learn from some."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser("serve", help="serve a notebook as a page, with its code hidden")
    serve.add_argument("notebook", type=Path)
    demo = commands.add_parser("demo", help="serve a finished example")
    demo.set_defaults(notebook=_NOTEBOOKS / "demo.ipynb")
    for command in (serve, demo):
        command.add_argument("--port", type=_port, help="by default the first free one from 8866")
        command.add_argument(
            "--ip", default="127.0.0.1", help="0.0.0.0 lets other machines in, behind a token"
        )
        command.add_argument(
            "--token",
            action="store_true",
            help=f"ask visitors for a token: a random one, or that in ${_TOKEN_VARIABLE}",
        )
        command.add_argument("--no-browser", action="store_true", help="do not open the page")
    lessons = commands.add_parser("lessons", help="copy the course into a folder; nothing is overwritten")
    lessons.add_argument("folder", type=Path)
    return parser


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65_536):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 65535")
    return int(text)


def _are_installed(*modules: str) -> bool:
    return all(find_spec(module) for module in modules)


def _copy_lessons(folder: Path) -> None:
    if folder.is_file():
        sys.exit(f"xai-widgets: {folder} is a file. Name a folder for the lessons.")
    folder.mkdir(parents=True, exist_ok=True)
    for lesson in sorted(_NOTEBOOKS.glob("lessons/*.ipynb")):
        destination = folder / lesson.name
        try:
            with destination.open("xb") as copy:
                copy.write(lesson.read_bytes())
        except FileExistsError:
            print("kept  ", destination)
        else:
            print("copied", destination)
    print(f'Open them with: jupyter lab "{folder}"')
    if not _are_installed("torch", "mlxtend", "skimage", "transformers"):
        print(
            "Lessons 7, 8 and 12 need the extra 'course': pip install torch mlxtend scikit-image transformers"
        )


def _serve(options: argparse.Namespace) -> None:
    notebook: Path = options.notebook.expanduser().resolve()
    if not notebook.exists():
        sys.exit(f"xai-widgets: {notebook} does not exist. Check the name and the folder.")
    if not notebook.is_file() or notebook.suffix != ".ipynb":
        sys.exit(f"xai-widgets: {notebook} is not a notebook. Name an .ipynb file.")
    if not _are_installed("voila"):
        sys.exit("xai-widgets: serving needs the extra 'app': pip install voila")

    # Both come with the extra, which copying the lessons does not need.
    import nbformat

    from xai_widgets.server import serve

    try:
        nbformat.read(notebook, 4)  # type: ignore[no-untyped-call]
    except (ValueError, AttributeError, nbformat.ValidationError):
        sys.exit(
            f"xai-widgets: {notebook} cannot be read as a notebook. Open it in JupyterLab, and save it again."
        )
    # Taken out of the environment, which the kernels inherit.
    token = os.environ.pop(_TOKEN_VARIABLE, "") or options.token
    serve(notebook, ip=options.ip, port=options.port, token=token, open_browser=not options.no_browser)
