"""What old code assigns to, overrides in, or adds to vLLM is reached as it was on its release, or raises."""

import importlib
import os
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

from . import current, legacy, ours, raises
from .general import warns
from .keywords import NEWEST
from .settings import on_cpu

_HEAD = f"""
import functools, types, vllm
from unittest import mock
from {__package__} import raises
"""


def run(code, release):
    """As a file, since the rules go by what a client's source assigns to."""
    on_cpu()
    folder = tempfile.mkdtemp()
    Path(folder, "trainer.py").write_text(_HEAD + dedent(code))
    sys.path.append(folder)
    os.environ["ALIASING_WRITTEN_FOR"] = f"trainer={release}"
    return importlib.import_module("trainer")


# Methods that are assigned.

_LOGITS = """
        import torch
        from vllm.config import VllmConfig, set_current_vllm_config
        from vllm.model_executor.layers.logits_processor import LogitsProcessor

        def build():
            with set_current_vllm_config(VllmConfig()):
                return LogitsProcessor(4)
"""


@legacy(*NEWEST)
def a_private_method_that_is_assigned_is_fitted():
    run(
        _LOGITS
        + """
        @functools.wraps(LogitsProcessor._get_logits)
        def doubled(self, hidden_states, lm_head, embedding_bias):
            return hidden_states * 2
        LogitsProcessor._get_logits = doubled
        assert build()(None, torch.ones(1)) == 2
        with raises(TypeError, "skip_gather", "came after release"):
            build()(None, torch.ones(1), skip_gather=True)
        """,
        "0.13.0",
    )


@legacy(*NEWEST)
def a_method_that_is_assigned_to_an_object_is_fitted():
    run(
        _LOGITS
        + """
        bound, plain = build(), build()
        bound._get_logits = types.MethodType(lambda it, hidden_states, lm_head, embedding_bias: it.vocab_size, bound)
        plain._get_logits = lambda hidden_states, lm_head, embedding_bias: hidden_states + 1
        assert (bound(None, 1), plain(None, 1)) == (4, 2)
        """,
        "0.13.0",
    )


@legacy("official")
def an_override_gets_the_default_of_what_vllm_has_come_to_leave_out():
    run(
        """
        from vllm.v1.outputs import LogprobsLists

        class Mine(LogprobsLists):
            def slice_request(self, req_idx, num_positions):
                return req_idx, num_positions

        lists = Mine([], [], [])
        # As in the engine, where the caller is vLLM.
        assert eval("lists.slice_request(1), lists.slice_request(1, 2)", vars(vllm), locals()) == ((1, None), (1, 2))
        """,
        "0.26.0",
    )


@current(*NEWEST)
def a_current_patch_is_left_as_it_is():
    run(
        _LOGITS
        + """
        from vllm.entrypoints.launchers.api_server import entry
        from vllm.entrypoints.openai import api_server

        LogitsProcessor._get_logits = mine = lambda self, hidden_states, lm_head, embedding_bias: 0
        LogitsProcessor._gone = api_server.build_app = mine
        build()
        assert vars(LogitsProcessor)["_get_logits"] is mine and entry.build_app is not mine
        """,
        "current,other=0.10.2",
    )


@legacy(*NEWEST)
def an_assigned_method_is_bridged_over_a_rename_until_it_is_taken_back():
    run(
        """
        from vllm.utils.argparse_utils import FlexibleArgumentParser as Parser

        def pulled(parser):
            return parser._pull_args_from_config(["run", "--config", "none.txt"])

        Parser._load_config_file = lambda self, file_path: ["--port", "7"]
        assert pulled(Parser()) == ["run", "--port", "7"]
        del Parser._load_config_file
        with raises(ValueError, "yaml"):
            pulled(Parser())
        one = Parser()
        one._load_config_file = lambda file_path: ["--port", "8"]
        assert pulled(one) == ["run", "--port", "8"]
        """,
        "0.10.1",
    )


