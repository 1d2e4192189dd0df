"""Options that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import whyserve
from whyserve.core import defaults
from whyserve.core.methods import METHODS

if TYPE_CHECKING:
    from whyserve.client.sync import Client

type Decorator = Callable[[Any], Any]

repo_option = click.option(
    "--repo",
    default=defaults.REPOSITORY,
    envvar="WHYSERVE_REPO",
    metavar="DIR",
    help="The model repository: a folder, or s3://BUCKET/PATH.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def setting_options(settings: Any) -> Decorator:
    """One option for each field of a model of settings. The server checks their values."""

    def option(name: str, field: Any) -> Decorator:
        flag, switch = name.replace("_", "-"), field.annotation == bool | None
        return click.option(f"--{flag}" + f"/--no-{flag}" * switch, default=field.default, help=field.description)

    return together(*(option(name, field) for name, field in settings.model_fields.items()))


cache_option = click.option("--cache/--no-cache", default=True, help="Use the cache.")
seed_option = click.option("--seed", default=0, help="Seeds the sampling.")
sequences_option = click.option(
    "--sequences", is_flag=True, help="Each folder's pictures are a sequence, in the order of their names."
)
client_options = together(
    click.option("--address", metavar="HOST:PORT", help=f"The server.  [default: {defaults.GRPC_ADDRESS}]"),
    click.option("--repo", metavar="DIR", help="Work on this repository in this process, with no server."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Give up after this long.",
    ),
    click.option(
        "--about",
        multiple=True,
        metavar="SUBJECT",
        expose_value=False,
        callback=lambda context, _, subjects: context.meta.update(subjects=subjects),
        help="The id of a person whom the inputs are about, for `whyserve purge`.",
    ),
    json_option,
)


@contextmanager
def open_client(address: str | None, repo: str | None, timeout: float | None) -> Iterator[Client]:
    if address and repo:
        raise click.UsageError("give --address or --repo, not both")
    client = whyserve.local(repo, timeout) if repo else whyserve.connect(address or defaults.GRPC_ADDRESS, timeout)
    with client:
        yield client.about(*click.get_current_context().meta.get("subjects", ()))


def _parameter_options() -> list[Decorator]:
    """One option for each declared parameter. The server reads and checks their values."""
    fields = {name: field for method in METHODS.values() for name, field in method.params.model_fields.items()}
    options = []
    for name, field in fields.items():
        takers = [method.name for method in METHODS.values() if name in method.params.model_fields]
        users = "all methods" if len(takers) == len(METHODS) else ", ".join(takers)
        options.append(
            click.option(f"--{name.replace('_', '-')}", metavar="VALUE", help=f"({users}) {field.description}")
        )
    return options


def _in_a_folder(context: click.Context, option: click.Parameter, file: str | None) -> str | None:
    if file and not Path(file).parent.is_dir():
        raise click.BadParameter(f"there is no folder {Path(file).parent}")
    return file


def output_file(name: str, purpose: str) -> Decorator:
    """Its place is checked before the work, which may take long."""
    kind = click.Path(dir_okay=False, writable=True)
    return click.option(name, type=kind, callback=_in_a_folder, metavar="FILE", help=purpose)


parameter_options = together(*_parameter_options())
label_options = together(
    click.option("--target", metavar="LABEL", help="The class, or the regression target, to explain."),
    click.option("--target-index", type=int, metavar="N", help="The same by its position, from 0."),
)
explained_options = together(
    label_options,
    click.option("--output", metavar="NAME", help="raw or probability.  [default: raw, where the model has it]"),
)
target_options = together(
    explained_options,
    cache_option,
    click.option("--top", default=15, type=click.IntRange(1, 200), help="Lines to show in tables and plots."),
)
question_options = together(
    click.option("--method", metavar="NAME", help=f"One of {', '.join(METHODS)}.  [default: the best for the model]"),
    target_options,
    seed_option,
    parameter_options,
    click.option("--plot", metavar="FILE", help="Also draw it, as PNG, SVG or PDF."),
)
