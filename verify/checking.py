"""`check`: prove and count a certificate afresh. No stored query, figure or verdict is trusted."""

from pathlib import Path
from typing import Any

from ..constructions.crasp.loading import load_program
from ..constructions.crasp.program import Program
from ..constructions.errors import InputError
from ..constructions.inputs import StrPath, brief
from .certificate.folder import read_certificate
from .certificate.record import Figures, Subject, derive_figures, stated_figures
from .certificate.student_files import check_student_files
from .kernel import Statement, Witness
from .report import Report, prove_subject

_FIGURES = Statement("figures", "The stated M, N, sizes and weight set are right")
_PROGRAM = Statement("program", "The certificate is for the given program")


def check(path: StrPath, *, program: Program | StrPath | None = None) -> Report:
    """Check the certificate in a folder. With `program`, a certificate for another program is `refuted`.

    Raises `InputError` if the folder does not hold a well-formed certificate.
    """
    if path == "":  # an unset variable in a script, which must not pass for the current folder
        raise InputError("the path is empty; name a certificate folder")
    expected = None if program is None else load_program(program)
    folder, subject, stated = read_certificate(Path(path))
    obligations, figures = prove_subject(subject), None
    # Otherwise `teacher.finite` is refuted, and there is no weight set.
    if subject.teacher.non_finite_tensor() is None:
        figures = derive_figures(subject)
        obligations.append(_FIGURES.by_evaluation(_misstatement(subject, figures, stated)))
    obligations += check_student_files(folder, subject)
    if expected is not None:
        stale = Witness(f"{expected.name} has another alphabet or output than {subject.program.name}; certify again")
        obligations.append(_PROGRAM.by_evaluation(None if expected.same_as(subject.program) else stale))
    return Report(tuple(obligations), folder, subject, figures)


def _misstatement(subject: Subject, figures: Figures, stated: dict[str, Any]) -> Witness | None:
    if subject.q < len(figures.weight_set):
        return Witness(f"q is stated as {subject.q}, but {len(figures.weight_set)} different values are pinned")
    for key, value in stated_figures(subject, figures).items():
        if stated[key] != value:
            return Witness(f"{key} is stated as {brief(stated[key])}, but is {brief(value)}")
    return None
