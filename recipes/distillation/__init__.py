"""Distillation of Kokoro-82M into `en-fastspeech2` on one GPU."""
