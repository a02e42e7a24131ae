"""Reading a formula into terms. A formula is parsed and never evaluated, so it can run no code."""

import ast
import re
from dataclasses import dataclass

from mixdiag.core.errors import InputError

_FUNCTIONS = {"C": "levels", "factor": "levels", "s": "spline", "bs": "spline", "log": "log", "poly": "polynomial"}
_KEYWORDS = {"levels": (None, "reference", "ref"), "spline": (None, "df"), "polynomial": (None, "degree"), "log": ()}
_FORMS = "Terms may be x, C(x), C(x, 'reference level'), s(x), s(x, df=6), poly(x, 2), log(x), a:b and a*b."


@dataclass(frozen=True)
class Mention:
    """One use of a column in a formula."""

    variable: str
    transform: str | None = None  # levels, spline, log or polynomial
    argument: object = None  # the reference level, the degrees of freedom or the degree


def parse_formula(formula: str) -> list[tuple[Mention, ...]]:
    """The terms of `formula`, without the intercept, lowest order first."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f'The formula "{formula}" cannot be read. {_FORMS} Put odd names in `backticks`.') from error
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f'The formula "{formula}" must have a right-hand side only, such as "~ a + b".')
    terms = [term for term in parsed if term.degree > 0]
    if len(terms) == len(parsed):
        raise InputError(f'The formula "{formula}" leaves out the intercept, which is always fitted. Remove 0 or -1.')
    return [tuple(_mention(factor.expr, factor.eval_method.value) for factor in term.factors) for term in terms]


def _mention(expression: str, method: str) -> Mention:
    if method == "lookup":
        return Mention(expression)
    if call := re.fullmatch(r"(\w+)\((?:`([^`]+)`|([\w.]+))(?:, (?:(\w+)=)?(.+))?\)", expression):
        function, quoted, plain, keyword, argument = call.groups()
        try:
            if argument is None or keyword in _KEYWORDS[_FUNCTIONS[function]]:
                return Mention(quoted or plain, _FUNCTIONS[function], ast.literal_eval(argument or "None"))
        except (KeyError, ValueError, SyntaxError):
            pass
    raise InputError(f'The formula has the term "{expression}", which is not known. {_FORMS}')
