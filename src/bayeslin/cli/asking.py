"""How a question becomes a command on a saved fit, and one that --ask can put to a new fit."""

import inspect
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import bayeslin as bl
from bayeslin.cli import flags
from bayeslin.cli.answers import Answer
from bayeslin.cli.app import command
from bayeslin.data.files import paths_of
from bayeslin.errors import InputError, unknown

Question = Callable[..., Answer]

_NEGATIVE = {"ignore_unknown_options": True}  # so that -1.5 is an argument
_Csv = Annotated[bool, flags.option("Output", "Print CSV in place of a table.", "--csv")]


class Asked(NamedTuple):
    """A question with its arguments, under the words that asked it."""

    heading: str
    question: Question
    arguments: dict[str, Any]

    def answer(self, fit: bl.Fit) -> Answer:
        """Put the question to a fit."""
        return self.question(fit, **self.arguments)


def files_of(asked: Sequence[Asked]) -> list[Path]:
    """The files that some questions will read."""
    given = [(name, value) for each in asked for name, value in each.arguments.items()]
    files = [value for name, value in given if name == "file" or isinstance(value, Path)]
    return [path for each in files for path in paths_of(each)]


def _like(question: Question, run: Callable[..., Any], *added: inspect.Parameter) -> Any:
    """`run`, with the question's name and help, and with others in place of its first parameter."""
    own = [*added, *list(inspect.signature(question).parameters.values())[1:]]
    own.sort(key=lambda each: each.kind)
    run.__name__, run.__doc__ = question.__name__, question.__doc__
    run.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own}
    return run


def _switch(name: str, annotation: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=False, annotation=annotation)


@dataclass
class Asking:
    """The questions by name. Each is a function of a fit and of the command's own flags."""

    questions: dict[str, tuple[Question, dict[str, Any]]] = field(default_factory=dict)

    def question(self, *, negative: bool = False) -> Callable[[Question], Question]:
        """Register one. If `negative`, an argument may begin with a minus."""

        def register(question: Question) -> Question:
            def run(model: Path, as_json: bool, as_csv: bool, **arguments: Any) -> None:
                if as_json and as_csv:
                    raise InputError("Give --json or --csv, not both.")
                if (plot := arguments.get("plot")) and plot.resolve() == model.resolve():
                    raise InputError(
                        f"{plot} is the fit, and would be overwritten. Choose another name."
                    )
                question(bl.load(model), **arguments).show(as_json, as_csv)

            settings = {"context_settings": _NEGATIVE if negative else {}}
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            model = inspect.Parameter("model", kind, annotation=flags.Model)
            forms = _switch("as_csv", _Csv), _switch("as_json", flags.Json)
            command(**settings, rich_help_panel="Questions")(_like(question, run, model, *forms))
            self.questions[question.__name__] = question, settings
            return question

        return register

    def parsed(self, given: list[str] | None) -> list[Asked]:
        """What each --ask says: a command without its MODEL, after any heading and a colon."""
        return [self._parsed(text) for text in given or ()]

    def _parsed(self, text: str) -> Asked:
        heading = words = text
        if text.split()[:1] not in ([name] for name in self.questions) and ": " in text:
            heading, words = text.split(": ", 1)
        lexer = shlex.shlex(words, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # for C:\data
        try:
            name, *arguments = list(lexer) or [""]
        except ValueError:
            raise InputError(
                f"--ask {text!r} has a quotation mark without its pair. Close it."
            ) from None
        if name not in self.questions:
            raise InputError("In --ask: " + unknown("question", name, self.questions))
        question, settings = self.questions[name]
        alone = typer.Typer(add_completion=False)
        alone.command(**settings, add_help_option=False)(_like(question, lambda **found: found))
        found = typer.main.get_command(alone).main(
            arguments, f"--ask {name}", standalone_mode=False
        )
        return Asked(heading, question, found)
