"""Translates the heads of classes and functions: `forward`, `rngs`, the mode, and PyTorch's decorators."""

import ast

from analyzers.python.nodes import last_name
from analyzers.splices import Splice
from porting.from_torch import closures
from porting.from_torch.draft import DROPPED, Draft
from porting.from_torch.facts import Function

WITHOUT_GRADIENTS = ("no_grad", "inference_mode")
_DROPPED_DECORATORS = (*WITHOUT_GRADIENTS, "compile", "jit.script", "jit.export", "jit.ignore", "jit.unused")


def called_name(node: ast.expr, draft: Draft) -> str | None:
    """The PyTorch name of a decorator or a context manager, whether or not it has arguments."""
    return draft.facts.torch_name(node.func if isinstance(node, ast.Call) else node)


def function(node: Function, draft: Draft) -> str:
    text, project, owner = draft.text, draft.project, draft.facts.parents[node]
    is_of_module = isinstance(owner, ast.ClassDef) and owner.name in project.module_classes
    edits = [
        Splice(text.text.rindex("@", 0, text.start(decorator)), text.end(decorator), DROPPED)
        for decorator in node.decorator_list
        if called_name(decorator, draft) in _DROPPED_DECORATORS
    ]
    keyword = text.text.index("def ", text.end(node.decorator_list[-1]) if node.decorator_list else text.start(node))
    if is_of_module and node.name == "forward":
        start = text.text.index("forward", keyword)
        edits.append(Splice(start, start + len("forward"), "__call__"))
    name = owner.name if isinstance(owner, ast.ClassDef) and node.name == "__init__" else node.name
    if name in project.takes_rngs or name in project.module_classes:
        edits.append(_with_rngs(node, text.text.index("(", keyword) + 1, draft))
    if isinstance(owner, ast.ClassDef) and is_of_module and node.name == "__init__":
        edits += _first_statements(node, _own_state(owner, node.args.args[0].arg, draft), draft)
        edits += closures.methods_after(node, draft)
    elif node in project.keeps_rngs:
        edits += _first_statements(node, [f"rngs = {draft.name('nnx')}.Rngs(0)"], draft)
    return draft.spliced(node, edits)


def class_definition(node: ast.ClassDef, draft: Draft) -> str | None:
    """A module with no constructor gets one, so that every module takes `rngs`."""
    has_constructor = any(isinstance(each, ast.FunctionDef) and each.name == "__init__" for each in node.body)
    if node.name not in draft.project.module_classes or has_constructor:
        return None
    own, rngs = _own_state(node, "self", draft), f"rngs: {draft.name('nnx')}.Rngs"
    if any(draft.facts.torch_name(base) == "nn.Module" for base in node.bases):
        head, body = f"def __init__(self, *, {rngs}):", own or ["pass"]
    elif own:
        head = f"def __init__(self, *args, {rngs}, **kwargs):"
        body = ["super().__init__(*args, rngs=rngs, **kwargs)", *own]
    else:
        return None
    first = next((each for each in node.body if isinstance(each, ast.FunctionDef)), node.body[-1])
    margin = draft.text.margin(first)
    step = margin.removeprefix(draft.text.margin(node))
    lines = [margin + head, *(margin + step + line for line in body)]
    start = _above_comments(draft.text.start(first), draft)
    return draft.spliced(node, [Splice(start, start, "\n".join(lines) + "\n\n")])


def _own_state(owner: ast.ClassDef, self_name: str, draft: Draft) -> list[str]:
    """`train()` and `eval()` set every attribute that is called `deterministic`."""
    has_modes = any(isinstance(each, ast.Attribute) and last_name(each) == "training" for each in ast.walk(owner))
    wanted = {"deterministic = False": has_modes, "rngs = rngs": owner in draft.project.keeps_rngs}
    return [f"{self_name}.{line}" for line, is_wanted in wanted.items() if is_wanted]


def _above_comments(offset: int, draft: Draft) -> int:
    """The start of the line, or of the comments just above it."""
    lines = draft.text.text[:offset].split("\n")[:-1]
    while lines and lines[-1].lstrip().startswith("#"):
        lines.pop()
    return sum(len(line) + 1 for line in lines)


def _first_statements(node: Function, lines: list[str], draft: Draft) -> list[Splice]:
    first = node.body[min(ast.get_docstring(node) is not None, len(node.body) - 1)]
    if first.lineno == node.lineno:
        return [Splice(draft.text.start(first), draft.text.start(first), f"{line}; ") for line in lines]
    start = _above_comments(draft.text.start(first), draft)
    return [Splice(start, start, "".join(f"{draft.text.margin(first)}{line}\n" for line in lines))]


def _with_rngs(node: Function, opening: int, draft: Draft) -> Splice:
    args, text = node.args, draft.text
    has_star = args.vararg or args.kwonlyargs
    added = [*([] if has_star else ["*"]), f"rngs: {draft.name('nnx')}.Rngs"]
    if args.kwarg:
        start = text.text.rindex("**", 0, text.start(args.kwarg))
        return Splice(start, start, "".join(f"{each}, " for each in added))
    parameters = [each for each in ast.walk(args) if isinstance(each, ast.arg)]
    if not parameters:
        return Splice(opening, opening, ", ".join(added))
    end = max(map(text.end, [*parameters, *args.defaults, *filter(None, args.kw_defaults)]))
    last = max(map(text.start, parameters))
    line = text.text[text.text.rfind("\n", 0, last) + 1 : last]
    return Splice(end, end, "".join((f",\n{line}" if line.isspace() else ", ") + each for each in added))
