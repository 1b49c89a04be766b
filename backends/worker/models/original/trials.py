"""Chooses the trials, runs the original on them, and measures how far rounding moves its results."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from backends.worker.models.nesting import flatten, unflatten
from backends.worker.models.original.examples import Call, dtype_name
from backends.worker.models.original.layers import as_numpy, named_layers, state_of, weights_of
from backends.worker.models.original.replaying import Replay
from backends.worker.models.original.state import State, as_input
from backends.worker.models.original.widths import Widths
from backends.worker.models.values import Chance, Values, generator, is_float, packed, random_state, reading, unpacked
from backends.worker.python.loading import summary
from lanewise.jobs.torch_models import Reading, Run, Subject, Tensor, Trial
from lanewise.spans import Span

_NUDGE_ULPS = 32
_HEAVY_ELEMENTS = 20_000_000


@dataclass(frozen=True)
class _Draw:
    label: str
    is_training: bool
    input_scale: float | None
    """None for the example's own values."""
    weight_scale: float = 1


# Small values bring out epsilons, and large ones clamps and approximations. A heavy model gets the first three.
_DRAWS = (
    _Draw("the example", False, None),
    _Draw("signed values", True, 1),
    _Draw("small values and weights", False, 0.003, 0.03),
    _Draw("small values and weights", True, 0.003, 0.03),
    _Draw("large values", False, 8),
)
_THIRD_CALL = _Draw("the example after other calls", False, None)

_Earlier = tuple[tuple[Tensor, ...], ...]
_Calls = tuple[list[Tensor], _Earlier]


