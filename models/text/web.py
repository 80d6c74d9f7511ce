"""What addresses of web pages and mail, file names and paths look like in any language."""

from collections.abc import Callable

from melserve.models.text.rule import END, Rule, rule

_ENDINGS = (
    "com|org|net|edu|gov|mil|info|biz|io|ai|co|dev|app|uk|de|fr|ca|au|eu|jp|cn|ru|tv|xyz|"
    "py|js|ts|rs|md|txt|csv|json|yaml|yml|toml|html|css|pdf|png|jpg|exe|sh|zip|cpp|xml|wav|docx"
)
_PATH_CHARACTER = r"[A-Za-z0-9._/\\:@&?=#%+~-]"
_REST = rf"(?:{_PATH_CHARACTER}{{0,300}}[A-Za-z0-9/])"
_HOST = r"(?:[A-Za-z0-9-]{1,63}+\.){1,8}"


def address(say: Callable[[str], str], more_endings: str = "") -> Rule:
    pattern = (
        rf"(?<![A-Za-z0-9])(?=[\w&%+-]{{1,64}}+[.@:]\S)(?:[A-Za-z]{{3,10}}+://{_REST}"
        rf"|[A-Za-z]:\\{_REST}|localhost:\d{{2,5}}(?:/{_REST}?)?"
        rf"|(?:[A-Za-z0-9._&%+-]{{1,64}}+@{_HOST}[A-Za-z]{{2,12}}|www\.{_HOST}[a-z]{{2,12}}"
        rf"|{_HOST}(?:{_ENDINGS}{more_endings})){END}(?::\d{{2,5}})?(?:/{_REST}?)?)"
    )
    return rule("[A-Za-z0-9]", pattern)(lambda match: say(match[0]))


def path(say: Callable[[str], str]) -> Rule:
    pattern = rf"(?<![\w/<)+²³])(?:~|\.\.?)?/(?=[A-Za-z.]){_REST}"
    return rule("[/~.]", pattern)(lambda match: say(match[0]))
