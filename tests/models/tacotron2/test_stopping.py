import numpy as np
import pytest

from melserve.models.tacotron2.stopping import StopRule


def rule(**fields):
    defaults = {"threshold": None, "max_steps": 100, "guard": False, "last_sound": 3}
    return StopRule(**defaults | fields, step_seconds=0.2)


@pytest.mark.parametrize(
    ("fields", "logits", "peaks", "expected"),
    [
        ({}, [-1, 0, 1, 1], [0, 0, 0, 0], (3, "gate")),  # greater than, not equal to
        ({}, [-1, -1], [0, 3], None),
        ({"max_steps": 2}, [-1, 1], [0, 0], (2, "gate")),
        ({"max_steps": 2}, [-1, -1, 1], [0, 0, 0], (2, "max_steps")),
        ({"guard": True}, [1, 1, 1], [0, 2, 3], (3, "gate")),
        ({"guard": True, "threshold": 0.5}, [1, 1, 1], [0, 2, 3], (1, "gate")),
        ({"guard": True}, [-1] * 6, [0, 3, 3, 4, 4, 4], (4, "attention")),
        ({"threshold": 0}, [-500], [0], (1, "gate")),
        ({"threshold": 1}, [500], [0], None),
        ({"has_gate": False}, [1] * 4, [3] * 4, (3, "attention")),
        ({"min_steps": 2}, [1, 1], [0, 0], (2, "gate")),
    ],
)
def test_where_a_row_ends(fields, logits, peaks, expected):
    assert rule(**fields).find(np.array(logits, np.float32), np.array(peaks)) == expected


def test_only_guarded_attention_that_is_stuck_gets_a_push():
    stuck, moving = np.array([1] * 7), np.arange(7)
    assert rule(guard=True, last_sound=20).next_peak(stuck) > 1
    assert rule(guard=True, last_sound=20).next_peak(moving) == 6
    assert rule(last_sound=20).next_peak(stuck) == 1
