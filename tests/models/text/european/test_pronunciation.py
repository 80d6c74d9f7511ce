import pytest

from melserve.models.errors import InputError
from melserve.models.text.european.facts import data_file, read_facts
from melserve.models.text.tables import read_rows
from tests.models.text.european.reading import CODES, front_end, phones, pieces


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("de", "Vater, Häuser", "fˈaːtɐ hˈɔʏzɐ"),
        ("de", "Blumen Restaurants", "blˈuːmən ʁɛstoːʁˈɔŋs"),  # a corrected stem, and a listed word
        ("de", "Verbreitungsgebiet", "fɛɐ̯bʁˈaɪtʊŋsɡəbˌiːt"),
        ("de", "Fußballteam", "fˈuːsbˌaltˌiːm"),
        ("de", "geht's", "ɡˈeːts"),
        ("de", "243", "tsvˈaɪhˈʊndɐtdʁˈaɪʊntfˈɪɐ̯tsɪç"),
        ("de", "die EU", "diː ˈeː ˈuː"),
        ("fr", "les enfants, les héros", "lez ɑ̃fˈɑ̃ le eʁˈo"),
        ("fr", "6 ans, 6 livres, 6, 22", "sˈiz ˈɑ̃ sˈi lˈivʁ sˈis vˈɛ̃t dˈø"),
        ("es", "pero el perro", "peɾo el pˈero"),
        ("it", "la pizza dell'isola", "la pˈittsa dellˈizola"),
        ("nl", "de 6 huizen", "də zˈɛs hˈœyzən"),
        ("pt", "oito pães", "ˈojtu pˈɐ̃jʃ"),
    ],
)
def test_words_need_no_guess(code, text, expected):
    assert phones(code, text, warnings=(warnings := [])) == expected
    assert not warnings


def test_an_unknown_word_is_guessed_with_one_main_stress_and_a_warning():
    assert phones("de", "Schnurzelpf", warnings=(warnings := [])) == "ʃnˈʊɐ̯tsˌɛlpf"
    assert warnings == ["Guessed the pronunciation of 'schnurzelpf'."]


@pytest.mark.parametrize("code", CODES)
def test_listed_and_sampled_words_have_only_the_languages_symbols(code):
    language = front_end(code).language
    pronouncer, letters = language.pronouncer, read_facts(code).sounds.alphabet
    listed = [pronouncer.lookup(word) for word, _ in read_rows(data_file(code, "words.tsv"))]
    guessed = [pronouncer.sounds(f"{a}o{b}{a}e")[0] for a in letters for b in "nrs"]
    everything = [*listed, *guessed, *map(pronouncer.letter, letters), *language.sample_phones]
    assert all(own and {*own} <= {*language.config.symbols} for own in everything)


def test_a_lexicon_and_ssml_give_sounds_of_which_foreign_ones_become_the_nearest():
    lexicon = {"SQL": "Sie 2", "Thames": "/θɛmz/", "Weg": "ˈvɛk"}
    assert phones("de", "SQL Thames weg", lexicon=lexicon) == "ziː tsvˈaɪ sˈɛmz vˈɛk"
    assert phones("de", """<phoneme alphabet="x-sampa" ph='ha"lo:'>x</phoneme>""") == "halˈoː"
    with pytest.raises(InputError, match="'7' is not an IPA symbol"):
        phones("de", "a", lexicon={"a": "/7/"})


@pytest.mark.parametrize(
    ("code", "text", "word"),
    [
        ("de", "Kommst du morgen?", "morgen"),
        ("de", "Kennst du ihn schon?", "du"),
        ("de", "Weißt du, wo er wohnt?", "wohnt"),
        ("de", "Anna, wo bist du?", None),
        ("de", "Und mit wem fährst du?", None),
        ("de", "Tee oder Kaffee?", None),
        ("de", "Das stimmt, oder?", "oder"),
        ("de", "Du kommst morgen.", None),
        ("fr", "Est-ce que tu viens ?", "viens"),
        ("fr", "Qu'est-ce que tu fais ?", None),
        ("es", "¿Por qué no vienes?", None),
        ("pt", "O que você quer?", None),
        ("it", "Vieni domani?", "domani"),
        ("nl", "Kom je morgen?", "morgen"),
    ],
)
def test_only_a_yes_or_no_question_rises(code, text, word):
    [piece] = pieces(code, text)
    index = front_end(code).language.rising_word(piece.words)
    assert (None if index is None else piece.words[index].text) == word
