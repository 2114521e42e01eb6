"""In a clone, this is another name for ``python -m scripts.survey.audit``."""

import runpy

if __name__ == "__main__":
    runpy.run_module("scripts.survey.audit", run_name="__main__")
