"""Teachers for TransformerLens. Writing an export needs neither it nor torch; loading one needs the extra `lens`."""

from .exporting import Export, export
from .loading import Lens, load_lens

__all__ = ["Export", "Lens", "export", "load_lens"]
