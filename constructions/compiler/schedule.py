"""Spreading work over the layers of a deep teacher, in which every layer is as large as the fullest."""

import heapq
from collections import Counter

from .circuit import Attend, Circuit, Relus, forms_read

_LARGE = 10_000_000  # weights; a smaller teacher writes each channel as early as it can


def layer_weights(circuit: Circuit) -> int:
    """About how many weights the layers have, if each channel has a slot of its own."""
    d_ff, d_k = _fullest(circuit, [channel.stage for channel in circuit.channels])
    return len(circuit.channels) * circuit.layers * (2 * d_ff + 4 * d_k + 1)


def spread(circuit: Circuit) -> None:
    """In a large teacher, delay writes that can wait, so that heads and MLPs shrink. No layer is added."""
    if layer_weights(circuit) <= _LARGE:
        return
    channels, layers = circuit.channels, circuit.layers
    fullest = _fullest(circuit, [channel.stage for channel in channels])
    inputs = [{read for form in forms_read(channel.writer) for read, _ in form.terms} for channel in channels]
    readers: list[list[int]] = [[] for _ in channels]
    latest = [channel.stage and 2 * layers - channel.stage % 2 for channel in channels]
    for index in reversed(range(len(channels))):
        for read in inputs[index]:
            readers[read].append(index)
            latest[read] = min(latest[read], latest[index] - 1 - (latest[index] - 1 - latest[read]) % 2)

    # Hidden units and value dimensions for each layer: the average, and then more until it is enough.
    room = [
        max(1, sum(_load(circuit, i) for i, c in enumerate(channels) if c.stage % 2 == k) // layers) for k in (0, 1)
    ]
    while True:
        stages = _most_urgent_first(circuit, readers, latest, room)
        used = _fullest(circuit, stages)
        if all(need <= size for need, size in zip(used, room, strict=True)):
            break
        room = [size if need <= size else size + 1 + size // 4 for need, size in zip(used, room, strict=True)]
    if used[0] + 2 * used[1] < fullest[0] + 2 * fullest[1]:
        channels[:] = [channel._replace(stage=stage) for channel, stage in zip(channels, stages, strict=True)]


def _load(circuit: Circuit, channel: int) -> int:
    writer = circuit.channels[channel].writer
    return len(writer.units) if isinstance(writer, Relus) else int(isinstance(writer, Attend))


def _fullest(circuit: Circuit, stages: list[int]) -> list[int]:
    """The most hidden units in one MLP, and the most value dimensions in one attention."""
    loads: Counter[int] = Counter()
    for channel, stage in enumerate(stages):
        loads[stage] += _load(circuit, channel)
    return [max((load for stage, load in loads.items() if stage % 2 == kind), default=0) for kind in (0, 1)]


def _most_urgent_first(circuit: Circuit, readers: list[list[int]], latest: list[int], room: list[int]) -> list[int]:
    """A stage for each channel. A stage takes the ready writes that fit its room, and all that cannot wait."""
    stages = [0] * len(latest)
    waiting = Counter(reader for listed in readers for reader in listed)
    ready: tuple[list[tuple[int, int]], ...] = ([], [])  # heaps of (latest stage, channel), for MLPs and for attention
    for channel, stage in enumerate(latest):
        if stage and not waiting[channel]:  # it reads only constants
            heapq.heappush(ready[stage % 2], (stage, channel))
    written = [channel for channel, stage in enumerate(latest) if stage == 0]
    for stage in range(1, 2 * circuit.layers + 1):
        for reader in (reader for channel in written for reader in readers[channel]):
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready[latest[reader] % 2], (latest[reader], reader))
        heap, free, written = ready[stage % 2], room[stage % 2], []
        while heap and (heap[0][0] == stage or _load(circuit, heap[0][1]) <= free):
            written.append(channel := heapq.heappop(heap)[1])
            stages[channel] = stage
            free -= _load(circuit, channel)
    return stages
