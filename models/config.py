"""The base of every stored setting."""

from pydantic import BaseModel, ConfigDict


class Config(BaseModel):
    """Immutable and hashable; an unknown key is an error, so that a typo cannot pass."""

    model_config = ConfigDict(extra="forbid", frozen=True)
