"""Export the bundled voices' stages into the package, and remove outdated graphs."""

import torch

from melserve.models.loading import BUNDLED_VOICES, load_voice
from melserve.models.stages import RecurrentStage
from melserve.service.engine.backends.device import core_count
from melserve.service.engine.backends.onnx import graphs
from melserve.service.engine.backends.onnx.export import example_inputs
from melserve.service.engine.backends.onnx.lowering import Lowered
from melserve.service.engine.preparation import stages_of


@torch.no_grad()
def main() -> None:
    wanted = {}
    for voice in map(stages_of, map(load_voice, BUNDLED_VOICES)):
        for stage in (*voice.network, voice.vocode):
            *inputs, last = example_inputs(stage)[0]
            steps = last[:, None] if isinstance(stage, RecurrentStage) else last
            wanted[graphs.places_of(stage)[0]] = Lowered(stage.eval(), [(*inputs, steps)])
    graphs.BUNDLED.mkdir(exist_ok=True)
    missing = [path for path in wanted if not path.exists()]
    exported = graphs.export([wanted[path] for path in missing], core_count())
    for path, graph in zip(missing, exported, strict=True):
        path.write_bytes(graph.packed())
    for path in set(graphs.BUNDLED.iterdir()) - wanted.keys():
        path.unlink()


if __name__ == "__main__":
    main()
