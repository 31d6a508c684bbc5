"""`audit`: the claims of the narrow-teacher paper, each decided by our provers."""

from .auditing import Audit, audit
from .finding import Finding

__all__ = ["Audit", "Finding", "audit"]