@legacy(*NEWEST)
def an_assigned_method_that_is_never_called_is_refused():
    with warns("_is_empty", "never calls"):
        run(
            """
            from vllm.multimodal.parse import MultiModalDataParser

            parser = MultiModalDataParser()
            with raises(TypeError, "_is_empty was last in release 0.16.0"):
                parser._is_empty = lambda data: False
            MultiModalDataParser._is_empty = lambda self, data: False
            with raises(TypeError, "_is_empty was last in release 0.16.0"):
                MultiModalDataParser()
            with raises(TypeError, "_is_empty was last in release 0.16.0"):
                vllm.EngineArgs().create_engine_config()
            del MultiModalDataParser._is_empty
            MultiModalDataParser()
            """,
            "0.13.0",
        )


@current(*NEWEST)
def a_lost_method_may_be_put_back_for_the_clients_own_use():
    with warns():
        run(
            """
            from vllm.multimodal.parse import MultiModalDataParser

            MultiModalDataParser._is_empty = lambda self, data: not data
            assert MultiModalDataParser()._is_empty([])
            """,
            "0.13.0",
        )


@legacy(*NEWEST)
def a_value_for_a_lost_attribute_is_reported():
    code = """
        from vllm.v1.core.sched.scheduler import Scheduler

        object.__new__(Scheduler).supports_mm_inputs = True
        def build_with_a_default():
            Scheduler.scheduled_req_ids = set()
            Scheduler()
    """
    with warns("Scheduler.supports_mm_inputs was last in release 0.17.1", "ignores"):
        trainer = run(code, "0.8.4")
    with warns("ignores what has been assigned to Scheduler.scheduled_req_ids"), raises(TypeError, "missing"):
        trainer.build_with_a_default()


# Overrides.


@legacy(*NEWEST)
def a_private_method_that_is_gone_says_so():
    run(
        """
        from vllm.multimodal.parse import MultiModalDataParser

        class Own(MultiModalDataParser):
            def _is_empty(self, data):
                return not len(data)
        with raises(TypeError, "Own._is_empty", "was last in release 0.16.0"):
            Own()
        with raises(AttributeError, "was last in release 0.16.0"):
            MultiModalDataParser()._is_empty
        """,
        "0.13.0",
    )


@ours(*NEWEST)
def a_private_override_that_a_fix_calls_or_that_only_answers_is_not_refused():
    with warns("Own._hf_processor_applies_updates", "never calls"):
        run(
            """
            from vllm.multimodal.processing import BaseMultiModalProcessor

            class Own(BaseMultiModalProcessor):
                _get_mm_fields_config = _get_prompt_updates = None
                def _get_data_parser(self): return object()
                def _hf_processor_applies_updates(self, *args): return False
            Own.__new__(Own)
            """,
            "0.13.0",
        )


@legacy(*NEWEST)
def an_override_of_what_is_now_only_another_name_is_reached():
    run(
        """
        import dataclasses, torch
        from vllm.v1.kv_cache_interface import AttentionSpec

        @dataclasses.dataclass(frozen=True, kw_only=True)
        class Halved(AttentionSpec):
            @property
            def real_page_size_bytes(self):
                return super().real_page_size_bytes // 2
        sizes = dict(block_size=16, num_kv_heads=2, head_size=64, dtype=torch.int8)
        assert Halved(**sizes).page_size_bytes == Halved(**sizes).real_page_size_bytes == 2048
        assert AttentionSpec(**sizes).page_size_bytes == 4096
        """,
        "0.26.0",
    )


@legacy(*NEWEST)
def an_override_that_is_no_longer_called_is_refused():
    run(
        """
        from vllm.plugins.io_processors.interface import IOProcessor

        class Own(IOProcessor):
            pre_process = post_process = None
            async def post_process_async(self, *args, **kwargs):
                return [await super().post_process_async(*args, **kwargs)]
        with raises(TypeError, "Own.post_process_async", "last called in release 0.19.1"):
            Own(None, None)
        """,
        "0.19.1",
    )


# Names of modules.


@legacy(*NEWEST)
def a_name_that_is_only_reexported_is_assigned_where_it_is_read():
    run(
        """
        from vllm.entrypoints.launchers import app
        from vllm.entrypoints.launchers.api_server import entry
        from vllm.entrypoints.openai import api_server

        stock = api_server.build_app
        with mock.patch.object(api_server, "build_app") as fake:
            assert entry.build_app is app.build_app is fake
        assert entry.build_app is app.build_app is api_server.build_app is stock
        api_server.build_app = lambda args: args
        assert entry.build_app("mine", None, None) == "mine"
        """,
        "0.13.0",
    )


