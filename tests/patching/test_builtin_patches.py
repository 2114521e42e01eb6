"""How built-in adapters are tracked, on a stand-in vLLM of an unknown shape."""

import pytest

from aliasing.catalog.store import Catalog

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


LORA = """
    class LoRAModel:
        @classmethod
        def from_lora_tensors(cls, tensors):
            return tensors
"""


def release(sandbox, version, files):
    """A stand-in that the catalog takes for that release."""
    (markers,) = [each.markers for each in Catalog().releases if each.version == version]
    sandbox.write({f"{module.replace('.', '/')}.py": "" for module in markers})
    sandbox.write({"vllm/__init__.py": f"__version__ = '{version}'", **files})


@pytest.mark.parametrize(("version", "home"), [("0.12.0", "models"), ("0.35.0", "lora_model")])
def test_a_target_is_found_where_the_release_has_it(sandbox, version, home):
    release(sandbox, version, {f"vllm/lora/{home}.py": LORA})
    sandbox.run(
        HEAD,
        f"""
        import os
        os.environ["ALIASING_WRITTEN_FOR"] = "0.10.2"
        from vllm.lora.{home} import LoRAModel
        assert LoRAModel.from_lora_tensors(7, target_embedding_padding=9) == 7 and "applied" in states("lora")
        """,
    )


@pytest.mark.parametrize("files", [{}, {"vllm/lora/lora_model.py": ""}])
def test_a_target_that_should_be_there_and_is_not_has_failed(sandbox, files):
    release(sandbox, "0.35.0", files)
    sandbox.run(
        HEAD,
        """
        with raises(RuntimeError, "lora is failed", "has no vllm.lora.lora_model"):
            aliasing.verify("lora")
        assert states("lora") == {"failed"}
        """,
    )


def test_a_successor_that_is_missing_too_is_a_failure(sandbox):
    release(sandbox, "0.35.0", {"vllm/model_executor/layers/rotary_embedding.py": "def get_rope(head_size, what): ..."})
    sandbox.run(
        HEAD,
        """
        with raises(RuntimeError, "neither get_rope(base=) nor rope_parameters"):
            aliasing.verify("model_files")
        """,
    )


def test_a_finder_that_is_added_for_a_moment_stays_first(vllm):
    vllm.run(
        HEAD,
        """
        import sys, types, vllm
        sys.meta_path.insert(0, finder := types.SimpleNamespace(find_spec=lambda *arguments: None))
        import colorsys, vllm.v1.worker.worker_base
        assert sys.meta_path.pop(0) is finder and states("worker_report") == {"applied"}
        """,
    )


def test_a_module_that_a_finder_ahead_has_loaded_is_patched_when_the_next_one_loads(vllm):
    vllm.write({"vllm/other.py": ""})
    vllm.run(
        HEAD,
        """
        import sys, types, vllm.v1.worker
        from importlib.machinery import PathFinder
        sys.meta_path.insert(0, types.SimpleNamespace(
            find_spec=lambda name, *rest: PathFinder.find_spec(name, *rest) if "worker_base" in name else None
        ))
        from vllm.v1.worker.worker_base import WorkerBase
        assert not hasattr(WorkerBase, "aliasing_report")
        import vllm.other
        assert hasattr(WorkerBase, "aliasing_report")
        """,
    )


@pytest.mark.parametrize("options", [["-c"], ["-W", "ignore", "-Xfaulthandler", "-uc"]])
def test_a_command_is_dated_whatever_has_become_of_argv(sandbox, options):
    release(sandbox, "0.35.0", {})
    program = (
        "import sys, aliasing; sys.argv = ['-c', *'abcdefghi']; import vllm\n"
        "print([each.release for each in aliasing.report().packages])\n"
        "def later(): import vllm.lora.models"
    )
    done = sandbox.command(*options, program)
    assert done.stdout == "['0.12.0']\n", done.stderr
