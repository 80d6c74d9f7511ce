"""Where a stage's graph comes from: the package, else the cache, else an export.

A graph holds no weights, so it serves every voice of its shape. None is ever read from a voice.
`make graphs` renews those in the package.
"""

import gzip
import inspect
import io
import json
import logging
import os
import pickle
import subprocess
import sys
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock

from melserve.models import layers, stages
from melserve.models.atomic_files import replacing
from melserve.models.audio import fourier, mel
from melserve.models.cache import cache_path
from melserve.models.stages import Stage
from melserve.service.engine.backends.onnx.lowering import Lowered

logger = logging.getLogger(__name__)

HERE = Path(__file__).parent
BUNDLED = HERE / "bundled"
EXPORTER = ("export.py", "fourier.py", "int8.py", "lowering.py")


class OnnxGraph(NamedTuple):
    weights: list[str]  # the names that it needs values for
    content: bytes

    def packed(self) -> bytes:
        return gzip.compress(json.dumps(self.weights).encode() + b"\n" + self.content, mtime=0)


@cache
def _code(network_folder: Path) -> bytes:
    shared = [Path(inspect.getfile(module)) for module in (layers, stages, fourier, mel)]
    paths = [*sorted(network_folder.glob("*.py")), *shared, *(HERE / name for name in EXPORTER)]
    return "".join(path.read_text("utf-8") for path in paths).encode()


def places_of(stage: Stage) -> tuple[Path, Path]:
    """In the package and in the cache. Each is named after all that the graph is made from."""
    sources = (
        _code(Path(inspect.getfile(type(stage))).parent),
        f"{stage.name} {stage.structure}".encode(),
    )
    bundled = BUNDLED / f"{stage.name}-{cache_path('graphs', *sources).name}.gz"
    return bundled, cache_path("graphs", *sources, torch.__version__.encode())


def _read(path: Path) -> OnnxGraph | None:
    """A damaged file fails its checksum, and counts as missing."""
    try:
        names, _, content = gzip.decompress(path.read_bytes()).partition(b"\n")
        return OnnxGraph(json.loads(names), content)
    except (OSError, EOFError, ValueError, zlib.error):
        return None


def _blank(shape: Sequence[int], dtype: torch.dtype, is_parameter: bool) -> torch.Tensor:
    tensor = torch.empty(shape, dtype=dtype)
    return torch.nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor


class _ShapePickler(pickle.Pickler):
    """An export reads no weight's values, so they need not be copied to it."""

    def reducer_override(self, item: object) -> Any:
        if not isinstance(item, torch.Tensor):
            return NotImplemented
        return _blank, (item.shape, item.dtype, isinstance(item, torch.nn.Parameter))


def _export_in_one_process(batch: Sequence[Lowered]) -> list[OnnxGraph]:
    _ShapePickler(shapes := io.BytesIO()).dump(batch)
    command = [sys.executable, "-P", "-m", f"{__package__}.export"]
    # Torch's compiler, which writes nothing here, would want a writable temporary folder.
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "TORCHINDUCTOR_CACHE_DIR": str(HERE)}
    ended = subprocess.run(
        command, input=shapes.getvalue(), capture_output=True, env=os.environ | variables
    )
    if ended.returncode:
        raise ChildProcessError(ended.stderr.decode(errors="replace")[-2000:])
    return [OnnxGraph(*parts) for parts in pickle.loads(ended.stdout)]


def export(batch: Sequence[Lowered], processes: int) -> list[OnnxGraph]:
    count = max(1, min(processes, len(batch)))
    with ThreadPoolExecutor(count) as pool:
        parts = list(pool.map(_export_in_one_process, [batch[at::count] for at in range(count)]))
    return [parts[at % count][at // count] for at in range(len(batch))]


def _find_graph(lowered: Lowered) -> OnnxGraph | None:
    return next(filter(None, map(_read, places_of(lowered.stage))), None)


def graphs_of(wanted: Sequence[Lowered], processes: int) -> list[OnnxGraph | None]:
    graphs = [_find_graph(lowered) for lowered in wanted]
    if all(graphs):
        return graphs
    # One process exports, and the others then find its graphs in the cache.
    with ExitStack() as stack:
        with suppress(OSError):  # _keep reports a cache that is not writable
            stack.enter_context(FileLock(cache_path("locks", b"export")))
        return _export_missing_graphs(wanted, processes)


def _export_missing_graphs(wanted: Sequence[Lowered], processes: int) -> list[OnnxGraph | None]:
    found = {own: _find_graph(own) for own in wanted}
    if missing := [own for own, graph in found.items() if graph is None]:
        logger.info("exporting a new shape of network to ONNX, which takes up to a minute, once")
        try:
            exported = dict(zip(missing, export(missing, processes), strict=True))
            found |= exported
            _keep(exported)
        except OSError as error:
            logger.warning("no fast path, since the export to ONNX failed: %s", error)
    return list(found.values())


def _keep(graphs: Mapping[Lowered, OnnxGraph]) -> None:
    try:
        for lowered, graph in graphs.items():
            with replacing(places_of(lowered.stage)[1]) as draft:
                draft.write_bytes(graph.packed())
    except OSError as error:
        logger.warning("the next start must export again; make MELSERVE_CACHE writable: %s", error)
