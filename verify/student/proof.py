"""The obligations that together say that every student of a construction keeps its teacher's stream and answer."""

from functools import partial

from ...constructions.blocks.construction import Construction
from ..kernel import Obligation, Statement
from .queries import embedding_query, induction_query, layer_query, readout_query
from .replay import Replay


def prove_student(construction: Construction, zero_tensor: str | None) -> list[Obligation]:
    """For all sizes, lengths and free weights, and every teacher in which `zero_tensor` is zero in each layer.

    The paper's embedding needs that to be W_Q or W_K: the student divides its scores by √d_k and the teacher by
    √d_k_star, which is harmless only when they are 0.
    """
    replay = Replay(construction, zero_tensor)
    given = f", given the teacher's {zero_tensor} = 0" if zero_tensor else ""
    layers = (
        Statement("student.teacher-layers", f"Its first layers act as the teacher's{given}"),
        Statement("student.identity-layers", "Its other layers keep the teacher's stream"),
    )
    embedding = Statement("student.embedding", "The student starts from the teacher's stream")
    induction = Statement("student.induction", "Each layer leaves what the next one expects")
    readout = Statement("student.readout", "Its readout is the teacher's")
    return [
        embedding.by_solver([embedding_query(construction)], replay.embedding),
        *(
            statement.by_solver([layer_query(group, zero_tensor)], partial(replay.layer, index))
            for index, (statement, group) in enumerate(zip(layers, construction.groups, strict=True))
        ),
        induction.by_solver([induction_query(construction)]),
        readout.by_solver([readout_query(construction)], replay.readout),
    ]
