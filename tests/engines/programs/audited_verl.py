"""verl 0.5.0's rollout, as published, in a worker process of its own, which is killed at the end."""

import json
import multiprocessing
import os
import threading
import traceback
from types import SimpleNamespace

os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="29661")
os.environ.update(RAY_LOCAL_WORLD_SIZE="1", VLLM_ENABLE_V1_MULTIPROCESSING="0")

import generations
from omegaconf import OmegaConf
from verl.utils.vllm_utils import VLLMHijack
from verl.workers.rollout.vllm_rollout import vLLMAsyncRollout
from verl.workers.rollout.vllm_rollout.vllm_async_server import ExternalZeroMQDistributedExecutor


def work(addresses):
    threading.excepthook = lambda failure: (traceback.print_exception(failure.exc_value), os.killpg(0, 9))
    VLLMHijack.hijack()
    rollout = vLLMAsyncRollout("", OmegaConf.create({"tensor_model_parallel_size": 1}), range(100), None)
    rollout.sharding_manager = SimpleNamespace()
    addresses.put(rollout.get_zeromq_address())
    threading.Event().wait()


addresses = multiprocessing.SimpleQueue()
worker = multiprocessing.get_context("fork").Process(target=work, args=(addresses,), name="rollout worker")
worker.start()
try:
    os.environ["VERL_VLLM_ZMQ_ADDRESSES"] = addresses.get()
    llm = generations.tiny("llama", distributed_executor_backend=ExternalZeroMQDistributedExecutor)
    print("\nRESULT", json.dumps(generations.sample(llm)), flush=True)
except BaseException:  # noqa: BLE001
    traceback.print_exc()
    worker.kill()
    os._exit(1)
worker.kill()
os._exit(0)  # Its executor would wait for the worker.
