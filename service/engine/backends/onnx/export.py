"""From a stage to its ONNX graph, which names the weights and holds none.

It runs as a process of its own, since the exporter takes seconds of the interpreter and hundreds
of megabytes for good: pickled stages come in on standard input, and their graphs go out.
"""

import os
import pickle
import sys

import onnx
import torch
from onnx import helper
from onnxscript import ir, optimizer

from melserve.models.stages import RecurrentStage, Stage
from melserve.service.engine.backends.onnx.lowering import Lowered

OPSET = 20
FOLDED_SIZE = 64  # larger constants stay as their formulas, which keeps a graph small


def example_inputs(stage: Stage) -> tuple[tuple[torch.Tensor, ...], tuple[dict[int, object], ...]]:
    """The values do not matter, and each varying axis has a size of its own."""
    sizes: dict[int | str, int] = {}
    tensors, varying = [], []
    for own_axes, dtype in stage.inputs.values():
        axes = ("batch", *own_axes)
        named = {at: axis for at, axis in enumerate(axes) if isinstance(axis, str)}
        for name in named.values():
            sizes.setdefault(name, 3 + 34 * len(sizes))
        tensors.append(torch.ones([sizes.get(axis) or int(axis) for axis in axes], dtype=dtype))
        varying.append(dict.fromkeys(named, torch.export.Dim.DYNAMIC))
    return tuple(tensors), tuple(varying)


def _repeat(graph: onnx.GraphProto, stage: RecurrentStage) -> onnx.GraphProto:
    """One step's graph as the body of a Scan, so that a whole run of steps is one call."""
    constants, looped = graph.input[: -stage.state_size - 1], graph.input[-stage.state_size - 1 :]
    stacked = len(graph.output) - stage.state_size

    def outside(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(
            f"{value.name}.all", value.type.tensor_type.elem_type, None
        )

    inputs, outputs = [*map(outside, looped)], [*map(outside, graph.output)]
    changing, once, each_step = {value.name for value in looped}, [], []
    for node in graph.node:
        if changing.isdisjoint(node.input):
            once.append(node)
        else:
            each_step.append(node)
            changing.update(node.output)
    scan = helper.make_node(
        "Scan",
        [value.name for value in inputs],
        [value.name for value in outputs],
        body=helper.make_graph(each_step, "step", looped, graph.output),
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_output_axes=[1] * stacked,
    )
    return helper.make_graph(
        [*once, scan], "steps", [*constants, *inputs], outputs, graph.initializer
    )


def export(lowered: Lowered) -> tuple[list[str], bytes]:
    """The names of the weights that the graph needs, and the graph."""
    stage, weights = lowered.stage, lowered.weights()
    inputs, varying = example_inputs(stage)
    with torch.no_grad():
        program = torch.onnx.export(
            lowered.eval(),
            inputs,
            dynamic_shapes=(varying,),
            input_names=list(stage.inputs),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for name in sorted(weights.keys() & graph.initializers.keys()):
        value = graph.initializers.pop(name)
        value.const_value = None  # as an input, it cannot be folded into a constant
        graph.inputs.append(value)
    optimizer.optimize(program.model, input_size_limit=FOLDED_SIZE, output_size_limit=FOLDED_SIZE)
    model: onnx.ModelProto = ir.to_proto(program.model)
    _name_weights(model.graph, len(stage.inputs))
    if isinstance(stage, RecurrentStage):
        model.graph.CopyFrom(_repeat(model.graph, stage))
    names = [constant.name for constant in model.graph.initializer if constant.external_data]
    return names, model.SerializeToString()


def _name_weights(graph: onnx.GraphProto, inputs: int) -> None:
    """The inputs past that count become constants whose values the loader gives."""
    used = {name for node in graph.node for name in node.input}
    for value in graph.input[inputs:]:
        if value.name in used:
            kind = value.type.tensor_type
            constant = graph.initializer.add(name=value.name, data_type=kind.elem_type)
            constant.dims.extend(axis.dim_value for axis in kind.shape.dim)
            constant.data_location = onnx.TensorProto.EXTERNAL
            constant.external_data.add(key="location", value="given")
    del graph.input[inputs:], graph.metadata_props[:]
    for part in (*graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info):
        del part.metadata_props[:]  # tracebacks, with the paths of the machine that exported it


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)  # whatever the exporter prints must not get among them
        pickle.dump([export(lowered) for lowered in pickle.load(sys.stdin.buffer)], results)
