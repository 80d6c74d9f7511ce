import pytest
from pydantic import ValidationError

from melserve.models.training.settings import Hyperparameters
from melserve.models.validation import format_validation_error
from melserve.service.request import SynthesisRequest


@pytest.mark.parametrize(
    ("model", "fields", "expected"),
    [
        (Hyperparameters, {"loss": {"Mel": 1}}, "loss.Mel: unknown field"),
        (SynthesisRequest, {"text": ["a", 1]}, "text[1]: Input should be a valid string"),
        (SynthesisRequest, {"lexicon": {"secret": 1}}, "lexicon: Input should be a valid string"),
        (SynthesisRequest, {"\ud83d": 1}, "Input should be a valid string, unable to parse"),
    ],
)
def test_format_validation_error_names_field(model, fields, expected):
    with pytest.raises(ValidationError) as raised:
        model.model_validate(fields)
    assert str(format_validation_error(raised.value)).startswith(expected)
