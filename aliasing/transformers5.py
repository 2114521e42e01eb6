"""What is served and patched in transformers 5, for code that was written for transformers 4."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType

from aliasing.catalog.periods import Place
from aliasing.catalog.placing import Position, place_tree
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.rules import CatalogRules
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree, ReleaseTree
from aliasing.hook import is_transformers_5
from aliasing.imports.rules import Gone, Home, Moved, Split
from aliasing.patching.edits import ABSENT, Edits, Found, UnknownShape
from aliasing.patching.tracker import Patch

ROOT = PATCH = "transformers"

#: Modules that are made past all finders, as the package's file runs. Importing processing_utils runs it again.
MAKERS = (ROOT, f"{ROOT}.processing_utils")
MADE = {
    ROOT,
    *(f"{ROOT}.{name}" for name in ("tokenization_utils", "tokenization_utils_fast", "image_processing_utils_fast")),
}

#: For each definition, the function in ``adapters.transformers`` that adapts it.
HOOKS = {
    "cache_utils:DynamicCache": "caches:adapt",
    "configuration_utils:PreTrainedConfig": "configs:adapt",
    "modeling_utils:PreTrainedModel": "models:adapt",
    "modeling_rope_utils:ROPE_INIT_FUNCTIONS": "rope:add_default_function",
    "tokenization_utils_base:PreTrainedTokenizerBase": "tokenizers:adapt",
    "trainer:Trainer": "training:adapt_trainer",
    "training_args:TrainingArguments": "training:adapt_arguments",
    "utils.import_utils:_is_package_available": "availability:adapt",
}

#: The definitions that are gone, and that a namesake in one of our modules stands in for.
STAND_INS = {
    "utils.import_utils": (
        "availability",
        "is_tf_available is_flax_available is_safetensors_available is_torch_sdpa_available is_torch_fx_available "
        "is_torch_compile_available is_torchdynamo_available is_auto_gptq_available is_auto_awq_available "
        "is_eetq_available",
    ),
    "utils.hub": ("hub", "TRANSFORMERS_CACHE is_remote_url"),
    "modeling_rope_utils": ("rope", "_compute_default_rope_parameters"),
    "modeling_utils": ("models", "get_parameter_device get_parameter_dtype"),
}


def resolver_for(tree: InstalledTree | None) -> Resolver | None:
    if tree is None or not is_transformers_5(tree.directory):
        return None
    catalog = Catalog(root=ROOT)
    return Resolver(catalog, tree, place_tree(tree, catalog.releases), _stand_ins())


def latest() -> Resolver:
    catalog = Catalog(root=ROOT)
    version = catalog.releases[-1].version
    return Resolver(catalog, ReleaseTree(catalog, version), Position(version, True), _stand_ins())


def _stand_ins() -> dict[Place, Place]:
    return {
        Place(f"{ROOT}.{module}", name): Place(f"aliasing.adapters.{ROOT}.{ours}", name)
        for module, (ours, names) in STAND_INS.items()
        for name in names.split()
    }


class TransformersRules(CatalogRules):
    """Current code is served nothing, since it tells the two versions apart by what they lack."""

    def __init__(self, resolver: Callable[[], Resolver | None]) -> None:
        super().__init__(resolver, _note_use, root=ROOT)

    def module(self, module: str) -> Moved | Split | Gone | None:
        return super().module(module) if self._is_served(module) else None

    def name(self, module: str, name: str) -> Home | Gone | None:
        return super().name(module, name) if self._is_served(module) else None

    def _is_served(self, module: str) -> bool:
        if module.partition(".")[0] != ROOT:
            return False
        from aliasing import eras

        return eras.is_served() or eras.is_incidental(eras.caller())


def _note_use(module: str, name: str, new_name: str) -> None:
    from aliasing import eras

    eras.doubt()


def patches() -> list[Patch]:
    places = {Place.parse(f"{ROOT}.{path}"): hook for path, hook in HOOKS.items()}
    return [Patch(PATCH, at.module, functools.partial(_apply, at, hook), builtin=True) for at, hook in places.items()]


def _apply(place: Place, hook: str, module: ModuleType, edits: Edits) -> None:
    if (found := Found(module, place.name)).value is ABSENT:
        raise UnknownShape(f"this transformers has no {place}")
    ours, _, function = hook.partition(":")
    getattr(importlib.import_module(f"aliasing.adapters.{ROOT}.{ours}"), function)(found, edits)
