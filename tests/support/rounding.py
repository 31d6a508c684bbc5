"""Forward passes of a teacher in floating point, in many of the orders that the rounding bound allows.

Each takes encoded words of shape (words, positions), and gives the readout at every position.
"""

import numpy as np


def _pass(model, rows, cast, dense, mean):
    tensors = {name: cast(tensor) for name, tensor in model.tensors.items()}
    positions = np.arange(rows.shape[1])
    x = tensors["embed"][rows]
    if model.period:
        x = cast(x + tensors["positions"][positions % model.period])
    for index in range(model.sizes.layers):
        w = {name: tensors[f"layers.{index}.{name}"] for name in model.layer(index)}
        heads = []
        for head in range(model.sizes.heads):
            v, offset = dense(x, w["W_V"][head], None), model.architecture.offset(head)
            heads.append(mean(v) if offset is None else v[:, np.maximum(positions - offset, 0)])
        x = cast(x + dense(np.concatenate(heads, axis=-1), w["W_O"], None))
        x = cast(x + dense(np.maximum(dense(x, w["W_1"], w["b_1"]), 0), w["W_2"], w["b_2"]))
    return dense(x, tensors["readout.w"][:, None], tensors["readout.b"])[..., 0]


def _matmul(x, weight, bias):
    return x @ weight if bias is None else x @ weight + bias


def numpy_prefix_sums(model, rows, dtype):
    counts = np.arange(1, rows.shape[1] + 1, dtype=dtype)[:, None]
    return _pass(model, rows, lambda x: x.astype(dtype), _matmul, lambda v: np.cumsum(v, axis=1) / counts)


def numpy_shares(model, rows, dtype):
    """Each position adds its shares times values one after another, which is the least accurate order."""

    def mean(v):
        v = np.ascontiguousarray(v.swapaxes(0, 1))
        shares, out = dtype(1) / np.arange(1, len(v) + 1, dtype=dtype)[:, None, None], np.zeros_like(v)
        for j in range(len(v)):
            out[j:] += shares[j:] * v[j]
        return out.swapaxes(0, 1)

    return _pass(model, rows, lambda x: x.astype(dtype), _matmul, mean)


def torch_softmax(model, rows, dtype):
    import torch

    def dense(x, weight, bias):
        bias = None if bias is None else torch.from_numpy(bias)
        return torch.nn.functional.linear(torch.from_numpy(x), torch.from_numpy(weight.T), bias).numpy()

    def mean(v):
        v = torch.from_numpy(v)
        return (torch.full((v.shape[1],) * 2, -torch.inf, dtype=v.dtype).triu(1).softmax(-1) @ v).numpy()

    return _pass(model, rows, lambda x: x.astype(dtype), dense, mean)


def few_bits(model, rows, bits, rng):
    """A significand so short that small words fail. Each sum has an order of its own, and is fused or not."""

    def cast(x):
        fraction, exponent = np.frexp(x)
        return np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)

    def add(terms):
        total, fused = 0.0, rng.random() < 0.3
        for index in rng.permutation(len(terms)):
            total = cast(total + (terms[index] if fused else cast(terms[index])))
        return total

    def dense(x, weight, bias):
        out = np.zeros((*x.shape[:-1], weight.shape[1]))
        for column in range(weight.shape[1]):
            terms = [x[..., row] * weight[row, column] for row in np.flatnonzero(weight[:, column])]
            out[..., column] = add(terms if bias is None else [*terms, bias[column]])
        return out

    def mean(v):
        n = np.arange(1, v.shape[1] + 1)[:, None]
        visible = [v[:, j, None] * (n > j) for j in range(v.shape[1])]
        if rng.random() < 0.5:
            return add([term * cast(1 / n) for term in visible])
        return cast(add(visible) * cast(1 / n))

    return _pass(model, rows, cast, dense, mean)
