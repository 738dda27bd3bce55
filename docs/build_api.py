"""Write docs/api.md from the docstrings: ``python docs/build_api.py``."""

import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")

# Classes that public functions return, but that `eigenlens.__all__` does not name.
RESULTS = {
    "Check": "analysis.monitoring",
    "Choice": "analysis.choice",
    "Description": "analysis.description",
    "Matches": "analysis.matches",
    "Projection": "analysis.projection",
    "Rotation": "analysis.rotation",
    "Stability": "analysis.stability",
}
# Methods that only the library's other modules call.
INTERNAL = {
    "Check.of",
    "Check.causes_of",
    "Check.verdict",
    "Check.worst",
    "Report.write",
    "Source.arranged",
    "Source.check_unchanged",
    "Source.noting",
    "Source.row_name",
}
# Sections that list names with their types.
LISTS = {"Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns"}

OPENING = """\
# API reference

<!-- Written by `python docs/build_api.py`. Edit the docstrings, and run that again. -->

The docstrings of `eigenlens`, without the examples that `help()` shows. Estimators also have
scikit-learn's `get_params`, `set_params`, `set_output` and `get_feature_names_out`."""


def groups() -> dict[str, dict[str, object]]:
    """What the page holds: objects by name, under their headings."""
    import eigenlens

    found = {name: {} for name in ("Estimators", "Functions", "Plots", "Results", "Errors")}
    for name in eigenlens.__all__:
        item = getattr(eigenlens, name)
        if inspect.ismodule(item):
            found["Plots"][name] = item
            found["Plots"] |= {f"{name}.{own}": getattr(item, own) for own in item.__all__}
        elif not inspect.isclass(item):
            found["Functions"][name] = item
        elif issubclass(item, Exception):
            found["Errors"][name] = item
        else:
            found["Estimators" if hasattr(item, "fit") else "Results"][name] = item
    for name, module in RESULTS.items():
        found["Results"][name] = getattr(import_module(f"eigenlens.{module}"), name)
    # PCA comes first, since the others refer to it.
    return {
        heading: dict(sorted(items.items(), key=lambda pair: (pair[0] != "PCA", pair[0])))
        for heading, items in found.items()
    }


def title(name: str) -> str:
    """A class's heading says so, or `Monitor` and `monitor` would have one anchor."""
    return f"class `{name}`" if name[0].isupper() and "." not in name else f"`{name}`"


def link(name: str, text: str | None = None) -> str:
    anchor = re.sub(r"[`.]", "", title(name)).lower().replace(" ", "-")
    return f"[`{text or name}`](#{anchor})"


def wrapped(text: str, first: str = "", rest: str = "") -> str:
    """Lines of at most 110 characters, none of which Markdown would take for a new block."""
    text = re.sub(r" (?=([-+*>#]|\d+[.)]) )", "\0", " ".join(text.split()))
    return textwrap.fill(
        text,
        110,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\0", " ")


def signature(name: str, item: object, method: bool = False) -> str:
    """A call without annotations, whose text differs between versions of Python."""
    parameters = list(inspect.signature(item).parameters.values())[1 if method else 0 :]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"```python\n{wrapped(f'{name}{bare}', rest='    ')}\n```"


def prose(text: str, names: set[str]) -> str:
    """Markdown for a docstring's text: ``this`` is code, and `this` a link if it has a heading."""

    def replace(match: re.Match[str]) -> str:
        code, name = match.groups()
        return link(name) if name in names else f"`{code or name}`"

    return re.sub(r"``(.+?)``|`(.+?)`", replace, " ".join(text.split()))


def entries(body: str, names: set[str], named: bool) -> str:
    """A numpydoc list: each entry is ``names : type``, with any description indented below."""
    lines, notes = [], []
    for entry in re.split(r"\n(?=\S)", body.strip()):
        head, _, description = entry.partition("\n")
        own, colon, kind = head.partition(" : ")
        if (colon or named) and re.fullmatch(r"[\w*]+(, [\w*]+)*", own):
            head = ", ".join(f"`{name}`" for name in own.split(", "))
            head += f" ({prose(kind, names)})" if kind else ""
        elif named:  # A sentence about the list.
            notes.append(wrapped(prose(entry, names)))
            continue
        else:
            head = link(head) if head in names else prose(head, names)
        text = f"{head}: {prose(description, names)}" if description.strip() else head
        lines.append(wrapped(text, "- ", "  "))
    return "\n\n".join(["\n".join(lines), *notes])


def docstring(item: object, names: set[str]) -> list[str]:
    """The blocks of a docstring. `cleandoc` hides that Python 3.13 strips the indentation."""
    text = inspect.cleandoc(item.__doc__ or "")
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    blocks = []
    for section, body in [("", opening), *zip(rest[::2], rest[1::2], strict=True)]:
        if section == "Examples":
            continue
        if section:
            blocks.append(f"**{section}**")
        if section in LISTS:
            blocks.append(entries(body, names, named=section in ("Parameters", "Attributes")))
        else:
            parts = (part.strip() for part in body.split("\n\n"))
            blocks += [wrapped(prose(p, names)) for p in parts if p and not p.startswith(">>>")]
    return blocks


def members(cls: type) -> dict[str, object]:
    """The public methods and documented properties that eigenlens gives a class, by name."""
    found = {}
    for owner in reversed(cls.__mro__):
        if owner.__module__.partition(".")[0] != "eigenlens":
            continue
        for name, member in vars(owner).items():
            if name.startswith("_") or f"{owner.__name__}.{name}" in INTERNAL:
                continue
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member) or (isinstance(member, property) and member.__doc__):
                found[name] = member
    return dict(sorted(found.items()))


def methods(name: str, cls: type, names: set[str], homes: dict[object, str]) -> list[str]:
    """A class's methods. `homes` has the heading of each that is on the page already."""
    inherited, blocks = [], []
    for own, member in members(cls).items():
        if member in homes:
            inherited.append(link(homes[member], own))
            continue
        homes[member] = f"{name}.{own}"
        blocks.append(f"#### `{name}.{own}`")
        if not isinstance(member, property):
            static = isinstance(inspect.getattr_static(cls, own), staticmethod)
            blocks.append(signature(own, member, method=not static))
        blocks += docstring(member, names)
    return [wrapped(f"**Inherited:** {', '.join(inherited)}"), *blocks] if inherited else blocks


def render() -> str:
    """The whole page."""
    found, homes = groups(), {}
    names = {name for items in found.values() for name in items}
    index = [
        wrapped(f"**{heading}:** {', '.join(map(link, items))}", "- ", "  ")
        for heading, items in found.items()
    ]
    blocks = [OPENING, "\n".join(index)]
    for heading, items in found.items():
        blocks.append(f"## {heading}")
        for name, item in items.items():
            blocks.append(f"### {title(name)}")
            if heading == "Errors":
                bases = " and ".join(f"`{base.__name__}`" for base in item.__bases__)
                blocks.append(f"Derives from {bases}.")
            elif heading != "Results" and callable(item):
                blocks.append(signature(name, item))
            # Among the plots, `scores` means `plot.scores`, and not a name of the package.
            blocks += docstring(item, set() if heading == "Plots" else names - {name})
            if inspect.isclass(item):
                blocks += methods(name, item, names, homes)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
