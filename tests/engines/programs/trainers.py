"""Published trainers push weights into an engine. Each case says whether it then agrees with their model."""

import asyncio
import importlib.metadata
import os
import sys
import tempfile

os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="29651")
os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"

import checkpoints
import forks
import like_a_gpu  # noqa: F401
import peft
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from vllm import SamplingParams

PROMPT = [5, 17, 300, 41, 8]


def checkpoint(name="qwen3"):
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    checkpoints.COMMON.update(vocab_size=len(tokenizer), tie_word_embeddings=False)
    folder = checkpoints.write(name, tempfile.mkdtemp())
    tokenizer.save_pretrained(folder)
    return folder, tokenizer


def agrees(tokens, model):
    return tokens == model(torch.tensor([PROMPT + tokens])).logits[0, len(PROMPT) - 1 : -1].argmax(-1).tolist()


class Verl:
    """Its rollout, started on random weights, and its own code for updating them."""

    def __init__(self, name, rank=0):
        import verl
        from omegaconf import OmegaConf
        from verl.utils.profiler import performance
        from verl.workers.rollout.vllm_rollout import vLLMRollout

        performance._get_current_mem_info = lambda *args, **kwargs: "0000"  # It asks a GPU.
        torch.distributed.init_process_group("gloo")
        self.folder, tokenizer = checkpoint(name)
        self.is_0_5 = importlib.metadata.version("verl") == "0.5.0"
        sizes = {"prompt_length": 16, "response_length": 6, "tensor_model_parallel_size": 1, "ignore_eos": True}
        if self.is_0_5:
            from verl.utils.vllm_utils import VLLMHijack

            VLLMHijack.hijack()
            config = OmegaConf.load(f"{verl.__path__[0]}/trainer/config/_generated_ppo_trainer.yaml")
            config = OmegaConf.merge(config, {"actor_rollout_ref": {"rollout": sizes}}).actor_rollout_ref.rollout
            lora = {"enable_lora": True, "max_loras": 1, "max_lora_rank": rank} if rank else {}
            own = AutoConfig.from_pretrained(self.folder)
            self.rollout = vLLMRollout(self.folder, config, tokenizer, own, lora_kwargs=lora)
        else:
            from verl.workers.config import HFModelConfig, RolloutConfig

            model = HFModelConfig(path=self.folder, lora_rank=rank)
            self.rollout = vLLMRollout(RolloutConfig(name="vllm", max_num_seqs=8, **sizes), model, None)
        self.rollout.inference_engine.wake_up()

    def update(self, weights, adapter=None, has_base=False):
        if not self.is_0_5:
            from verl.utils.fsdp_utils import replace_lora_wrapper

            rename = replace_lora_wrapper if adapter and not has_base else lambda name, _: name
            pairs = {rename(name, adapter): each for name, each in weights.items()}.items()
            return asyncio.run(self.rollout.update_weights(pairs, peft_config=adapter, base_sync_done=has_base))
        from verl.workers.sharding_manager.fsdp_vllm import FSDPVLLMShardingManager

        manager, engine = object.__new__(FSDPVLLMShardingManager), self.rollout.inference_engine  # FSDP needs a GPU.
        runner = engine.llm_engine.model_executor.driver_worker.worker.model_runner
        vars(manager).update(inference_engine=engine, base_sync_done=has_base, module=None, model_runner=runner)
        return manager.update_params(weights, adapter)

    def generate(self):
        from verl import DataProto

        ids = torch.tensor([PROMPT])
        batch = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "position_ids": torch.arange(5)[None]}
        prompts = DataProto.from_dict(batch, meta_info={"eos_token_id": 2, "do_sample": False})
        return self.rollout.generate_sequences(prompts).batch["responses"][0].tolist()


def verl_dense(name="qwen3"):
    from safetensors.torch import load_file

    verl = Verl(name)
    verl.update(load_file(f"{verl.folder}/model.safetensors"))
    return agrees(verl.generate(), AutoModelForCausalLM.from_pretrained(verl.folder))


def verl_experts():
    return verl_dense("qwen3_moe")


def lora_config():
    return peft.LoraConfig(r=8, target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")


def verl_lora():
    verl = Verl("qwen3", rank=8)
    base = AutoModelForCausalLM.from_pretrained(verl.folder)
    weights = dict(base.state_dict())
    model = peft.get_peft_model(base, lora_config())
    verl.update(weights, model.peft_config["default"])
    adapter = {name: each.clone() for name, each in peft.get_peft_model_state_dict(model).items()}
    verl.update(adapter, model.peft_config["default"], has_base=True)
    return agrees(verl.generate(), model)


def grpo(folder, adapter=None, **options):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    sizes = {
        "per_device_train_batch_size": 2,
        "num_generations": 2,
        "max_prompt_length": 16,
        "max_completion_length": 8,
    }
    quiet = {"use_cpu": True, "bf16": False, "report_to": [], "save_strategy": "no", "gradient_checkpointing": False}
    return GRPOTrainer(
        folder,
        lambda completions, **kwargs: [float(index) for index in range(len(completions))],
        GRPOConfig(tempfile.mkdtemp(), max_steps=2, learning_rate=0.01, **sizes, **quiet, **options),
        Dataset.from_dict({"prompt": ["One, two", "A cat"]}),
        peft_config=adapter,
    )


def trl_dense(adapter=None):
    trainer = grpo(checkpoint()[0], adapter, use_vllm=True, vllm_mode="colocate")
    trainer.train()
    trainer._move_model_to_vllm()
    (output,) = trainer.llm.generate({"prompt_token_ids": PROMPT}, SamplingParams(temperature=0, max_tokens=6))
    return agrees(list(output.outputs[0].token_ids), trainer.model.eval())


def trl_lora():
    return trl_dense(lora_config())


def trl_precision():
    folder, _ = checkpoint()
    AutoModelForCausalLM.from_pretrained(folder).bfloat16().save_pretrained(folder)
    return grpo(folder).model.dtype == torch.float32


if __name__ == "__main__":
    if any(name.startswith("verl") for name in sys.argv):
        import verl.workers.rollout.vllm_rollout  # noqa: F401  Once, for all forks.
    forks.report(verl_dense, verl_experts, verl_lora, trl_dense, trl_lora, trl_precision)
