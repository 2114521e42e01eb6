import textwrap

import pytest

from aliasing.survey.fingerprint import body_likeness
from aliasing.survey.scan import scan


def top_level_names(source):
    return {name: binding.kind for name, binding in scan(source).bindings.items()}


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("if TYPE_CHECKING:\n from a import B\n class C: ...", {}),
        ("if __name__ == '__main__':\n args = parse()", {}),
        ("declared: int", {}),
        ("SEED: int\ndef start():\n global SEED\n SEED = 1", {"SEED": "value", "start": "function"}),
        ("__all__ = []\n__author__ = 'x'", {}),
        ("scratch = 1\ndel scratch", {}),
        ("class A:\n def method(self): ...\n field = 1", {"A": "class"}),
        ("async def _f(): ...", {"_f": "function"}),
        ("A = B = 1\nC, D = 1, 2\nE: int = 3", dict.fromkeys("ABCDE", "value")),
        ("__version__ = '1'", {"__version__": "value"}),
        ("import a.b, c as d\nfrom . import e as f", dict.fromkeys("adf", "import")),
        ("if typing.TYPE_CHECKING:\n from a import B\nelse:\n B = Any", {"B": "value"}),
        ("if cuda:\n def f(): ...\nelse:\n f = None", {"f": "function"}),
        ("try:\n from vllm.a import f\nexcept ImportError:\n def f(): ...", {"f": "import"}),
        ("def f(): ...\nf = cache(f)", {"f": "function"}),
        ("with lock:\n A = 1", {"A": "value"}),
        ("def __getattr__(name):\n if name == 'current':\n  return detect()", {"current": "value"}),
        ("T = {'VLLM_X': lambda: 1}\ndef __getattr__(name):\n return T[name]()", {"T": "value", "VLLM_X": "value"}),
        ("T = {'VLLM_X': read}\ndef __getattr__(name):\n return T[name]()", {"T": "value", "VLLM_X": "value"}),
    ],
)
def test_top_level_names(source, names):
    assert top_level_names(source) == names


def test_bad_source_is_a_syntax_error():
    with pytest.raises(SyntaxError):
        top_level_names("def (")


def fingerprint(source):
    (binding,) = scan(textwrap.dedent(source)).bindings.values()
    return binding.fingerprint


SOURCE = """
    def pad(x: Optional[List[int]], to: int) -> int:
        '''Round up.'''
        return -(x // -to) * len(f"{x!r:>{to}} # é")  # a comment
"""


def test_fingerprint_is_the_same_on_every_python():
    """The shipped fingerprints are compared with ones taken by the user's interpreter."""
    assert [field % (2**61 - 1) for field in fingerprint(SOURCE)] == [
        2183782612,
        23,
        720510640586322688,
        24190048534528,
    ]


def test_layout_docstrings_annotation_style_and_name_do_not_count():
    restyled = """
        def round_up(
            x: list[int] | None,
            to: int,
        ) -> int:
            return -(x // -to) * len(f'{x!r:>{to}} # é')
    """
    assert fingerprint(restyled) == fingerprint(SOURCE)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("def f(a, b): return a + b", "def f(a, b): return a - b"),
        ("def gather(a): return ops.gather(a)", "def scatter(a): return ops.scatter(a)"),
        ('PROMPT = """one"""', 'PROMPT = """other"""'),
    ],
)
def test_what_the_code_does_counts(one, other):
    assert body_likeness(fingerprint(one), fingerprint(other)) < 1
