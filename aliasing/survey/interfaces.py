"""The facts of each function and class of one release, with what their files take from other files filled in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from aliasing.catalog.history import BASES
from aliasing.catalog.periods import Place
from aliasing.plan.signatures import Signature
from aliasing.source.references import HERE
from aliasing.source.shapes import COMPUTED, ClassShape, constructor, is_dotted_name

#: Of a class, of a function, or the text of a constant.
Shape = ClassShape | Signature | str | None


class Interfaces:
    """``follow`` gives the definition that a dotted path in a module leads to."""

    def __init__(self, shapes: Mapping[Place, Shape], follow: Callable[[str, str], Place | None]) -> None:
        self._shapes = shapes
        self._follow = follow
        self._ancestries: dict[Place, list[Place]] = {}

    def facts(self, place: Place) -> Iterator[str]:
        """catalog/history.py says what they look like."""
        shape = self._shapes[place]
        if isinstance(shape, Signature):
            yield self._encode(shape, place.module)
        elif isinstance(shape, ClassShape):
            if bases := self._bases(place, shape):
                yield BASES + " ".join(map(str, bases))
            if signature := constructor([self._class(each) for each in self._ancestry(place)]):
                yield signature.encode()
            for name, method in shape.members.items():
                if name != "__init__":
                    yield name + self._encode(method, place.module) if method else name

    def _find(self, module: str, dotted: str) -> Place | None:
        return self._follow(module, f"{HERE}.{dotted}") if is_dotted_name(dotted) else None

    def _bases(self, place: Place, shape: ClassShape) -> list[Place]:
        return [self._find(place.module, base) or Place("?", base.rpartition(".")[2]) for base in shape.bases]

    def _ancestry(self, place: Place) -> list[Place]:
        if place not in self._ancestries:
            line = self._ancestries[place] = [place]  # Bases may lead in a circle.
            if isinstance(shape := self._shapes.get(place), ClassShape):
                line = [place, *(each for base in self._bases(place, shape) for each in self._ancestry(base))]
            self._ancestries[place] = list(dict.fromkeys(line[::-1]))[::-1]  # A shared base comes after all its heirs.
        return self._ancestries[place]

    def _class(self, place: Place) -> ClassShape | str:
        """With the defaults of its constructor by value, since a subclass in another file has other names."""
        shape = self._shapes.get(place)
        if not isinstance(shape, ClassShape):
            return place.name
        fields = (
            each._replace(default=each.default and self._value(each.default, place.module)) for each in shape.fields
        )
        init = shape.members.get("__init__")
        members = {**shape.members, "__init__": init and self._by_value(init, place.module)}
        return shape._replace(fields=tuple(fields), members=members)

    def _encode(self, signature: Signature, module: str) -> str:
        return self._by_value(signature, module).encode()

    def _by_value(self, signature: Signature, module: str) -> Signature:
        return signature._replace(
            defaults={name: self._value(text, module) for name, text in signature.defaults.items()}
        )

    def _value(self, text: str, module: str, depth: int = 0) -> str:
        """The literal that a default names: a module's constant, or the default of a class's field."""
        if text in ("None", "True", "False") or not is_dotted_name(text) or depth > 5:
            return text
        place = self._find(module, text)
        if place and isinstance(constant := self._shapes.get(place), str) and constant != COMPUTED:
            return self._value(constant, place.module, depth + 1)
        owner, _, name = text.rpartition(".")
        for cls in self._ancestry(place) if (place := self._find(module, owner)) else ():
            for field in getattr(self._shapes.get(cls), "fields", ()):
                if field.name == name and field.default:
                    return self._value(field.default, cls.module, depth + 1)
        return text
