"""What is refused, and how, once a file has been read."""

import shutil

import pytest
import torch

from melserve.models.audio.mel import mel_spectrogram
from melserve.models.errors import InputError, VoiceError
from melserve.models.importers.espnet.text import text_of
from melserve.models.importers.files.documents import read_document
from melserve.models.importers.toolkit_config import ToolkitConfig
from melserve.models.loading import load_vocoder, load_voice
from melserve.models.text.frontend import FrontEnd
from melserve.service.commands import import_voice
from melserve.service.settings import ImportSettings
from tests.models.checkpoints import real_checkpoints, recorded, replace_text, rewrite

ESPNET_CONFIG = "exp/tts_train/config.yaml"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gst.tokens": torch.ones(3)}, "unused weight gst.tokens"),
        ({"decoder.gate_layer.bias": None}, "lacks the weight decoder.gate_layer.bias"),
        ({"postnet.convolutions.2.0.bias": None}, "lacks the weight postnet.convolutions.2.0.bias"),
        (
            {"postnet.convolutions.1.0.weight": torch.ones(7, 7, 3)},
            r"1.0.weight has shape \[7, 7, 3",
        ),
        ({"embedding.weight": torch.full((38, 8), torch.nan)}, "not finite in embedding.weight"),
        ({"encoder.convolutions.0.0.weight": torch.ones(8)}, "cannot read .* as torchaudio"),
    ],
)
def test_weights_that_do_not_fit(changes, message, tmp_path):
    path = recorded("torchaudio-characters", tmp_path) / "tacotron2.pth"
    with pytest.raises(VoiceError, match=message):
        load_voice(rewrite(path, lambda weights: weights.update(changes)))


@pytest.mark.parametrize(
    ("name", "config", "old", "new", "message"),
    [
        ("espnet-tacotron2", ESPNET_CONFIG, "tts: tacotron2", "tts: vits", "tts: 'vits'"),
        ("espnet-tacotron2", ESPNET_CONFIG, "adim: 6", "atype: forward", "tts_conf.atype"),
        ("espnet-tacotron2", ESPNET_CONFIG, "adim: 6", "use_gst: true", "tts_conf.use_gst"),
        ("espnet-tacotron2", ESPNET_CONFIG, "- AH0\n", "", "symbols"),
        ("espnet-tacotron2", ESPNET_CONFIG, "hop_length: 256", "hop_length: 0", "hop"),
        ("espnet-conformer-legacy", ESPNET_CONFIG, "aheads: 2", "aheads: 3", "3 heads"),
        ("coqui-tacotron2-gradual", "config.json", '"original"', '"graves"', "attention_type"),
        ("speechbrain-tacotron2", "hyperparams.yaml", "bands: 10", "power: 2", "power"),
    ],
)
def test_unsupported_variants(name, config, old, new, message, tmp_path):
    files = recorded(name, tmp_path)
    replace_text(files / config, old, new)
    with pytest.raises(VoiceError, match=message):
        load_voice(str(files))


def test_strides_must_make_the_hop(tmp_path):
    files = recorded("jik876-narrow-v3", tmp_path)
    replace_text(files / "config.json", "256", "300")
    with pytest.raises(VoiceError, match="256 samples a frame, but its hop is 300"):
        load_vocoder(str(files))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"model": torch.nn.Linear(2, 2)}, "whole pickled network"),
        ({"mpd": {"weight": torch.ones(1)}}, "its keys: mpd"),
        ({"backbone.embed.weight": torch.ones(1)}, "first weight is backbone.embed.weight"),
    ],
)
def test_other_networks(content, message, tmp_path):
    torch.save(content, tmp_path / "file")
    with pytest.raises(VoiceError, match=message):
        load_voice(str(tmp_path / "file"))


