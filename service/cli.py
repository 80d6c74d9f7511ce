"""The `melserve` command. A subcommand's code is imported only when it is called."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from melserve.models.errors import MelserveError
from melserve.models.validation import format_validation_error
from melserve.service import VERSION, settings
from melserve.service.logs import configure_logging
from melserve.service.signals import handle_server_signals

EXTRAS = {  # by command: its extra, and the libraries that this brings
    "train": ("train", "accelerate numba praatio rapidfuzz silero-vad tensorboard transformers"),
    "evaluate": ("eval", "distillmos jiwer transformers"),
}
VARIABLES = (
    "Every option is also a variable, MELSERVE_<OPTION>. Separate several values with commas."
)


class Command(NamedTuple):
    module: str
    settings: type[settings.CommandSettings]
    summary: str


COMMANDS = {
    "serve": Command("serve", settings.ServeSettings, "serve voices over HTTP"),
    "say": Command("say", settings.SaySettings, "speak one text into a file"),
    "train": Command("train", settings.TrainSettings, "train a voice or a vocoder"),
    "import": Command(
        "import_voice", settings.ImportSettings, "save another toolkit's checkpoint as a voice"
    ),
    "evaluate": Command("evaluate", settings.EvaluateSettings, "score a voice"),
}


def _is_repeated(field: FieldInfo) -> bool:
    return get_origin(field.annotation) in (list, dict)


def _get_choices(field: FieldInfo) -> tuple[str, ...] | None:
    """Return the values of a field that is a Literal, or an optional Literal."""
    if get_origin(field.annotation) is Literal:
        return get_args(field.annotation)
    members = [member for member in get_args(field.annotation) if member is not type(None)]
    is_literal = len(members) == 1 and get_origin(members[0]) is Literal
    return get_args(members[0]) if is_literal else None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _add_argument(parser: ArgumentParser, name: str, field: FieldInfo) -> None:
    own = (item for item in field.metadata if isinstance(item, settings.Argument))
    flags, metavar = next(own, settings.Argument())
    if flags == ():
        parser.add_argument(
            name, nargs=None if field.is_required() else "?", help=field.description
        )
        return
    options: dict[str, Any] = {"action": "store_true"}
    if field.annotation is not bool:
        action = "append" if _is_repeated(field) else "store"
        options = {"action": action, "choices": _get_choices(field), "metavar": metavar}
    options |= {"required": field.is_required(), "default": SUPPRESS, "help": field.description}
    parser.add_argument(*(flags or [_flag(name)]), dest=name, **options)


def _from_environment() -> dict[str, object]:
    found: dict[str, object] = {}
    for name, field in settings.ServeSettings.model_fields.items():
        value = os.environ.get(f"MELSERVE_{name.upper()}")
        # Kubernetes sets MELSERVE_PORT=tcp://... for a Service named melserve.
        if value is None or (name.endswith("port") and "://" in value):
            continue
        if value or name.startswith("api_key"):  # an empty key must not turn access control off
            items = [item.strip() for item in value.split(",")]
            found[name] = items if _is_repeated(field) else value.strip()
    return found


def parse(arguments: Sequence[str]) -> Any:
    """The settings of the command that the first argument names."""
    parser = ArgumentParser("melserve", description="Text to speech: serve it, and train voices.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands, parsers = parser.add_subparsers(dest="command", required=True), {}
    for command, (_, kind, summary) in COMMANDS.items():
        parsers[command] = own = commands.add_parser(
            command, help=summary, description=summary, allow_abbrev=False
        )
        own.epilog = VARIABLES if command == "serve" else None
        for name, field in kind.model_fields.items():
            _add_argument(own, name, field)
    given = vars(parser.parse_args(arguments))
    command = given.pop("command")
    try:
        defaults = _from_environment() if command == "serve" else {}
        return COMMANDS[command].settings.model_validate(defaults | given)
    except ValidationError as error:
        path, reason = format_validation_error(error)
        parsers[command].error(f"{_flag(path)}: {reason}" if path else reason)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    own = parse(arguments)
    is_server = isinstance(own, settings.ServeSettings)
    configure_logging(for_server=is_server, level=own.log_level if is_server else "info")
    try:
        with handle_server_signals() if is_server else nullcontext():
            import_module(f"melserve.service.commands.{COMMANDS[arguments[0]].module}").run(own)
    except (MelserveError, OSError) as error:
        print(f"melserve: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        extra, libraries = EXTRAS.get(arguments[0], ("", ""))
        if error.name not in libraries.split():
            raise
        print(f"melserve: install the '{extra}' extra: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
