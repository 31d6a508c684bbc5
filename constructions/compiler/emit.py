"""From a circuit to weights, and to the channel map that describes them."""

from collections import Counter

import numpy as np

from ..channels import ChannelMap, Claim, Place
from ..errors import InputError
from ..transformer.model import Array, Sizes, Transformer
from .circuit import Flag, Form, Mean, Number, Relus
from .lowering import Lowered


def _teacher_sizes(lowered: Lowered) -> Sizes:
    """One head, with a value dimension for each mean and a hidden unit for each ReLU of the fullest layer."""
    means: Counter[int] = Counter()
    units: Counter[int] = Counter()
    for writer, stage, _ in lowered.circuit.channels:
        means[stage] += isinstance(writer, Mean)
        units[stage] += len(writer.units) if isinstance(writer, Relus) else 0
    layers = (max(means, default=0) + 1) // 2
    return Sizes(
        len(lowered.circuit.channels) or 1, layers or 1, 1, max([1, *means.values()]), max([1, *units.values()])
    )


def emit_weights(lowered: Lowered, alphabet: tuple[str, ...]) -> Transformer:
    """W_Q and W_K stay zero, which makes attention uniform."""
    shapes = _teacher_sizes(lowered).shapes(len(alphabet))
    model = Transformer(alphabet, {name: np.zeros(shape) for name, shape in shapes.items()})
    used: Counter[int] = Counter()  # value dimensions or hidden units, by stage
    for channel, (writer, stage, _) in enumerate(lowered.circuit.channels):
        if isinstance(writer, Flag):
            model.tensors["embed"][sorted(writer.rows), channel] = 1
            continue
        layer = model.layer((stage - 1) // 2)
        if isinstance(writer, Mean):
            _read(layer["W_V"][0, :, used[stage]], writer.form)
            layer["W_O"][used[stage], channel] = 1
            used[stage] += 1
            continue
        for sign, form in writer.units:
            _read(layer["W_1"][:, used[stage]], form)
            layer["b_1"][used[stage]] = _exact(form.constant)
            layer["W_2"][used[stage], channel] = sign
            used[stage] += 1
    _read(model.tensors["readout.w"], lowered.readout)
    model.tensors["readout.b"][0] = _exact(lowered.readout.constant)
    return model


def emit_channel_map(lowered: Lowered) -> ChannelMap:
    def place(form: Form) -> Place:
        terms = tuple((channel, int(coefficient)) for channel, coefficient in form.terms)
        return Place(lowered.circuit.ready(form), terms, int(form.constant))

    claims = {
        node: Claim(place(form), low, high, lowered.at_bos[node])
        for node, (form, low, high) in sorted(lowered.stored.items())
    }
    unit = None if lowered.unit is None else place(lowered.unit)
    return ChannelMap(claims, unit, tuple(channel.name for channel in lowered.circuit.channels))


def _read(column: Array, form: Form) -> None:
    for channel, coefficient in form.terms:
        column[channel] = _exact(coefficient)


def _exact(weight: Number) -> float:
    if float(weight) != weight:
        raise InputError(
            f"the teacher needs a weight near {float(weight):.3g} that float64 cannot hold exactly; "
            "use smaller constants in the program, or a smaller max_len"
        )
    return float(weight)