@pytest.mark.parametrize(
    ("name", "file", "hint"),
    [
        ("espnet-tacotron2", ESPNET_CONFIG, "config"),
        ("transformers-speakers", "vocab.json", "vocab"),
    ],
)
def test_a_missing_file_can_be_named_by_a_hint(name, file, hint, tmp_path):
    files = recorded(name, tmp_path)
    config = load_voice(str(files)).config
    moved = (files / file).rename(tmp_path / (files / file).name)
    with pytest.raises(VoiceError, match=f"{moved.name}.*hint {hint}=PATH"):
        load_voice(str(files))
    assert load_voice(str(files), hints={hint: str(moved)}).config == config


def test_a_vocoder_without_its_config_is_assumed_to_be_usual(tmp_path, caplog):
    files = recorded("jik876-narrow-v3", tmp_path)
    config = load_vocoder(str(files)).config
    (files / "config.json").unlink()
    assert load_vocoder(str(files)).config == config
    assert "assuming the usual dilations" in caplog.text


def test_only_its_name_shows_torchaudios_other_mel(tmp_path, caplog):
    path = recorded("torchaudio-characters", tmp_path) / "tacotron2.pth"
    renamed = path.rename(path.with_stem("tacotron2_english_1500_epochs_wavernn_ljspeech"))
    assert load_voice(str(renamed)).config.mel.hop == 275
    assert "WaveRNN" in caplog.text


def test_the_untrained_speaker_is_not_the_default(tmp_path):
    voice = load_voice(str(recorded("espnet-transformer", tmp_path) / "pack.zip"))
    assert voice.config.speakers == ("ann", "bob", "<unk>")


def test_a_real_espnet_token_list():
    path = real_checkpoints() / "configs/espnet2-trained/ljspeech-jets/config.yaml"
    text = text_of(ToolkitConfig(read_document(path), path.name))
    tokens = FrontEnd(text).transcript("This is a test.").tokens
    assert tokens == [9, 12, 6, 12, 11, 2, 4, 15, 6, 4, 33, 77]


def test_real_configs_around_small_weights(tmp_path):
    configs = real_checkpoints() / "configs"
    files = recorded("espnet-tacotron2", tmp_path)
    table = {"tts.enc.embed.weight": torch.ones(78, 6)}
    path = rewrite(files / "exp/tts_train/9epoch.pth", lambda weights: weights.update(table))
    trained = configs / "espnet2-trained"
    config = load_voice(
        path, hints={"config": f"{trained}/mailabs-judy-tacotron2/config.yaml"}
    ).config
    assert (config.mel.sample_rate, config.network.inference_dropout) == (16000, 0.5)
    with pytest.raises(VoiceError, match="tts: 'jets'"):
        load_voice(path, hints={"config": f"{trained}/ljspeech-jets/config.yaml"})

    files = recorded("speechbrain-tacotron2", tmp_path)
    recipe = configs / "speechbrain-ljspeech-recipe/tacotron2_train.yaml"
    shutil.copyfile(recipe, files / "hyperparams.yaml")
    assert load_voice(str(files)).config.mel.max_hz == 8000


def test_a_changed_table_is_served_by_its_ids_or_by_the_users_list(tmp_path):
    path = recorded("torchaudio-characters", tmp_path) / "tacotron2.pth"
    path = rewrite(path, lambda weights: weights.update({"embedding.weight": torch.ones(3, 8)}))
    text = load_voice(path).config.text
    assert text.symbols == ("0", "1", "2")
    with pytest.raises(InputError, match="field phonemes"):
        next(FrontEnd(text).pieces("Hello.", []))
    (tmp_path / "symbols.txt").write_bytes("\ufeff_\r\n \r\nä\r\n".encode())
    hints = {"vocab": str(tmp_path / "symbols.txt"), "language": "fi"}
    text = load_voice(path, hints=hints).config.text
    assert (text.symbols, text.language) == (("_", " ", "ä"), "fi")


def test_a_real_config_whose_phones_came_from_outside():
    path = real_checkpoints() / "configs/espnet2-trained/talromur-a-fastspeech2/config.yaml"
    assert text_of(ToolkitConfig(read_document(path), path.name)).front_end == "symbols_only"


