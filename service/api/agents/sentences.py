"""Holds an agent's fragments until a sentence has ended, and not a word longer."""

import re

from melserve.models.errors import InputError
from melserve.models.text.frontend import FrontEnd
from melserve.models.text.ssml import is_ssml
from melserve.service.api.agents.tags import masked

LONGEST = 1000  # characters without an end, which are then spoken as they are
TRIED_ENDS = 3  # for each fragment, from the last one back
# A sentence has ended for certain if it has ahead of each of these. "No." and "Dr." have not.
SEQUELS = ("5 more", "Smith went", "and so")

_MARK = r"[.?!…。！？।؟][\"'”’)\]*_`]{0,4}"
_POSSIBLE_END = re.compile(rf"{_MARK}(?=\s)|(?<=\S)(?=[ \t]{{0,4}}[\r\n])")
_FINAL_MARK = re.compile(rf"(?<!\d){_MARK}\Z")  # "3." may well become "3.5"
_WHOLE_SENTENCE = re.compile(r"\s*+[A-Z]\S*+\s++\S")
_PLAIN_QUESTION, _OPENER = re.compile(r"(?<!\S)[\w'’-]++[?!]\Z"), re.compile(r'["“‘(\[`<]')
_SEQUEL = re.compile(r"(\s{1,8})((?:\S{1,40}\s{1,8}){2})?")
_LAST_WORDS = re.compile(r"(?:\S++\s*+){1,3}\Z")


class Sentences:
    """The front end alone knows where a sentence ends, so it is asked about each possible place."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end, self._text = front_end, ""
        self._checked = 0  # no sentence ends up to here
        self._came_whole = False  # all that is held came in one fragment

    def __len__(self) -> int:
        return len(self._text)

    def add(self, fragment: str) -> None:
        self._came_whole = not self._text[-LONGEST:].strip()
        self._text += fragment

    def take_all(self) -> str:
        return self._take(len(self._text))

    def take_ended(self) -> str:
        if is_ssml(self._text):
            return self.take_all() if self._text.rstrip().endswith("</speak>") else ""
        if self._is_plainly_ended():
            return self.take_all()
        skipped = max(0, len(self._text) - 2 * LONGEST)
        text = masked(self._text[skipped:])
        found = _POSSIBLE_END.finditer(text, max(0, self._checked - skipped))
        places = [end.end() for end in found if skipped + end.end() > self._checked]
        for place in reversed(places[-TRIED_ENDS:]):
            sequel = _SEQUEL.match(text, place)
            if sequel and self._ends(text[:place], *sequel.groups()):
                return self._take(skipped + place)
            if sequel and sequel[2]:
                self._checked = max(self._checked, skipped + place)
        if len(text) > LONGEST:
            return self._take(skipped + (text.rfind(" ") + 1 or len(text)))
        return ""

    def seems_ended(self) -> bool:
        """Whether only a blank is lacking. Without it, "example." may become "example.com"."""
        text = masked(self._text[-200:])
        return bool(_FINAL_MARK.search(text)) and not is_ssml(self._text) and self._ends(text, " ")

    def _is_plainly_ended(self) -> bool:
        """No blank is waited for after a sentence that came whole, or after a plain question."""
        text = self._text[-LONGEST:]
        is_whole = self._came_whole and _WHOLE_SENTENCE.match(text)
        is_question = _PLAIN_QUESTION.search(text[-40:]) and not _OPENER.search(text)
        return bool(is_whole or is_question) and self.seems_ended()

    def _take(self, count: int) -> str:
        taken, self._text, self._checked = self._text[:count], self._text[count:], 0
        # JavaScript may cut a text between the halves of an emoji.
        return taken.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _ends(self, text: str, blanks: str, sequel: str | None = None) -> bool:
        line = text[-200:].rpartition("\n")[2]
        if "\n" not in blanks and (words := _LAST_WORDS.search(line[-60:])):
            line = words[0]  # only a line break is read by its whole line
        sequels = [sequel] if sequel else SEQUELS
        return all(self._is_cut(line + blanks + own, len(line)) for own in sequels)

    def _is_cut(self, text: str, place: int) -> bool:
        try:
            for piece in self._front_end.pieces(text, []):
                if piece.words and piece.words[-1].span[1] > place:
                    return piece.words[0].span[0] >= place
        except InputError:
            pass  # there is no word on either side
        return True
