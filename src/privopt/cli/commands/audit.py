"""`privopt audit`: check saved test runs of a mechanism, or a set of published sums."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option

import privopt as po
from privopt.cli.support import options
from privopt.cli.support.output import print_table, say
from privopt.errors import InputError

REFUTED = 3


def epsilon(
    *,
    first: Annotated[str, Argument(help="A table of outputs on one input, one run in each row.")],
    second: Annotated[str, Argument(help="A table of as many outputs on a neighbouring input.")],
    columns: Annotated[
        str | None,
        Option(
            help="The output's columns. Needed if there are several, or a title.", metavar="A,B"
        ),
    ] = None,
    delta: Annotated[float, Option(help="The delta that the mechanism claims.")] = 0.0,
    confidence: Annotated[float, Option(help="The probability that the bound holds.")] = 0.95,
    claimed: Annotated[
        float | None, Option(help=f"Exit with status {REFUTED} if this epsilon is refuted.")
    ] = None,
    files: options.TableFormat,
    out: options.JsonResult,
) -> None:
    """Test whether a mechanism leaks more than it claims, from its saved outputs.

    First run the mechanism many times on each of two made-up inputs that differ by one person.

    This prints a lower bound on its epsilon. A low bound proves nothing.
    """
    from privopt.data.public.audit_files import read_outputs

    if claimed is not None and not claimed >= 0:
        raise InputError("--claimed must be an epsilon, at least 0.")
    ours, theirs = (
        read_outputs(files.table(path), options.columns_of(columns)) for path in (first, second)
    )
    bound = po.audit.epsilon_from_outputs(ours, theirs, delta=delta, confidence=confidence)
    refuted = None if claimed is None else bound.epsilon > claimed
    if not out.json:
        say(str(bound))
        if claimed is not None:
            say(f"Epsilon {claimed:g} is {'refuted' if refuted else 'not refuted'}.")
    out.deliver("audit epsilon", {**asdict(bound), "refuted": refuted})
    if refuted:
        raise Exit(REFUTED)


def reconstruct(
    *,
    sums: Annotated[str, Argument(help="A table with a row for each published sum.")],
    answer: Annotated[str, Option(help="The column of published answers.")] = "answer",
    secret: Annotated[
        str | None,
        Option(help="A table of the true bits, in columns person and bit. Scores the guess."),
    ] = None,
    method: Annotated[
        str,
        Option(
            help="How to guess: auto, squares (least squares) or absolute (least absolute error)."
        ),
    ] = "auto",
    files: options.TableFormat,
    out: options.JsonResult,
) -> None:
    """See how many secret bits a set of noisy sums gives away.

    One column holds the answers. Each other named column is one person's weights, with blank for 0.
    """
    from privopt.data.public.audit_files import read_secret, read_sums

    people, weights, answers = read_sums(files.table(sums), answer)
    truth = None
    if secret is not None:
        truth = read_secret(files.side_table(secret), people)
    guess = po.audit.reconstruct(weights, answers, method=options.unchecked(method))
    recovered = None if truth is None else guess.recovered(truth)
    bits, scores = guess.bits.tolist(), guess.scores.tolist()
    facts = {"recovered": recovered, "people": people, "bits": bits, "scores": scores}
    out.deliver("audit reconstruct", {"method": guess.method, **facts})
    if out.json:
        return
    if truth is None:
        rows = zip(people, map(str, bits), (f"{score:.3f}" for score in scores), strict=True)
        print_table(["person", "bit", "score"], rows)
    else:
        blind = max(truth.mean(), 1 - truth.mean())
        say(
            f"Recovered {recovered:.1%} of {len(people):,} bits from {len(answers):,} sums. "
            f"Guessing the commoner bit gives {blind:.1%}. A low figure proves nothing."
        )
