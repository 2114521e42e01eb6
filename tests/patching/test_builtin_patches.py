"""How built-in adapters are tracked, on a stand-in vLLM of an unknown shape."""

import pytest

HEAD = """
    import aliasing
    def states(name):
        return {record.state for record in aliasing.report().patches if record.name == name}
"""


@pytest.fixture
def vllm(sandbox):
    sandbox.write({"vllm/__init__.py": "", "vllm/v1/worker/worker_base.py": "class WorkerBase: pass"})
    return sandbox


def test_uninstall_undoes_and_install_redoes(vllm):
    vllm.run(
        HEAD,
        """
        from vllm.v1.worker.worker_base import WorkerBase
        assert WorkerBase().aliasing_report()["active"] and states("worker_report") == {"applied"}
        aliasing.uninstall()
        assert not hasattr(WorkerBase, "aliasing_report") and states("worker_report") == {"excluded"}
        aliasing.install()
        assert hasattr(WorkerBase, "aliasing_report")
        """,
    )


def test_an_unknown_shape_is_recorded_and_breaks_no_import(vllm):
    vllm.write({"vllm/v1/worker/worker_base.py": ""})
    vllm.run(
        HEAD,
        """
        import vllm.v1.worker.worker_base
        with raises(RuntimeError, "worker_report is failed", "WorkerBase"):
            aliasing.verify("worker_report")
        """,
    )


@pytest.mark.parametrize("files", [{}, {"vllm/model_executor/model_loader/utils.py": ""}])
def test_a_mask_that_cannot_be_applied_stops_the_import_even_if_excluded(vllm, files):
    vllm.write(files)
    done = vllm.command(
        "-c",
        "import aliasing, vllm.model_executor.model_loader.utils",
        ALIASING_MASK_VOCAB="9",
        ALIASING_EXCLUDE="mask_vocab",
    )
    assert done.returncode == 1 and "UnknownShape" in done.stderr
