"""Batch arithmetic: comparisons over a run's parameters and its number of cards, checked before the start."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base.errors import GpurigError
from ..contract.runs import BatchRule

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max}
_STRUCTURE = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.And, ast.Or, ast.Load)
_STRUCTURE += (ast.Name, ast.Attribute, ast.Constant, ast.Call)  # type: ignore[assignment]
_WORDS = {"true": True, "false": False, "null": None, "none": None, "": True}
_LONGEST = 1000


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _names(node: ast.AST) -> list[str]:
    if name := _dotted(node):
        return [name]
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for child in children for name in _names(child)]


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return _dotted(node.func) in _FUNCTIONS and len(node.args) > 1
    if isinstance(node, ast.Attribute):
        return _dotted(node) is not None
    return isinstance(node, _STRUCTURE) or type(node) in _OPERATORS


def _parse(rule: str) -> ast.expr:
    try:
        tree = ast.parse(rule.strip(), mode="eval") if len(rule) <= _LONGEST else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        fix = "use parameters, gpus, numbers, + - * // %, comparisons, and, or, not, min and max"
        raise ValueError(f"{rule!r:.80} is not a rule; {fix}")
    return tree.body


def names(rule: str) -> list[str]:
    """What a rule reads. Raises ValueError for text that is no rule."""
    return list(dict.fromkeys(_names(_parse(rule))))


def _value(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def _evaluate(node: Any, known: Mapping[str, str]) -> Any:
    def of(inner: Any) -> Any:
        return _evaluate(inner, known)

    if name := _dotted(node):
        return _value(known[name])
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Call):
        return _FUNCTIONS[str(_dotted(node.func))](map(of, node.args))
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](of(node.operand))
    if isinstance(node, ast.BoolOp):
        return (all if isinstance(node.op, ast.And) else any)(map(of, node.values))
    if isinstance(node, ast.BinOp):
        left, right = of(node.left), of(node.right)
        if isinstance(left, str) or isinstance(right, str):
            raise TypeError("text is no number")
        return _OPERATORS[type(node.op)](left, right)
    sides = [of(node.left), *map(of, node.comparators)]
    return all(_OPERATORS[type(each)](left, right) for each, left, right in zip(node.ops, sides, sides[1:]))


def amount(formula: str, params: Mapping[str, str], gpus: int) -> int:
    """What a formula in the language of rules comes to, rounded up."""
    try:
        return math.ceil(_evaluate(_parse(formula), {**params, "gpus": str(gpus)}))
    except (KeyError, TypeError, ArithmeticError, ValueError):
        hint = "use only `gpus` and parameters of the run that are numbers"
        raise GpurigError(f"cannot work out `{formula}`", hint=hint) from None


@dataclass
class RuleVerdict:
    broken: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def check(rules: Sequence[BatchRule], params: Mapping[str, str], gpus: int, nodes: int = 1) -> RuleVerdict:
    """`gpus` are those of each node. A rule counts all."""
    known, verdict = {**params, "gpus": str(gpus * nodes)}, RuleVerdict()
    shown = {**known, "gpus": f"{gpus * nodes} ({gpus} on each of {nodes} nodes)"} if nodes > 1 else known
    for rule in rules:
        text = " ".join(rule["holds"].split())
        seen = ", ".join(f"{name} is {shown.get(name, 'not set')}" for name in names(text))
        try:
            holds = _evaluate(_parse(text), known)
        except ZeroDivisionError:
            holds = False
        except (KeyError, TypeError, OverflowError):
            verdict.unchecked.append(f"`{text}` was not checked: {seen}")
            continue
        if not holds:
            reason = f"{rule['reason']}: " if rule["reason"] else ""
            verdict.broken.append(f"{reason}`{text}` does not hold: {seen}")
    return verdict
