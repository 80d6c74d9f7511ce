"""A stage's copy for the GPU, with each weight in the type and the layout that its kernel reads."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from melserve.models.layers import TimeConv
from melserve.models.stages import Stage
from melserve.service.engine.backends.eager import disable_tf32


def get_weights(stage: Stage) -> list[Tensor]:
    return [*stage.parameters(), *stage.buffers()]


def run_stage(stage: Stage, precision: str, *inputs: Tensor) -> list[Tensor]:
    """Run `stage` in `precision`, fp16 or fp32. No output is in fp16."""
    autocast = torch.autocast(
        inputs[0].device.type, torch.float16, enabled=precision == "fp16", cache_enabled=False
    )
    with disable_tf32(), autocast:
        outputs = stage.run(*inputs)
    return [output.float() if output.dtype == torch.float16 else output for output in outputs]


class DepthwiseConv(TimeConv):
    """Runs on torch's own kernel. cuDNN takes about 0.3 s to prepare one for each new shape."""

    def forward(self, input: Tensor) -> Tensor:
        output = torch._convolution(
            input.mT.to(self.weight.dtype),
            self.weight,
            self.bias,
            stride=[1],
            padding=[self.kernel_size[0] // 2],
            dilation=[1],
            transposed=False,
            output_padding=[0],
            groups=self.groups,
            benchmark=False,
            deterministic=False,
            cudnn_enabled=False,
            allow_tf32=False,
        )
        return output.mT.contiguous()


def _get_address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class _StorageTracer(TorchDispatchMode):
    """Collects the addresses of the storages that operators read, and that they cast to fp16."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.read: set[int] = set()
        self.cast: set[int] = set()

    def __torch_dispatch__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        output = function(*arguments, **(options or {}))
        self.read.update(
            _get_address(leaf) for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)
        )
        is_cast = function.overloadpacket in (torch.ops.aten.to, torch.ops.aten._to_copy)
        if is_cast and output.dtype == torch.float16:
            self.cast.add(_get_address(arguments[0]))
        return output


def convert_stage(stage: Stage, precision: str, example: Sequence[Tensor]) -> Stage:
    """Return a copy of `stage` whose calls convert no weight.

    One call on `example` shows which weights autocast converts, and these are stored in fp16. A
    stage refers to its whole network, so the weights that the call does not read are dropped.
    """
    converted = copy.deepcopy(stage)
    for module in converted.modules():
        if isinstance(module, nn.LSTM):
            module.flatten_parameters()
        elif isinstance(module, TimeConv) and module.groups > 1:
            module.__class__ = DepthwiseConv
        elif isinstance(module, TimeConv):  # cuDNN would transpose it to channels-last each time
            module.weight.data = module.weight.data.mT.contiguous().mT
    with torch.inference_mode(), _StorageTracer() as tracer:
        run_stage(converted, precision, *example)
    for weight in get_weights(converted):
        if _get_address(weight) in tracer.cast:
            weight.data = weight.data.half()
        elif _get_address(weight) not in tracer.read:
            weight.data = weight.new_empty(0)
    return converted