@legacy(*NEWEST)
def a_class_in_place_of_vllms_says_what_it_lacks():
    run(
        """
        from vllm.v1.worker import lora_model_runner_mixin as mixin

        class Own:
            pass
        mixin.LRUCacheWorkerLoRAManager = Own
        assert not hasattr(Own(), "get_dummy_lora_warmup_rank")
        with raises(AttributeError, "takes the place of LRUCacheWorkerLoRAManager", "came after release"):
            Own().get_dummy_lora_warmup_rank(8)
        """,
        "0.13.0",
    )


# Probes.


@legacy(*NEWEST)
def a_lost_member_behind_a_default_is_reported():
    code = """
        from vllm.multimodal.parse import MultiModalDataParser
        assert getattr(MultiModalDataParser(), "_is_empty", None) is None
    """
    with warns("MultiModalDataParser._is_empty was last in release 0.16.0", "finds nothing"):
        run(code, "0.13.0")


@legacy(*NEWEST)
def the_drafter_is_the_speculator():
    run(
        """
        from vllm.v1.worker.gpu.model_runner import GPUModelRunner

        runner = object.__new__(GPUModelRunner)
        runner.speculator = None
        assert not hasattr(runner, "drafter")
        runner.speculator = "draft"
        assert getattr(runner, "drafter", None) == "draft"
        """,
        "0.19.1",
    )


# Worker extensions.

_EXTEND = """
        from vllm.config import VllmConfig
        from vllm.v1.worker.gpu_worker import Worker
        from vllm.v1.worker.worker_base import WorkerWrapperBase

        class Bare(Worker):
            def __init__(self, **options): ...

        def worker_with(extension):
            config, wrapper = VllmConfig(), WorkerWrapperBase()
            config.parallel_config.worker_cls = "trainer.Bare"
            config.parallel_config.worker_extension_cls = f"trainer.{extension.__name__}"
            with mock.patch("vllm.v1.worker.worker_base.worker_receiver_cache_from_config", create=True):
                wrapper.init_worker([{"vllm_config": config, "shared_worker_lock": mock.Mock()}])
            return wrapper.worker
"""


@legacy(*NEWEST)
def an_extension_keeps_a_name_that_the_worker_has_gained():
    run(
        _EXTEND
        + """
        class FromDisk:
            def update_weights(self, folder): return folder
        class Clashing:
            def reset_encoder_cache(self): ...
        class AlwaysWrong:
            def load_model(self): ...

        assert worker_with(FromDisk).update_weights("step3") == "step3"
        with raises(TypeError, "Clashing.reset_encoder_cache", "gained after release"):
            worker_with(Clashing)
        with raises(AssertionError, "conflicts"):
            worker_with(AlwaysWrong)
        """,
        "0.13.0",
    )


# Stand-ins.


@legacy(*NEWEST)
def routes_of_the_one_router_are_the_apps():
    run(
        """
        from fastapi.testclient import TestClient
        from vllm.entrypoints.openai.api_server import build_app, router
        from vllm.entrypoints.openai.cli_args import make_arg_parser
        from vllm.utils import FlexibleArgumentParser

        router.routes[:] = [route for route in router.routes if route.path != "/version"]
        router.get("/version")(lambda: "mine")
        router.post("/reload")(lambda: "done")
        client = TestClient(build_app(make_arg_parser(FlexibleArgumentParser()).parse_args([])))
        assert (client.get("/version").json(), client.post("/reload").json()) == ("mine", "done")
        assert "/v1/models" in client.get("/openapi.json").json()["paths"]
        """,
        "0.10.2",
    )


@legacy(*NEWEST)
def a_patch_of_the_experts_reaches_them_and_can_be_taken_back():
    run(
        """
        from vllm.model_executor.layers.fused_moe import FusedMoE, layer

        with mock.patch.object(FusedMoE, "weight_loader") as fake:
            assert layer.RoutedExperts.weight_loader is fake
        assert layer.RoutedExperts.weight_loader is FusedMoE.weight_loader is not fake
        FusedMoE.my_note = True
        assert layer.RoutedExperts.my_note
        for name in ("forward", "forward_impl", "__init__"):
            with raises(TypeError, "FusedMoE was last in release", name):
                setattr(FusedMoE, name, lambda self: None)
        class Own(FusedMoE):
            def forward_impl(self, *args):
                return super().forward_impl(*args)
        Own.forward = fake
        with raises(TypeError, "Own.forward_impl", "was last in release"):
            Own()
        """,
        "0.13.0",
    )


