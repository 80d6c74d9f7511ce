"""Real Fourier transforms over the last axis, with no complex type, which ONNX lacks.

Both take part in torch's function overriding, so that a backend can bring its own.
"""

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function


@wrap_torch_function(lambda samples: (samples,))
def real_fft(samples: Tensor) -> tuple[Tensor, Tensor]:
    """The real and the imaginary parts."""
    spectrum = torch.fft.rfft(samples)
    return spectrum.real, spectrum.imag


@wrap_torch_function(lambda real, imaginary: (real, imaginary))
def inverse_real_fft(real: Tensor, imaginary: Tensor) -> Tensor:
    samples: Tensor = torch.fft.irfft(torch.complex(real, imaginary))
    return samples
