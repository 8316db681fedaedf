"""`doctor` checks a repository's use of steadyci before its first run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from steadyci import commands
from steadyci.commands.options import catalogue
from steadyci.commands.options.routing import ROUTES
from steadyci.core import parse
from steadyci.core.command import Command, Context, Input, Output
from steadyci.core.errors import Failed
from steadyci.core.text import plural
from steadyci.doctor import computer, suggestions
from steadyci.doctor.checkup import Checkup, CheckupSettings
from steadyci.kwok.selection.catalogue import CatalogueSettings

REPOSITORY = Input("repository", parse.text, "The checkout whose workflows are checked.", default=".")
STRICT = Input("strict", parse.boolean, "Fail on warnings too.", default="false")
ALL = Input("all", parse.boolean, "Print every suggestion in full.", default="false")


def settings(ctx: Context) -> CheckupSettings:
    inputs: Sequence[Input[Any]] = catalogue.INPUTS

    def read_catalogue(texts: Mapping[str, str | None]) -> CatalogueSettings:
        values = {
            declared.name: declared.parse(text) for declared in inputs if (text := texts.get(declared.name))
        }
        return catalogue.settings(ctx.with_values(values))

    def validate(command: Command, values: Mapping[str, Any], given: frozenset[str]) -> Iterator[Failed]:
        step = Context(values, given, {}, ctx.clock, ctx.report)
        for check in command.checks:
            try:
                check(step)
            except Failed as failed:
                yield from failed.faults
            except KeyError as error:  # A check that reads an expression cannot be judged before a run.
                if error.args[0] not in (declared.name for declared in command.inputs):
                    raise

    return CheckupSettings(
        repository=ctx[REPOSITORY],
        commands={name: commands.load(name) for name in commands.names()},
        catalogue_inputs=[declared.name for declared in inputs],
        read_catalogue=read_catalogue,
        catalogue_given=any(map(ctx.given, inputs)),
        routes=ctx[ROUTES],
        routes_given=ctx.given(ROUTES),
        validate=validate,
    )


def run(ctx: Context) -> str:
    if not os.path.isdir(ctx[REPOSITORY]):
        raise Failed(
            f"Input repository is {ctx[REPOSITORY]!r}, which is not a folder. Point it at a checkout."
        )
    checkup = Checkup(settings(ctx), ctx.report)
    checkup.run()
    findings = sorted(dict.fromkeys(checkup.findings), key=lambda finding: finding.level == "error")
    ctx.report.output(findings=[finding._asdict() for finding in findings])
    for finding in findings:
        ctx.report.annotate(
            finding.level, f"{finding.problem} {finding.fix}".strip(), file=finding.file, line=finding.line
        )
    suggestions.show(checkup.suggestions, ctx.report, ctx[ALL])
    ctx.report.heading("Checked")
    ctx.report.table(("What", "Found"), checkup.checked)
    computer.show(ctx.runtime, checkup.commands_in_use)
    errors = sum(finding.level == "error" for finding in findings)
    tally = f"{plural(errors, 'error')} and {plural(len(findings) - errors, 'warning')}."
    if errors or (findings and ctx[STRICT]):
        raise Failed(f"Found {tally}")
    return f"Found {tally}"


COMMAND = Command(
    "doctor",
    "Check a repository's workflows, recipes, profiles and routes before its first run. It sends no request.",
    (REPOSITORY, STRICT, ROUTES, *catalogue.INPUTS, ALL),
    (
        Output("findings", "A JSON list of `{level, file, line, problem, fix}`."),
        Output("present", "For each credential and program, whether this computer has it."),
        Output("suggestions", "What steadyci could take over, as `{kind, file, line, what, advice, paste}`."),
    ),
    run,
    action="none",
)
