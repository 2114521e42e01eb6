"""The arguments that ``Trainer`` and ``TrainingArguments`` have lost."""

import math
import os
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.transformers.parts.members import constant, lost_members, renamed
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords, fields_of, note_use
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import OLD_PLUGINS, REQUESTS, WORK, always
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.plan.change import Arguments, Change, Convert, Refused
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES


def _warm_up(ratio: float, given: Arguments) -> Arguments:
    """``warmup_steps`` won if both were given. It is now a ratio too, if it is below 1."""
    if not 0 <= ratio <= 1:
        raise Refused("it must be from 0 to 1")
    return {"warmup_steps": given.get("warmup_steps") or min(ratio, math.nextafter(1, 0))}


def _with_inputs(value: bool, given: Arguments) -> Arguments:
    return {"include_for_metrics": [*given.get("include_for_metrics", ()), "inputs"]}


def _setting(name: str, value: object) -> Convert:
    return lambda on, given: {name: value}


arguments = declare("transformers.training_args:TrainingArguments", "transformers", entries=())
#: The type of each lost field. An object keeps its value, since scripts read it themselves.
_TYPES: dict[str, type] = {}
default: object

for name, kind, default, last, new, convert in (
    ("evaluation_strategy", str, None, LAST_4, "eval_strategy", None),
    ("no_cuda", bool, False, LAST_4, "use_cpu", None),
    ("per_gpu_train_batch_size", int, None, LAST_4, "per_device_train_batch_size", None),
    ("per_gpu_eval_batch_size", int, None, LAST_4, "per_device_eval_batch_size", None),
    ("include_tokens_per_second", bool, False, LAST_4, "include_num_input_tokens_seen", None),
    ("push_to_hub_token", str, None, LAST_4, "hub_token", None),
    ("adafactor", bool, False, LAST_4, 'optim="adafactor"', _setting("optim", "adafactor")),
    ("include_inputs_for_metrics", bool, False, LAST_4, 'include_for_metrics=["inputs"]', _with_inputs),
    (
        "group_by_length",
        bool,
        False,
        "5.1.0",
        'train_sampling_strategy="group_by_length"',
        _setting("train_sampling_strategy", "group_by_length"),
    ),
    ("warmup_ratio", float, 0.0, "5.14.1", "warmup_steps, as a number below 1", _warm_up),
    ("logging_dir", str, None, "5.14.1", "the variable TENSORBOARD_LOGGING_DIR", lambda path, given: {}),
):
    _TYPES[name] = kind
    arguments.translate(name, last, new, default, convert=convert, by_hook=True)
for name, kind, default in (
    ("overwrite_output_dir", bool, False),
    ("use_mps_device", bool, False),
    ("fp16_opt_level", str, "O1"),
):
    _TYPES[name] = kind
    _why = "the trainer never read it, or only for a package that it no longer supports"
    arguments.translate(name, LAST_4, "", default, why=_why, convert=lambda value, given: {}, by_hook=True)
for name, kind, default in (
    ("ray_scope", str, "last"),
    ("save_safetensors", bool, True),
    ("half_precision_backend", str, "auto"),
    ("jit_mode_eval", bool, False),
    ("use_ipex", bool, False),
    ("use_legacy_prediction_loop", bool, False),
    ("past_index", int, -1),
    ("tpu_num_cores", int, None),
    ("torchdynamo", str, None),
    ("dispatch_batches", bool, None),
    ("split_batches", bool, None),
):
    _TYPES[name] = kind
    arguments.refuse(
        name,
        LAST_4,
        f"transformers 5 has nothing like it, so only {default!r} is accepted",
        default,
        None,
        by_hook=True,
    )

#: On an object or a class: the names of the lost fields that are ours to carry out.
_OURS = "_aliasing_fields"


def _lost_by(cls: type) -> dict[str, Change]:
    return {each.name: each for each in arguments.changes if each.name in _TYPES and each.name not in fields_of(cls)}


