"""transformers, for code that was written for transformers 4. Each file here is an area, as for vLLM."""

#: The areas that a process starts with: those that have a public class or an early fix.
EARLY = ("availability", "configs", "tokenizers", "training")

#: Modules that are made past all finders, as the package's file runs. Importing processing_utils runs it again.
MAKERS = ("transformers", "transformers.processing_utils")
MADE = {
    "transformers",
    *(
        f"transformers.{name}"
        for name in ("tokenization_utils", "tokenization_utils_fast", "image_processing_utils_fast")
    ),
}
