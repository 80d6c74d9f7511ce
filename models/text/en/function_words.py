"""The English words that show where a long sentence is best cut."""

from melserve.models.text.language import FunctionWords
from melserve.models.text.tables import word_set

_CONJUNCTIONS = word_set("""
    after although and because before but if nor or since so that though unless until when where
    whereas which while who whose yet
""")
_PREPOSITIONS = word_set("""
    about across against as at between by during for from in into on over through to under with
    without
""")
_DETERMINERS = word_set("a an her his its my of our the their your")
FUNCTION_WORDS = FunctionWords(_CONJUNCTIONS, _PREPOSITIONS, _DETERMINERS)