@fix(
    "lost-training-arguments",
    arguments.path,
    last="5.14.1",
    audience=WORK,
    patch="transformers",
    example="TrainingArguments(output_dir, warmup_ratio=0.1)",
    early=True,
    needs=always,
    setup=True,
)
def take_lost_arguments(found: Found, edits: Edits) -> None:
    """It took them, and so did the constructor that is generated for a subclass."""
    lost = _lost_by(found.value)

    def init(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> None:
        unknown = (lost.keys() & kwargs.keys()) - set(accepted_keywords(wrapped))
        for name in unknown:
            if callers.behind(TRANSFORMERS).may_use(lost[name].last, TRANSFORMERS):
                vars(own)[name] = kwargs.pop(name)
                vars(own)[_OURS] = {name, *vars(own).get(_OURS, ())}
        wrapped(own, *args, **kwargs)

    def new(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A dataclass is given its constructor only after it has been defined."""
        home = next(base for base in cls.__mro__ if "__dataclass_fields__" in vars(base))
        if not lost.keys().isdisjoint(kwargs) and not hasattr(vars(home).get("__init__", init), _OURS):
            wrap(home, "", init, edits)
            setattr(home.__init__, _OURS, True)
        return object.__new__(cls)

    def finish(wrapped: Function, own: Any) -> None:
        for name in sorted({*vars(own).pop(_OURS, ()), *getattr(type(own), _OURS, ())}):
            _carry_out(own, lost[name], vars(own).get(name))
        wrapped(own)

    vars(new)["__wrapped__"] = found.value.__init__  # For the class's signature.
    edits.set(found.value, "__new__", staticmethod(new))
    wrap(found.value, "__post_init__", finish, edits)


def _carry_out(own: Any, change: Change, value: Any) -> None:
    if value is None or change.is_harmless(value):
        return
    if change.action == "refuse":
        raise ValueError(change.message)
    try:
        settings = change.convert(value, vars(own)) if change.convert else {change.new: value}
    except Refused as refusal:
        raise ValueError(f"{change.name} is {value!r}, but {refusal}") from None
    note_use(change)
    PACKAGES.expect_old_code()
    for name, setting in settings.items():
        setattr(own, name, setting)


@fix(
    "lost-training-fields",
    arguments.path,
    last="5.14.1",
    audience=OLD_PLUGINS,
    patch="transformers",
    example="@dataclass\nclass GRPOConfig(TrainingArguments): ...",
    needs=always,
    setup=True,
)
def give_fields_to_subclasses(found: Found, edits: Edits) -> None:
    """They could be read, and a subclass had them as fields, and so as flags. A subclass that is not old gains none."""
    lost = _lost_by(found.value)
    for name, change in lost.items():
        members.add(
            found.value,
            Member(name, change.last, members.of_objects(constant(change.harmless[0])), TRANSFORMERS),
            edits,
        )

    def add_fields(cls: Any) -> None:
        author = PACKAGES.of_class(cls)
        had = {name for name, change in lost.items() if author.predates(change.last, TRANSFORMERS)}
        if not had or "__dataclass_fields__" in vars(cls):  # Its constructor has been generated already.
            return
        for name in (name for name in lost if name in had and name not in vars(cls) and name not in fields_of(cls)):
            cls.__annotations__[name] = _TYPES[name]
            setattr(cls, name, lost[name].harmless[0])
        setattr(cls, _OURS, had)  # A field that it declares again is still one that the trainer was meant to read.

    on_subclass(found.value, add_fields, edits)


@fix(
    "logging-dir-of-a-run",
    "transformers.integrations.integration_utils:TensorBoardCallback.on_train_begin",
    "transformers.integrations.integration_utils:TensorBoardCallback._init_summary_writer",
    last="5.14.1",
    audience=REQUESTS,
    patch="transformers",
    example='TrainingArguments(output_dir, logging_dir="runs/first")',
)
def log_where_the_run_says(wrapped: Function, callback: Any, args: Any, /, *rest: Any, **kwargs: Any) -> Any:
    """TensorBoard's folder came from the run's own arguments."""
    folder = vars(args).get("logging_dir")
    if folder is not None and callback.tb_writer is None and vars(callback).get("_aliasing_folder") != folder:
        callback.logging_dir, callback._aliasing_folder = os.path.expanduser(folder), folder
    return wrapped(callback, args, *rest, **kwargs)


trainer = declare("transformers.trainer:Trainer", "transformers", entries=("",))
trainer.translate("tokenizer", LAST_4, "processing_class", None)


@lost_members(trainer, "trainer.tokenizer", {"tokenizer": "processing_class"})
class _Members:
    """A trainer had its tokenizer under that name."""

    tokenizer = renamed("processing_class")
    use_apex = constant(False)
