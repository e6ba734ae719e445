"""The commands. Each imports what it needs when it runs, so that --help stays quick."""

import sys

from gpurig.cli.command import Command, Flag, Values, command
from gpurig.cli.flags import CHANGING, EXTRA_VARS, HOSTS, JSON, MIRRORS, SCOPE

_STACK = (
    Flag("cuda", "The installed toolkit to select: a version, or its folder."),
    Flag("cudnn", "A version (NVIDIA's wheel, from the pip index), an archive, a wheel, a folder or URL#sha256=HEX."),
    Flag("nccl", "The same, for NCCL."),
    Flag("cudnn-checksum", "sha256:HEX of the file or URL in --cudnn."),
    Flag("nccl-checksum", "sha256:HEX of the file or URL in --nccl."),
    Flag("remote-src", "The paths in --cudnn and --nccl are on the hosts.", "switch"),
    Flag("ld-library-path", "Have start-up files export LD_LIBRARY_PATH, which can hide wheels' libraries.", "switch"),
)
_JOURNAL = (*SCOPE, Flag("become-user", "With --scope user: the user whose journal it is, reached through sudo."))


@command(*MIRRORS, *_STACK, *SCOPE, *CHANGING, Flag("yes", "Do not ask first.", "switch", "y"), EXTRA_VARS, *HOSTS)
def setup_gpu_host(values: Values) -> int:
    """Set up mirrors, CUDA, cuDNN and NCCL on this machine or on SSH hosts.

    It does what is named. With nothing named, it mends what is there.
    """
    from gpurig.cli.invocation import Invocation
    from gpurig.errors import Place
    from gpurig.inputs.extra_vars import as_data, load_extra_vars
    from gpurig.inputs.playbook import load_shipped

    invocation = Invocation("setup-gpu-host", values)
    variables = load_extra_vars(values.extra_vars, invocation.problems)
    named = [flag for flag in (*MIRRORS, *_STACK) if getattr(values, flag.attribute)]
    for flag in (*MIRRORS, *_STACK):
        name = f"gpurig_{flag.attribute}{'s' * (flag.kind == 'repeatable')}"
        if flag in named:
            variables.put(name, as_data({name: getattr(values, flag.attribute)})[name], Place(flag.spellings[0]))
        elif named and name not in variables and (flag in MIRRORS or not set(named) & set(_STACK)):
            variables.put(name, None, Place(flag.spellings[0]))  # the flags say what to do, not the inventory
    confirm = invocation.has_keyboard and sys.stdout.isatty() and not (values.yes or values.json)
    playbook = load_shipped("setup-gpu-host", invocation.problems)
    return invocation.run_playbook(playbook, variables, invocation.scope("system"), confirm)


@command(
    Flag("playbook", "A file, or a shipped playbook's name.", "positional"),
    EXTRA_VARS,
    Flag("tags", "Only the tasks with these tags, as a,b.", "repeatable", "t"),
    Flag("skip-tags", "Not the tasks with these tags.", "repeatable"),
    *SCOPE,
    *CHANGING,
    *HOSTS,
)
def apply(values: Values) -> int:
    """Run a playbook. It never asks first; use --check."""
    from gpurig.cli.invocation import Invocation
    from gpurig.inputs.extra_vars import load_extra_vars
    from gpurig.inputs.playbook import load_playbook

    invocation = Invocation("apply", values)
    variables = load_extra_vars(values.extra_vars, invocation.problems)
    playbook = load_playbook(values.playbook, variables, invocation.problems)
    return invocation.run_playbook(playbook, variables, invocation.scope(None), confirm=False)


@command(
    Flag("run", "The id of the run to revert, from `history`."),
    Flag("force", "Also revert files that were edited since; a copy of each is kept.", "switch"),
    *_JOURNAL,
    *CHANGING,
    *HOSTS,
)
def undo(values: Values) -> int:
    """Revert the last run that changed something. Again, and it goes one run further back."""
    from gpurig.cli.journal import run_undo

    return run_undo(values)


@command(*_JOURNAL, *HOSTS)
def history(values: Values) -> int:
    """List the runs that `undo` can revert, newest first."""
    from gpurig.cli.journal import run_history

    return run_history(values)


@command(*HOSTS)
def inventory(values: Values) -> int:
    """Show the hosts, groups and variables as they were understood. It contacts no host."""
    from gpurig.cli.invocation import Invocation
    from gpurig.report import documents, hosts

    invocation = Invocation("inventory", values)
    document = hosts.describe(invocation.fleet())
    invocation.accept_inputs()
    (documents.write if values.json else hosts.show)(sys.stdout, document)
    return 0


@command(*MIRRORS, Flag("os", "linux (the default), macos or windows."), Flag("out", "The folder to write into."), JSON)
def render(values: Values) -> int:
    """Write the mirror files of pip, uv and conda into a folder, touching no host."""
    from gpurig.cli.render import run_render

    return run_render(values)


@command(Flag("name", "One module's name."), JSON)
def modules(values: Values) -> int:
    """Print the reference of the playbook modules, as Markdown."""
    from gpurig.errors import InputError, Place, nearest
    from gpurig.inputs.tasks import short
    from gpurig.modules import MODULES
    from gpurig.report import documents, reference

    name = values.name and short(values.name)
    if name and name not in MODULES:
        raise InputError.at(Place("--name"), f"There is no module '{name}'.{nearest(name, MODULES, 'There are')}")
    described = {each: reference.describe(MODULES[each]) for each in ([name] if name else MODULES)}
    if values.json:
        documents.write(sys.stdout, {"modules": described})
    else:
        print(reference.as_markdown(described), end="")
    return 0


COMMANDS: dict[str, Command] = {
    each.name.replace("_", "-"): each for each in (setup_gpu_host, apply, undo, history, inventory, render, modules)
}