@legacy("new")
def a_patch_of_a_lost_cache_leaves_the_static_one():
    run(
        """
        from transformers.cache_utils import HybridCache, StaticCache

        own, HybridCache.update = StaticCache.update, None
        assert StaticCache.update is own and issubclass(HybridCache, StaticCache)
        """,
        "0.10.2",
    )


@ours("official")  # It has every library that vLLM's model files import.
def a_write_to_each_stand_in_reaches_the_real_thing_or_raises():
    """``check`` goes by the same tables, so this also holds them against what is served."""
    trainer = run(
        """
        import importlib
        def fetch(place): return getattr(importlib.import_module(place.module), place.name)
        def assign(owner, name, value): setattr(owner, name, value)
        def mine(*args, **kwargs): ...
        """,
        "0.6.3",
    )
    import enum
    import pkgutil

    from aliasing import libraries
    from aliasing.catalog.history import History
    from aliasing.catalog.periods import Place
    from aliasing.libraries import resolvers
    from aliasing.libraries.vllm.stand_ins import writes

    resolver, tried = resolvers.installed(), 0
    for change in (each for each in libraries.all_changes() if each.form == "name"):
        place = Place.parse(change.target.path)
        if resolver.resolve(place).status != "adapted":
            continue
        tried, served = tried + 1, trainer.fetch(place)
        is_vllms = getattr(served, "__module__", "").startswith("vllm.")
        assert is_vllms == (change.name in writes.VLLMS_OWN), change.name
        assert not hasattr(served, "never_there"), change.name
        if isinstance(served, type) and not writes.is_used_itself(change) and not issubclass(served, enum.Enum):
            real = change.name in writes.SUCCESSORS and pkgutil.resolve_name(writes.SUCCESSORS[change.name][0])
            for name in {fact.member for fact in History(resolver).facts(place)} - {"", "<"} | {"__init__"}:
                if writes.is_passed_on(change, name, History(resolver)):
                    trainer.assign(served, name, trainer.mine)
                    assert vars(real)[name] is trainer.mine and getattr(served, name) is trainer.mine, (place, name)
                    delattr(served, name)
                else:
                    with raises(TypeError, f"{change.name} was last in release {change.last}"):
                        trainer.assign(served, name, trainer.mine)
        module = sys.modules[place.module]
        if is_vllms:
            trainer.assign(module, place.name, trainer.mine)
            assert getattr(sys.modules[served.__module__], served.__name__) is trainer.mine, place
            trainer.assign(module, place.name, served)
            assert getattr(sys.modules[served.__module__], served.__name__) is served, place
        elif change.name not in writes.REPLACEABLE:
            with raises(TypeError, f"{change.name} was last in release {change.last}"):
                trainer.assign(module, place.name, trainer.mine)
    assert tried > 50, tried


_ADDRESS = """
        from vllm.engine.arg_utils import EngineArgs
        from vllm.utils import network_utils
        from vllm.v1.executor import uniproc_executor

        def mine():
            return "127.0.0.1"

        def configure():
            with raises(AttributeError, "NoneType"):  # It has got past the checks.
                EngineArgs.create_engine_config(None)

        uniproc_executor.get_ip = mine
"""


@legacy("official")
def a_patch_of_an_import_that_its_module_no_longer_uses_is_refused():
    run(
        _ADDRESS
        + """
        with raises(TypeError, "uniproc_executor:get_ip was last in release", "never uses"):
            configure()
        network_utils.get_ip = mine
        configure()
        """,
        "0.26.0",
    )


@legacy("official")
def a_patch_of_an_import_follows_its_rename_with_no_warning():
    run(
        """
        import warnings
        from vllm.model_executor.models import qwen3_moe

        with warnings.catch_warnings(action="error"):
            qwen3_moe.FusedMoE = mine = lambda *args, **kwargs: None
        assert qwen3_moe.FusedMoEFactory is mine
        """,
        "0.26.0",
    )


