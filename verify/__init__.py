"""Proofs, counterexamples and certificates."""

from .certificate.record import Bound
from .certifying import certify
from .checking import check
from .kernel import Obligation, Verdict
from .report import Report
from .running import Answer, Trace, run

__all__ = ["Answer", "Bound", "Obligation", "Report", "Trace", "Verdict", "certify", "check", "run"]
