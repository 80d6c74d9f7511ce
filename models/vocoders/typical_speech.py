"""ESPnet's mel convention, and a stand-in for statistics that a checkpoint has lost."""

from melserve.models.audio.mel import MelConvention, MelScale

ESPNET_MEL = MelConvention(min_hz=80, max_hz=7600, log="log10", floor=1e-10)

# Each band's mean and deviation over seven minutes of LJ Speech, in hundredths.
_MEANS = (
    225, 185, 160, 151, 141, 151, 152, 148, 153, 150, 146, 149, 149, 152, 160, 162, 168, 175, 178,
    188, 201, 203, 208, 211, 207, 213, 215, 220, 226, 230, 240, 246, 250, 250, 248, 246, 237, 235,
    235, 232, 229, 227, 230, 234, 237, 243, 241, 241, 241, 241, 241, 241, 239, 239, 240, 243, 250,
    255, 256, 251, 247, 245, 243, 246, 248, 251, 256, 259, 263, 274, 287, 301, 307, 307, 304, 303,
    300, 294, 284, 278,
)  # fmt: skip
_DEVIATIONS = (
    50, 74, 82, 79, 72, 76, 82, 84, 84, 83, 82, 79, 78, 79, 78, 78, 79, 78, 77, 78, 80, 81, 81, 81,
    81, 80, 79, 78, 77, 74, 74, 76, 75, 74, 75, 75, 75, 75, 75, 77, 77, 76, 76, 75, 73, 73, 74, 75,
    76, 77, 78, 79, 79, 80, 81, 80, 77, 75, 74, 74, 75, 76, 77, 78, 81, 81, 81, 81, 82, 83, 86, 89,
    91, 95, 96, 94, 92, 92, 94, 94,
)  # fmt: skip
LJ_SPEECH_SCALE = MelScale(
    mean=tuple(-mean / 100 for mean in _MEANS), std=tuple(std / 100 for std in _DEVIATIONS)
)
