"""Extract Kokoro's weights from its ONNX file, with the speakers' styles, for `teacher.py`."""

import argparse
import re
from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import Tensor

from recipes import kokoro

MAX_FP32_ELEMENTS = 10_000  # larger tensors are stored in fp16
MAX_STYLE_ROWS = 256
PREFIXES = re.compile(r"^(decoder\.decoder|encoder\.predictor|encoder)\.")


def normalize_name(name: str) -> str:
    """Return a module path from the name of an initializer or from the scope of a node."""
    name = PREFIXES.sub("", name.strip("/").replace("/", "."))
    name = re.sub(r"albert_layer_groups\.0\.albert_layers\.0", "layer", name)
    return re.sub(r"\b(cnn\.\d|asr_res)\.\1\b", r"\1", name)


def convert_lstm(scope: str, inputs: Tensor, hidden: Tensor, biases: Tensor) -> dict[str, Tensor]:
    """Return `nn.LSTM`'s tensors. ONNX orders the gates i, o, f, c, and torch i, f, c, o."""
    input_biases, hidden_biases = biases.chunk(2, 1)
    tensors = {
        "weight_ih": inputs,
        "weight_hh": hidden,
        "bias_ih": input_biases,
        "bias_hh": hidden_biases,
    }
    return {
        f"{scope}.{name}_l0{suffix}": direction.unflatten(0, (4, -1))[[0, 2, 3, 1]].flatten(0, 1)
        for name, tensor in tensors.items()
        for direction, suffix in zip(tensor, ("", "_reverse"), strict=True)
    }


def extract_weights(graph: onnx.GraphProto) -> dict[str, Tensor]:
    """Return the weights by module path. An unnamed tensor takes its node's scope."""
    tensors = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in graph.initializer
    }
    weights = {normalize_name(name): tensors[name] for name in tensors if PREFIXES.match(name)}
    for node in graph.node:
        scope = normalize_name(node.name.rpartition("/")[0])
        if node.op_type == "LSTM":
            weights |= convert_lstm(scope, *(tensors[name] for name in node.input[1:4]))
        elif node.op_type in ("Conv", "ConvTranspose"):
            weights[f"{scope}.weight"] = tensors[node.input[1]]
        elif node.op_type == "MatMul" and node.input[1] in tensors:
            # Only the first use is kept: ALBERT applies the same matrices in every layer.
            weights[f"{scope}.weight"] = tensors.pop(node.input[1]).T
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("styles", type=Path, nargs="+", help="SPEAKER.bin files")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    weights = extract_weights(onnx.load(kokoro.download_model()).graph)
    for path in options.styles:
        weights[f"styles.{path.stem}"] = torch.tensor(kokoro.read_styles(path)[:MAX_STYLE_ROWS])
    stored = {
        name: (tensor.half() if tensor.numel() > MAX_FP32_ELEMENTS else tensor).contiguous().clone()
        for name, tensor in weights.items()
    }
    save_file(stored, options.out)


if __name__ == "__main__":
    main()
