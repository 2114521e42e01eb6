"""In a clone, this is another name for ``python -m scripts.survey``."""

import runpy

runpy.run_module("scripts.survey", run_name="__main__")
