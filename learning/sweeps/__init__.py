"""One runner for every experiment: many independent cells, each stored as soon as it is done.

    def fit(config, device):                       # at the top level of a module, so that workers can import it
        return {"loss": train(config["width"], config["steps"], config["seed"], device)}

    cells = {f"width-{w}-seed-{s}": {"width": w, "seed": s} for w in (8, 16) for s in range(3)}
    records = run_sweep(fit, cells, "results", shared={"steps": 100}, workers=2)
    records["width-8-seed-0"].result["loss"]

See `run_sweep` for the rules. Importing this package loads no torch, Dask, Z3 or Lark.
"""

from .runner import Progress, SweepError, run_sweep
from .store import Record, load_sweep

__all__ = ["Progress", "Record", "SweepError", "load_sweep", "run_sweep"]