class Original:
    def __init__(self, model: Callable[..., Any], call: Call, replay: Replay, seed: int) -> None:
        self._model, self._replay, self._seed = model, replay, seed
        self._arguments = call.described().arguments
        self._example = [packed(as_numpy(x), dtype_name(x)) for x in call.inputs]
        self._state = State(model)
        self.weights = weights_of(model)
        self.notes: list[str] = []

    def trials(self) -> Iterator[tuple[Trial, Run]]:
        first = self._measured(_DRAWS[0], self._example)
        yield first
        is_heavy = sum(math.prod(each.shape) for each in first[1].readings) > _HEAVY_ELEMENTS
        for draw in _DRAWS[1 : 3 if is_heavy else None]:
            # A logarithm or a probability may be defined only on values like the example's.
            choices = self._fresh(draw, is_signed=True), self._fresh(draw, is_signed=False), self._example
            yield from self._first_defined(draw, [(inputs, ()) for inputs in choices], _undefined(first[1]))
        if self.keeps_state:
            yield from self._first_defined(_THIRD_CALL, self._sequences(), _undefined(first[1]))

    def wide_lines(self, tree: Path) -> dict[str, Span]:
        self._reset(False, random_state(self.weights, self._seed, 1), 0)
        inputs = [_tensor(unpacked(x), x.dtype) for x in self._example]
        args, keywords = unflatten(self._arguments, inputs)
        widths = Widths(tree, inputs)
        with torch.no_grad(), self._replay.by(Chance(self._seed)), widths:
            self._model(*args, **keywords)
        return widths.first_lines

    @cached_property
    def keeps_state(self) -> bool:
        """In evaluation mode. What only training updates, as a norm's statistics, is compared after one call."""
        self._reset(False, random_state(self.weights, self._seed, 1), 0)
        state = State(self._model)
        self._call_for_state(self._example)
        return state.has_changed

    def _sequences(self) -> Iterator[_Calls]:
        """Best first. Integers may say where a cache is written, so the earlier calls get others if they can."""
        draws = (replace(_THIRD_CALL, label=f"call {number}") for number in (1, 2))
        first, second = (self._fresh(draw, is_signed=False) for draw in draws)
        integers = [number for number, x in enumerate(self._example) if "int" in x.dtype]
        for moved in dict.fromkeys([tuple(integers), *((number,) for number in integers), ()]):
            yield self._example, (tuple(_beyond(x) if n in moved else x for n, x in enumerate(first)), tuple(second))
        yield self._example, (tuple(first),)

    def _first_defined(self, draw: _Draw, choices: Iterable[_Calls], undefined: int) -> list[tuple[Trial, Run]]:
        fault = "is not finite"
        for inputs, earlier in choices:
            try:
                trial, run = self._measured(draw, inputs, earlier)
            except Exception as error:
                fault = f"raises ({summary(error)})"
                continue
            if _undefined(run) <= undefined:
                return [(trial, run)]
        mode = "training" if draw.is_training else "evaluation"
        self.notes.append(f"In {mode} mode on {draw.label} the original {fault}, so that trial was left out.")
        return []

    def _fresh(self, draw: _Draw, *, is_signed: bool) -> list[Tensor]:
        """Integers, labels and masks stay as they are."""
        inputs = []
        for number, tensor in enumerate(self._example):
            values, source = unpacked(tensor), generator(self._seed, draw.label, draw.is_training, number)
            if is_float(tensor.dtype) and len(np.unique(values.reshape(-1)[:4096])) >= min(values.size, 4):
                drawn = (
                    source.standard_normal(values.shape) if is_signed else values * source.uniform(0.5, 1, values.shape)
                )
                tensor = packed(np.where(np.isfinite(values), (draw.input_scale or 1) * drawn, values), tensor.dtype)
            inputs.append(tensor)
        return inputs

    def _measured(self, draw: _Draw, inputs: list[Tensor], earlier: _Earlier = ()) -> tuple[Trial, Run]:
        trial = Trial(draw.label, draw.is_training, draw.weight_scale, tuple(inputs), earlier=earlier)
        state = random_state(self.weights, self._seed, draw.weight_scale)
        (run, cotangents), (above, _), (below, _) = (self._run(trial, state, nudge) for nudge in (0, 1, -1))
        others = [{(each.subject, each.name, each.number): each for each in other.readings} for other in (above, below)]
        readings = (
            _with_own_error(each, *(other.get((each.subject, each.name, each.number)) for other in others))
            for each in run.readings
        )
        return replace(trial, cotangents=cotangents), replace(run, readings=tuple(readings))

    def _nudged(self, x: torch.Tensor, nudge: int) -> torch.Tensor:
        """Each element moves up or down by a few ulps, and the other way for the opposite `nudge`."""
        if not (nudge and x.is_floating_point() and x.numel()):
            return x
        steps = generator(self._seed, tuple(x.shape)).uniform(-1, 1, min(x.numel(), 65537))
        reach = torch.finfo(x.dtype).eps * (_NUDGE_ULPS if x.element_size() >= 4 else 1)
        factors = torch.from_numpy(1 + nudge * reach * steps).to(torch.promote_types(x.dtype, torch.float32))
        return (x * factors.repeat(-(-x.numel() // len(steps)))[: x.numel()].view(x.shape)).to(x.dtype)

    def _reset(self, is_training: bool, state: dict[str, Values], nudge: int) -> None:
        self._state.restore()
        if isinstance(self._model, torch.nn.Module):
            self._model.train(is_training)
        held = state_of(self._model)
        for weight in self.weights:
            name = weight.names[0]
            held[name].data = self._nudged(_tensor(state[name], weight.tensor.dtype), nudge if weight.spread else 0)

    def _call_for_state(self, inputs: Iterable[Tensor], nudge: int = 0) -> None:
        tensors = (self._nudged(_tensor(unpacked(x), x.dtype), nudge) for x in inputs)
        args, keywords = unflatten(self._arguments, tensors)
        with torch.no_grad(), self._replay.by(Chance(self._seed)):
            self._model(*args, **keywords)

    def _run(self, trial: Trial, state: dict[str, Values], nudge: int) -> tuple[Run, tuple[Tensor, ...]]:
        self._reset(trial.is_training, state, nudge)
        for earlier in trial.earlier:
            self._call_for_state(earlier, nudge)
        inputs = [self._nudged(_tensor(unpacked(x), x.dtype), nudge) for x in trial.inputs]
        inputs = [x.requires_grad_(x.is_floating_point()) for x in inputs]
        args, keywords = unflatten(self._arguments, map(as_input, inputs))
        chance = Chance(self._seed)
        readings: list[Reading] = []
        with self._replay.by(chance), self._reading_layers(readings, nudge):
            outputs, structure = flatten(self._model(*args, **keywords), torch.is_tensor)
        readings += (_reading("output", "", number, x) for number, x in enumerate(outputs))
        floats = [x for x in outputs if x.is_floating_point()]
        cotangents = [
            generator(self._seed, "cotangent", n).standard_normal(tuple(x.shape), np.float32)
            for n, x in enumerate(floats)
        ]
        sources: list[tuple[Subject, str, int, torch.Tensor]] = [
            ("input gradient", "", n, x) for n, x in enumerate(inputs)
        ]
        held = state_of(self._model)
        for name, tensor in ((weight.names[0], held[weight.names[0]]) for weight in self.weights):
            if isinstance(tensor, torch.nn.Parameter):
                sources.append(("weight gradient", name, 0, tensor))
            else:
                readings.append(_reading("state", name, 0, tensor))
        unsaved = {name: buffer for name, buffer in self._state.changed_buffers().items() if name not in held}
        readings += (_reading("state", name, 0, buffer) for name, buffer in unsaved.items())
        try:
            with self._replay.by(chance):
                readings += _gradients(floats, cotangents, [each for each in sources if each[3].requires_grad])
        except RuntimeError as error:
            self.notes.append(f"Gradients were left out where PyTorch raises for them ({summary(error)}).")
        return Run(structure, tuple(readings), chance.keep_rates), tuple(packed(np.asarray(x)) for x in cotangents)

    @contextlib.contextmanager
    def _reading_layers(self, readings: list[Reading], nudge: int) -> Iterator[None]:
        """What a layer with weights gives is nudged too. Only that breaks the ties that rounding may break."""
        counts: Counter[str] = Counter()

        def reader(name: str) -> Callable[..., Any]:
            def read(layer: Any, args: Any, result: Any) -> Any:
                for x in flatten(result, torch.is_tensor)[0]:
                    readings.append(_reading("layer", name, counts[name], x))
                    counts[name] += 1
                computes = type(layer).__module__.startswith("torch.") and any(
                    map(torch.is_tensor, layer.parameters(False))
                )
                return self._nudged(result, nudge) if computes and torch.is_tensor(result) else result

            return read

        with contextlib.ExitStack() as hooks:
            for name, layer in named_layers(self._model)[1:]:
                hooks.enter_context(layer.register_forward_hook(reader(name)))
            yield


def _tensor(values: Values, dtype: str) -> torch.Tensor:
    return torch.tensor(values).to(getattr(torch, dtype))


def _beyond(integers: Tensor) -> Tensor:
    """The run of values that follows its own."""
    values = unpacked(integers)
    return packed(np.asarray(values + np.ptp(values) + 1, values.dtype)) if values.size else integers


def _reading(subject: Subject, name: str, number: int, tensor: torch.Tensor) -> Reading:
    return reading(subject, name, number, as_numpy(tensor), dtype_name(tensor))


def _gradients(
    outputs: list[torch.Tensor], cotangents: list[Values], sources: list[tuple[Subject, str, int, torch.Tensor]]
) -> Iterator[Reading]:
    terms = [
        (x * torch.tensor(weights).to(x.dtype)).sum()
        for x, weights in zip(outputs, cotangents, strict=True)
        if x.requires_grad
    ]
    if not (terms and sources):
        return
    slopes = torch.autograd.grad(terms, [source[3] for source in sources], allow_unused=True)
    for (subject, name, number, source), slope in zip(sources, slopes, strict=True):
        yield _reading(subject, name, number, torch.zeros_like(source) if slope is None else slope.to_dense())


def _undefined(run: Run) -> int:
    return sum(int((~np.isfinite(unpacked(each.sample))).sum()) for each in run.readings if each.subject == "output")


def _with_own_error(middle: Reading, above: Reading | None, below: Reading | None) -> Reading:
    """The second difference cancels the smooth response to the nudge. That leaves rounding, and the jumps at any ReLU,
    maximum or routing choice that was too close to call. The first difference adds the response to one ulp."""
    if not (above and below and middle.shape == above.shape == below.shape):
        return middle
    wide = np.complex128 if "complex" in middle.dtype else np.float64
    at, up, down = (unpacked(each.sample).astype(wide) for each in (middle, above, below))
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.abs(up + down - 2 * at) + np.abs(up - down) / _NUDGE_ULPS
        return replace(middle, own_error=packed(np.nan_to_num(np.asarray(error, np.float32), posinf=0)))