def test_letters_of_another_language_are_not_read_as_english(tmp_path):
    files = recorded("coqui-tacotron2-gradual", tmp_path)
    assert load_voice(str(files), hints={"language": "de"}).config.text.front_end == "de"
    replace_text(files / "config.json", "BCDEFG", "BCDЖFG")
    replace_text(files / "config.json", "bcdefg", "bcdжfg")
    text = load_voice(str(files)).config.text
    assert text.symbols[FrontEnd(text).transcript("Ж").tokens[0]] == "ж"


def test_coqui_drops_repeated_letters_unless_told_otherwise(tmp_path):
    files = recorded("coqui-tacotron2-gradual", tmp_path)
    symbols = load_voice(str(files)).config.text.symbols
    replace_text(files / "config.json", '"is_unique": false,', "")
    replace_text(files / "config.json", "bcdefg", "bcdefgg")
    assert load_voice(str(files)).config.text.symbols == symbols


def test_only_its_name_shows_the_rate_of_speechbrains_vocoder(tmp_path):
    files = recorded("speechbrain-hifigan-1", tmp_path)
    assert load_vocoder(str(files)).mel.sample_rate == 22050
    cached = files.rename(tmp_path / "models--speechbrain--tts-hifigan-libritts-16kHz")
    (tmp_path / "saved").symlink_to(cached)
    for folder in (cached, tmp_path / "saved"):
        assert load_vocoder(str(folder)).mel.sample_rate == 16000


def test_paddlespeechs_files_where_its_recipe_keeps_them(tmp_path):
    files = recorded("paddlespeech-speakers-joined", tmp_path)
    config = load_voice(str(files)).config
    places = {
        "*.pdz": "exp/a/checkpoints",
        "*.yaml": "exp/a",
        "*.txt": "dump",
        "*.npy": "dump/train",
    }
    for pattern, place in places.items():
        (tmp_path / place).mkdir(parents=True, exist_ok=True)
        for file in files.glob(pattern):
            file.rename(tmp_path / place / file.name)
    assert load_voice(str(tmp_path / "exp/a")).config == config
    replace_text(tmp_path / "dump/phone_id_map.txt", "<unk> 1\n", "")
    with pytest.raises(VoiceError, match=r"phone_id_map\.txt must have a name and an id"):
        load_voice(str(tmp_path / "exp/a"))


def test_without_cmudict_an_english_voice_reads_by_our_dictionary(tmp_path, monkeypatch, caplog):
    files = recorded("speechbrain-fastspeech2", tmp_path)
    assert load_voice(str(files)).config.text.front_end == "cmudict"
    monkeypatch.setattr("melserve.models.importers.layouts.voice.is_installed", lambda _: False)
    assert load_voice(str(files)).config.text.front_end == "en"
    assert "melserve[cmudict]" in caplog.text


def test_a_failed_import_leaves_nothing_and_a_lost_file_is_named(tmp_path, monkeypatch):
    out = tmp_path / "out"
    settings = ImportSettings(checkpoint="lj-fastspeech2", out=out)

    def fill_the_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patches:
        patches.setattr("melserve.models.voice.write_folder", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            import_voice.run(settings)
    import_voice.run(settings)
    (out / "weights.safetensors").unlink()
    for _ in ("with its vocoder", "without"):
        with pytest.raises(VoiceError, match=r"out lacks its weights\.safetensors"):
            load_voice(str(out))
        shutil.rmtree(out / "vocoder", ignore_errors=True)


def test_coquis_pre_emphasis_is_taken_out_of_the_mel(tmp_path):
    files = recorded("coqui-tacotron2-gruut-en", tmp_path)
    replace_text(files / "config.json", 'emphasis": 0.0', 'emphasis": 0.98')
    config = load_voice(str(files)).config
    noise = torch.randn(8192, generator=torch.Generator().manual_seed(0))
    plain = mel_spectrogram(noise[1:], config.mel)
    emphasised = mel_spectrogram(noise[1:] - 0.98 * noise[:-1], config.mel)
    assert (emphasised - plain).abs().mean() > 0.5
    assert (config.mel_scale.to_mel(emphasised) - plain).abs().mean() < 0.03
