import pytest
import torch

from recipes.distillation.export_teacher import convert_lstm
from recipes.distillation.manifest import Prompt
from recipes.distillation.synthesis import Row, add_scaled_copies, iter_batches


def create_row(prompt_index, frame_count):
    ramp = torch.linspace(0, 1, frame_count)[:, None]
    return Row(prompt_index, 1.0, frame_count, torch.zeros(1), (ramp,))


def test_iter_batches_uses_smallest_bucket_and_drops_overlong_rows():
    frame_counts = [100, 129, 128, 961, 960, 50, 10]
    rows = [create_row(index, count) for index, count in enumerate(frame_counts)]
    batches = [
        (length, [row.frame_count for row in batch]) for length, batch in iter_batches(rows, 400)
    ]
    assert sorted(batches) == [(128, [10]), (128, [100, 128, 50]), (192, [129]), (960, [960])]


def test_add_scaled_copies_keeps_originals_and_skips_rising_questions():
    prompts = [Prompt("af_heart", "", [], [], [], index % 2 == 1) for index in range(400)]
    rows = list(add_scaled_copies((create_row(index, 200) for index in range(400)), prompts))
    assert [row.prompt_index for row in rows if row.speed == 1] == list(range(400))
    copies = [row for row in rows if row.speed != 1]
    assert min(row.speed for row in copies) < 1 < max(row.speed for row in copies)
    for row in copies:
        assert not prompts[row.prompt_index].has_rise
        assert len(row.sequences[0]) == row.frame_count == pytest.approx(200 / row.speed)


def test_convert_lstm_reorders_onnx_gates():
    gates = torch.arange(4.0).repeat(2, 1)  # input, output, forget, cell; two directions
    weights = convert_lstm("lstm", gates[..., None], gates[..., None], gates.repeat(1, 2))
    lstm = torch.nn.LSTM(1, 1, bidirectional=True)
    torch.nn.ModuleDict({"lstm": lstm}).load_state_dict(weights)
    assert all(weight.flatten().tolist() == [0, 2, 3, 1] for weight in lstm.parameters())
