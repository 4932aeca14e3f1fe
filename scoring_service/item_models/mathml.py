"""math(...): a formula written as MathML, with the model's variables filled in."""

import ast
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from html import escape

from scoring_service.item_models.values import (
    MINUS,
    ModelError,
    Value,
    as_math,
    fraction_ml,
    places_needed,
    text,
)

Values = Mapping[str, Value]
SUM, PRODUCT, POWER, ATOM = range(4)
SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: MINUS,
    ast.Eq: "=",
    ast.NotEq: "\u2260",
    ast.Lt: "&lt;",
    ast.LtE: "\u2264",
    ast.Gt: "&gt;",
    ast.GtE: "\u2265",
}


def to_mathml(
    formula: ast.expr,
    names: Collection[str],
    literal: Callable[[ast.expr], Fraction],
    compile_part: Callable[[ast.expr], Callable[[Values], Value]],
) -> Callable[[Values], Value]:
    """A name that is no variable is an unknown, and val(...) is worked out, not shown."""
    worked = {
        node: compile_part(node.args[0])
        for node in ast.walk(formula)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "val" and len(node.args) == 1
    }

    def write(node: ast.expr, values: Values) -> tuple[str, int]:
        """The MathML, and how tightly it holds together."""

        def part(inner: ast.expr, at_least: int = SUM) -> str:
            written, binding = write(inner, values)
            return f"<mrow>{written if binding >= at_least else f'<mo>(</mo>{written}<mo>)</mo>'}</mrow>"

        match node:
            case ast.Constant(value=int() | float()):
                return _value(literal(node))
            case ast.Name(id=name):
                return _value(values[name] if name in names else name)
            case ast.Call() if node in worked:
                return _value(worked[node](values))
            case ast.Call(func=ast.Name(id="sqrt"), args=[inner]):
                return f"<msqrt>{part(inner)}</msqrt>", ATOM
            case ast.Call(func=ast.Name(id="abs"), args=[inner]):
                return f"<mo>|</mo>{part(inner)}<mo>|</mo>", ATOM
            case ast.Call(func=ast.Name(id=name), args=[inner]):
                return f"<mi>{escape(name)}</mi>{part(inner, ATOM + 1)}", ATOM
            case ast.UnaryOp(op=ast.USub()):
                return f"<mo>{MINUS}</mo>{part(node.operand, PRODUCT)}", SUM
            case ast.BinOp(op=ast.Add() | ast.Sub() as sign):
                return (
                    f"{part(node.left)}<mo>{SIGNS[type(sign)]}</mo>{part(node.right, PRODUCT)}",
                    SUM,
                )
            case ast.BinOp(op=ast.Mult()):
                left, right = part(node.left, PRODUCT), part(node.right, PRODUCT)
                first = right.replace("<mrow>", "").replace("<msup>", "")
                if first.startswith(("<mn>", "<mfrac>")):
                    return f"{left}<mo>\u00d7</mo>{right}", PRODUCT
                return ("" if left == "<mrow><mn>1</mn></mrow>" else left) + right, PRODUCT
            case ast.BinOp(op=ast.Div()):
                return f"<mfrac>{part(node.left)}{part(node.right)}</mfrac>", POWER
            case ast.BinOp(op=ast.Pow()):
                return f"<msup>{part(node.left, ATOM)}{part(node.right)}</msup>", POWER
            case ast.Compare() if all(type(sign) in SIGNS for sign in node.ops):
                rest = zip(node.ops, node.comparators, strict=True)
                return part(node.left) + "".join(
                    f"<mo>{SIGNS[type(s)]}</mo>{part(x)}" for s, x in rest
                ), SUM
        raise ModelError(f"math() cannot show {ast.unparse(node)!r:.60}. Put val( ) around it.")

    return lambda values: as_math(write(formula, values)[0])


def _value(value: Value) -> tuple[str, int]:
    if not isinstance(value, Fraction):
        return f"<mi>{escape(text(value))}</mi>", ATOM
    if places_needed(value) is None:
        return fraction_ml(value), SUM if value < 0 else POWER
    size = f"<mn>{text(abs(value))}</mn>"
    return (f"<mo>{MINUS}</mo>{size}", SUM) if value < 0 else (size, ATOM)