@legacy(*NEWEST)
def a_patch_of_a_constructor_can_call_it_with_a_lost_default():
    run(
        """
        from vllm.config import VllmConfig, set_current_vllm_config
        from vllm.model_executor.layers.linear import ColumnParallelLinear

        stock = ColumnParallelLinear.__init__
        def init(self, input_size, output_size, bias=True, gather_output=False, skip_bias_add=False, params_dtype=None,
                 quant_config=None, output_sizes=None, prefix="", *, return_bias=True, disable_tp=False):
            stock(self, input_size, 2 * output_size, bias, gather_output, skip_bias_add, params_dtype, quant_config,
                  output_sizes, prefix, return_bias=return_bias, disable_tp=disable_tp)
        ColumnParallelLinear.__init__ = init
        with set_current_vllm_config(VllmConfig()), mock.patch("vllm.distributed.parallel_state._TP"):
            layer = ColumnParallelLinear(2, 4, prefix="mine", disable_tp=True)
        assert (layer.output_size, layer.prefix) == (8, "mine")
        """,
        "0.13.0",
    )


@legacy("new")
def a_lost_last_parameter_that_is_given_by_position_is_named():
    run(
        """
        from vllm.v1.worker.gpu_model_runner import GPUModelRunner

        with raises(TypeError, "kernel_block_sizes", "was last in release"):
            GPUModelRunner.may_reinitialize_input_batch(object.__new__(GPUModelRunner), None, [16])
        """,
        "0.13.0",
    )


@legacy(*NEWEST)
def a_result_of_the_old_shape_is_refused():
    run(
        """
        from vllm.v1.core.kv_cache_manager import KVCacheManager
        from vllm.v1.core.sched.scheduler import Scheduler

        class Mine(KVCacheManager):
            def get_computed_blocks(self, request):
                return "blocks", 0

        manager = object.__new__(Mine)
        assert manager.get_computed_blocks(None) == ("blocks", 0)
        scheduler = types.SimpleNamespace(kv_cache_manager=manager, connector=None)
        with raises(TypeError, "a tuple of 3", "changed after release 0.25.1"):
            Scheduler._get_local_prefix_cache_hit(scheduler, None)
        """,
        "0.13.0",
    )


@legacy("new")
def a_patch_of_a_forward_is_left_alone_unless_it_cannot_run():
    run(
        _LOGITS
        + """
        from vllm.engine.arg_utils import EngineArgs
        from vllm.model_executor.layers.fused_moe.unquantized_fused_moe_method import UnquantizedFusedMoEMethod

        LogitsProcessor.forward = mine = lambda self, lm_head, hidden_states, embedding_bias=None: 0
        UnquantizedFusedMoEMethod.forward_cuda = lambda self, layer, x, router_logits: 0
        with raises(AttributeError, "NoneType"):  # It has got past the checks.
            EngineArgs.create_engine_config(None)
        assert vars(LogitsProcessor)["forward"] is mine
        with raises(TypeError, "does not take topk_", "came after release"):
            object.__new__(UnquantizedFusedMoEMethod).forward_cuda(layer=0, x=0, topk_weights=0, topk_ids=0)
        """,
        "0.13.0",
    )


@legacy(*NEWEST)
def a_method_that_a_stand_in_lacks_has_its_history():
    run(
        """
        from vllm.model_executor.layers.fused_moe.layer import FusedMoE

        with raises(AttributeError, "ensure_dp_chunking_init", "was last in release"):
            FusedMoE.ensure_dp_chunking_init
        assert not hasattr(FusedMoE, "never_there")
        """,
        "0.13.0",
    )


@legacy(*NEWEST)
def a_lost_member_says_so_on_its_class_too():
    run(
        """
        import torch
        from vllm import LLM
        from vllm.model_executor.models.mistral_large_3 import MistralLarge3ForCausalLM

        with raises(AttributeError, "remapping was last in release 0.25.1"):
            MistralLarge3ForCausalLM.remapping
        with raises(AttributeError, "preprocess_chat", "0.15.1"):
            LLM.preprocess_chat

        model = object.__new__(MistralLarge3ForCausalLM)
        torch.nn.Module.__init__(model)
        model.remapping = layer = torch.nn.Identity()
        assert model.remapping is layer
        assert torch.compile(lambda x: model.remapping(x), backend="eager", fullgraph=True)(torch.ones(1)) == 1
        """,
        "0.15.1",
    )
