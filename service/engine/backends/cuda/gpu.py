"""All the calls into CUDA: a stream for each kind of stage, and graphs that are never destroyed."""

import threading
from collections.abc import Callable
from functools import cache

import torch

HOST_BUFFER_BYTES = 2**26  # for each stream: the inputs and outputs of whichever graph runs
# Past either of these, nothing more is captured.
MAX_SCRATCH_BYTES = 2**32
MAX_GRAPHS = 2**12


class StageStream:
    """The stream, scratch pool and pinned buffer that all stages of one name share.

    Whoever replays a graph holds `lock` until the outputs have been read from `host_buffer`.
    Different streams share no memory, so their graphs run at the same time.
    """

    def __init__(self, device: torch.device, priority: int) -> None:
        self.lock = threading.Lock()
        self._stream = torch.cuda.Stream(device, priority)
        # A stream takes no replays during a capture, so captures have a stream of their own.
        self.capture_stream = torch.cuda.Stream(device, priority)
        self.pool = torch.cuda.graph_pool_handle()
        is_pinned = device.type == "cuda"
        self.host_buffer = torch.empty(HOST_BUFFER_BYTES, dtype=torch.uint8, pin_memory=is_pinned)
        self._finished = torch.cuda.Event(blocking=True)  # by default a wait would spin on a core

    def run(self, launch: Callable[[], object]) -> None:
        """Call `launch` on the stream, and wait until the device has finished its work."""
        with torch.cuda.stream(self._stream):
            launch()
        self._finished.record(self._stream)
        self._finished.synchronize()


class Gpu:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.capture_lock = threading.RLock()  # held while a voice is compiled
        # Destroying a graph frees its stream's cuBLAS workspace, which the others still use
        # (pytorch/pytorch#193402). So they stay here, even those of a voice that has gone.
        self.graphs: list[torch.cuda.CUDAGraph] = []
        self.scratch_bytes = 0
        total_bytes = torch.cuda.get_device_properties(device).total_memory
        self.max_scratch_bytes = min(MAX_SCRATCH_BYTES, total_bytes // 4)
        self._streams: dict[str, StageStream] = {}

    def get_stream(self, stage_name: str) -> StageStream:
        if stage_name not in self._streams:
            # A vocoder's long kernels fill the card, so the other stages' short ones go first.
            priority = 0 if stage_name == "vocoder" else -1
            self._streams[stage_name] = StageStream(self.device, priority)
        return self._streams[stage_name]

    def capture_graph(
        self, run: Callable[[], None], stream: StageStream, scratch_bytes: int
    ) -> torch.cuda.CUDAGraph | None:
        """Capture `run`, which needs `scratch_bytes`. Return None if a limit forbids that.

        A capture launches nothing and waits for nothing, so other graphs go on being replayed.
        """
        is_too_large = self.scratch_bytes + scratch_bytes > self.max_scratch_bytes
        if is_too_large or len(self.graphs) >= MAX_GRAPHS:
            return None
        graph = torch.cuda.CUDAGraph()
        self.graphs.append(graph)
        with torch.cuda.stream(stream.capture_stream):
            reserved_bytes = torch.cuda.memory_reserved(self.device)
            graph.capture_begin(stream.pool, "thread_local")
            try:
                run()
            finally:
                graph.capture_end()
                self.scratch_bytes += torch.cuda.memory_reserved(self.device) - reserved_bytes
        return graph

    def measure_peak_bytes(self, run: Callable[[], object]) -> int:
        torch.cuda.reset_peak_memory_stats(self.device)
        allocated_bytes = torch.cuda.memory_allocated(self.device)
        run()
        return torch.cuda.max_memory_allocated(self.device) - allocated_bytes


@cache
def get_gpu(device: torch.device) -> Gpu:
    """Return the device's one `Gpu`. It lasts as long as the process, since its graphs must."""
    return Gpu(device)
