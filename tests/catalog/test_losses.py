from aliasing.catalog.periods import Place
from aliasing.catalog.rules import CatalogRules
from aliasing.libraries import resolvers


def test_the_index_says_what_the_lineages_do():
    resolver = resolvers.for_release("0.13.0")
    rules = CatalogRules(lambda: resolver)
    seen = set()
    for period in resolver.catalog.block("vllm") + resolver.catalog.block("vllm.lora"):
        module = str(period.place).replace(":", ".")
        if resolver.tree.has(Place(module)):
            rows = resolver.catalog.block(module)
            names = dict.fromkeys(row.place.name for row in rows if resolver.is_in_force(row))
            # A namespace that is not from a file is compared with the lineages.
            namespace = {**names, "__name__": module, "__file__": "module.py"}
            indexed, compared = rules.loss(module, namespace), rules.loss(module, names)
            assert indexed == compared, module
            seen.add(indexed)
    assert seen == {"nothing", "names"}
