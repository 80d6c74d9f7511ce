"""LaTeX's mathematics, rewritten as the plain text that the rules read."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from string import ascii_letters
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec  # type: ignore[import-untyped]

from melserve.models.text.en.tables import read_table
from melserve.models.text.markup.form import Change, form
from melserve.models.text.rule import Match
from melserve.models.text.tables import word_set

_MAX_DEPTH = 16  # of braces; a deeper formula is read as any text
# The rules take a letter of Unicode's mathematical alphabet for a variable, never for a word.
_VARIABLES = {
    ord(letter): 0x1D400 + place for place, letter in enumerate(ascii_letters.swapcase())
} | {ord("-"): "−", ord("~"): " ", ord("&"): " ", ord("*"): "×"}
_COMMANDS = {name: spoken for names, spoken in read_table("latex") for name in names.split()}
_TEXT = word_set("emph mathrm mbox operatorname text textbf textit textrm texttt")
_STYLES = word_set("bm boldsymbol boxed fbox mathbb mathbf mathcal mathit mathsf underline")
_FRACTIONS = word_set("cfrac dfrac frac tfrac")
_AROUND = {
    "bar": "{} bar", "overline": "{} bar", "hat": "{} hat", "tilde": "{} tilde", "dot": "{} dot",
    "vec": "vector {}", "pmod": "mod {}", "binom": "{} choose {}", "label": "", "tag": "",
    "color": "", "hspace": "",
}  # fmt: skip
_BOUNDED = {"∑": "the sum", "∏": "the product", "∫": "the integral", "lim": "the limit"}
_ENVIRONMENT = r"(?:equation|align|aligned|gather|cases|[pbv]?matrix)\*?"
_ATOM = re.compile(r"\d+(?:[.,]\d+)*|[<>!]=|\S")
_GROUP = r"\{(?:[^{}\n]|\{[^{}\n]{0,40}+\}){0,60}+\}"

# A dollar sign ahead of an amount and a word opens no formula, and no sentence ends inside one.
_INLINE = (
    r"(?<![\w\\$])\$(?![\s$]|[-−]?\d[\d.,]*+[kKMB]?(?:[,;:?)]\s|(?<=[.,])\s|[ /-][A-Za-z]{2}))"
    r"(?P<body>(?:(?![.?!]\s[A-Z][a-z])(?:\\\$|[^$\n])){0,200}+)"
)
_PADDED = r"(?<![\w\\$])\$ (?=[A-Za-z] ?[-+=^_(<>]|\\[a-z])(?P<body>[^$\n]{0,200}+)"
_DISPLAY = r"(?<![\\$])\$\$(?!\$|[,.]? [a-z]{3})(?P<body>(?:\\\$|[^$]){0,2000}+)"
_BRACKETED = r"\\[(\[](?P<body>(?:\\\\|[^\\]|\\(?![()\[\]])){0,2000}+)"
_BLOCK = rf"\\begin\{{{_ENVIRONMENT}\}}(?P<body>(?:(?!\\(?:end|begin)\{{).){{0,2000}}+)"


@cache
def _commands() -> tuple[Any, Any]:
    """How many arguments each command takes, and which sign it stands for."""
    context = latexwalker.get_default_latex_context_db()
    counts = dict.fromkeys([*_TEXT, *_STYLES, *_AROUND], 1) | dict.fromkeys(
        [*_FRACTIONS, "binom"], 2
    )
    macros = [macrospec.std_macro(name, False, count) for name, count in counts.items()]
    context.add_context_category("spoken", macros, prepend=True)
    return context, latex2text.LatexNodes2Text()


def to_plain(formula: str) -> str | None:
    if max(accumulate((sign in "{[") - (sign in "}]") for sign in formula), default=0) > _MAX_DEPTH:
        return None
    source = re.sub(r"(?<!\\)%", r"\%", formula).replace("{,}", ",")  # no comment is meant
    try:
        nodes = latexwalker.LatexWalker(source, _commands()[0]).get_latex_nodes()[0]
        return _joined(nodes)
    except (latexwalker.LatexWalkerError, RecursionError):
        return None


def _joined(nodes: Iterable[Any]) -> str:
    atoms, parts = [atom for node in nodes for atom in _atoms(node) if atom][::-1], []
    while atoms:
        atom, scripts = atoms.pop(), {}
        while len(atoms) > 1 and atoms[-1] in ("_", "^") and atoms[-1] not in scripts:
            kind = atoms.pop()
            scripts[kind] = atoms.pop()
        parts.append(_with_scripts(atom, scripts.get("_"), scripts.get("^")))
    return re.sub(r" (?=[(!%'′),])(?<![=+−×,<>] )|(?<=[($]) ", "", " ".join(parts))


def _with_scripts(atom: str, below: str | None, above: str | None) -> str:
    if atom == "lim" and below:
        return f"{_BOUNDED[atom]} as {below.replace('→', 'approaches')} of"
    if atom in _BOUNDED and below:
        return f"{_BOUNDED[atom]} {f'from {below} to {above}' if above else f'over {below}'} of"
    if below:
        atom += (
            f" base {below} of"
            if atom == "log"
            else f" {'' if below.isdecimal() else 'sub '}{below}"
        )
    if above in ("∘", "′"):
        return atom + above.replace("∘", "°")
    if above and " " in (above := above.replace("− ", "−", above[0] == "−")):
        return f"{atom} to the power of {above},"
    return f"{atom}^{above}" if above else atom


def _atoms(node: Any) -> Iterator[str]:
    """Each is something that a subscript or a power can belong to, or can be."""
    if isinstance(node, latexwalker.LatexCharsNode):
        yield from (atom.translate(_VARIABLES).strip() for atom in _ATOM.findall(node.chars))
    elif isinstance(node, latexwalker.LatexMacroNode):
        yield _command(node)
    elif isinstance(node, latexwalker.LatexSpecialsNode):
        yield node.specials_chars.translate(_VARIABLES).strip()
    elif node is not None:
        yield _joined(getattr(node, "nodelist", ()))


def _command(node: Any) -> str:
    name, given = node.macroname, node.nodeargd.argnlist if node.nodeargd else []
    if name in _TEXT:
        return str(_commands()[1].nodelist_to_text(given)).strip()
    arguments = [_joined([argument]) for argument in given]
    if name in _FRACTIONS and len(arguments) == 2:
        top, bottom = arguments
        if top.isdecimal() and bottom.isdecimal():
            return f"{top}⁄{bottom}"
        return f"{_grouped(top)} over {_grouped(bottom)}"
    if name == "sqrt" and len(arguments) == 2:
        root = {"": "square", "2": "square", "3": "cube"}.get(arguments[0], f"{arguments[0]}th")
        return f"the {root} root of {_grouped(arguments[1])}"
    if name in _AROUND:
        return _AROUND[name].format(*arguments, "", "")
    if name in _STYLES or name in _COMMANDS:
        return " ".join([_COMMANDS.get(name, ""), *arguments]).strip()
    return " ".join([_sign(name) or name, *arguments]).strip()


def _grouped(part: str) -> str:
    """A pause shows where a sum ends."""
    return f"{part}," if re.search(" [+−±] ", part) else part


def _sign(name: str) -> str:
    known = _commands()[1].latex_context.get_macro_spec(name)
    sign = known and known.simplify_repl
    return sign if isinstance(sign, str) and len(sign) == 1 else ""


def _formula(match: Match) -> Change | None:
    body = match["body"]
    is_prose = re.fullmatch(r"[\w\s,./-]*", body) and re.search(r"[a-z]{4}|\d[-/,]\Z", body)
    is_escaped_bracket = match[0][:2] == "\\[" and body.isalnum()
    if body in tuple("ijkmn") and match[0].endswith("th"):
        return Change(f"{body}th")
    plain = None if is_prose or is_escaped_bracket else to_plain(body)
    return Change(plain) if plain else None


@form(
    "\\",
    rf"(?<![\w\\:])\\([A-Za-z]{{2,20}}+)(?![\\/])(?:{_GROUP}){{0,2}}",
    r"\\[A-Za-z]{0,20}(?:\{[^\n]{0,200})?",
)
def bare_command(match: Match) -> Change | None:
    name = match[1]
    is_known = name in _COMMANDS or _sign(name) or match[0][-1] == "}"
    plain = to_plain(match[0]) if is_known else None
    return None if plain is None else Change(plain)


FORMS = (
    form("$", rf"{_DISPLAY}\$\$", rf"\$|{_DISPLAY}\$?")(_formula),
    form("$", rf"{_INLINE}(?<!\s)\$(?:(?<=\$[ijkmn]\$)-?th|(?![\w$]))", rf"{_INLINE}(?:\$-?t?)?")(
        _formula
    ),
    form("$", rf"{_PADDED} ?\$(?!\w)", rf"\$ [A-Za-z\\]? ?|{_PADDED}\$?")(_formula),
    form("\\", rf"{_BRACKETED}\\[)\]]", _BRACKETED)(_formula),
    form("\\", rf"{_BLOCK}\\end\{{{_ENVIRONMENT}\}}", rf"{_BLOCK}(?:\\end\{{[a-z*]*)?")(_formula),
    bare_command,
)
