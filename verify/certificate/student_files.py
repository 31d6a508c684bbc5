"""The obligations on a certificate's optional student and mask files."""

import os
from pathlib import Path

import numpy as np

from ...constructions.blocks.sampler import broken_pin, pinned_masks
from ...constructions.transformer.storage import load_tensors, load_transformer
from ..kernel import Obligation, Statement, Witness
from .folder import MASKS, STUDENT
from .record import Subject

_STUDENT = Statement("files.student", f"{STUDENT} is a student of the construction")
_MASKS = Statement("files.masks", f"{MASKS} marks exactly the pinned weights")


def check_student_files(folder: Path, subject: Subject) -> list[Obligation]:
    return [
        statement.by_evaluation(Witness(fault) if (fault := find_fault(folder / name, subject)) else None)
        for statement, name, find_fault in ((_STUDENT, STUDENT, _student_fault), (_MASKS, MASKS, _mask_fault))
        if os.path.lexists(folder / name)
    ]


def _student_fault(path: Path, subject: Subject) -> str | None:
    student = load_transformer(path)
    if student.alphabet != subject.teacher.alphabet:
        return "its alphabet is not the teacher's"
    if (student.architecture, student.period) != (subject.teacher.architecture, subject.teacher.period):
        return "its architecture is not the teacher's"
    if student.sizes != subject.student:
        return f"it has {student.sizes}, but the certificate is for {subject.student}"
    if tensor := student.non_finite_tensor():
        return f"{tensor} holds an infinity or a NaN"
    if name := broken_pin(subject.construction, subject.teacher, student):
        return f"a pinned weight of {name} has another value"
    return None


def _mask_fault(path: Path, subject: Subject) -> str | None:
    stored, alphabet, _ = load_tensors(path, "BOOL")
    if alphabet != subject.teacher.alphabet:
        return "its alphabet is not the teacher's"
    if sum(mask.size for mask in stored.values()) != subject.student.parameters(len(alphabet), subject.teacher.period):
        return "it is for a student of another size"
    for name, mask in pinned_masks(subject.construction, subject.teacher, subject.student).items():
        if name not in stored or not np.array_equal(stored[name], mask):
            return f"the mask of {name} is not the construction's"
    return None
