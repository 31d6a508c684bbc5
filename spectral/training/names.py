"""What tables and figures call each score and each option."""

SCORES = {
    "relative_mse": "relative MSE",
    "cosine": "mean |cos|",
    "eigenspace_distance": "eigenspace distance",
    "power_iterations": "equivalent power iterations",
    "misclustering": "misclustering rate",
    "ari": "ARI",
    "nmi": "NMI",
}
# For a score, the same score of a simpler method, and that method's name.
BASELINES = {
    **{score: (f"constant_{score}", "best constant") for score in ("relative_mse", "cosine")},
    **{score: (f"spectral_{score}", "spectral algorithm") for score in ("misclustering", "ari", "nmi")},
}
AXES = {
    "d": "dimension d",
    "n": "samples N",
    "k": "components k",
    "layers": "layers L",
    "steps": "training steps",
    "separation": "distance between the means",
    "classes": "distance between the class means",
}
