from tests.support.commands import brief

IMPORT = "from vllm.executor.executor_base import ExecutorBase\n"


def test_a_placeholder_serves_as_a_type_and_not_as_a_base(commands):
    named = commands.findings(IMPORT + "def is_one(x: ExecutorBase): return isinstance(x, ExecutorBase)")
    assert brief(named) == ["vllm.executor.executor_base:ExecutorBase adapted"]
    extended = commands.findings(IMPORT + "class Mine(ExecutorBase): pass")
    assert "vllm.executor.executor_base:ExecutorBase removed fails" in brief(extended)
