import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from melserve.service.engine.windows import Frames, next_window

seeded = settings(derandomize=True, database=None, deadline=None)


@seeded
@given(
    st.lists(st.integers(1, 50), min_size=1, max_size=10),
    st.one_of(st.none(), st.integers(0, 12)),
    st.integers(1, 30),
)
def test_windows_cover_each_frame_once_with_its_whole_context(arrivals, context, size):
    total, available, done = sum(arrivals), 0, 0
    reach = total if context is None else context
    for count in arrivals:
        available += count
        while done < total and (available == total or available >= done + size + reach):
            window = next_window(done, available, available == total, context, size)
            assert window.start == done < window.stop and window.last <= available
            assert window.first == max(0, done - reach)
            assert window.last == min(total, window.stop + reach)
            done = window.stop
    assert done == total


def test_frames_keep_their_places_as_the_first_are_forgotten():
    frames = Frames(1)
    for start in range(0, 30, 10):
        frames.extend(np.arange(start, start + 10, dtype=np.float32)[:, None])
        assert frames.between(start + 2, start + 5).ravel().tolist() == [
            *range(start + 2, start + 5)
        ]
    assert len(frames) == 30
