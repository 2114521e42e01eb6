"""Rewrite what follows from the declarations and the fixes: ``python -m scripts.generate``."""

from aliasing.catalog.store import Catalog
from scripts import change_table
from scripts.survey.writing import write_indexes

if __name__ == "__main__":
    write_indexes(None, Catalog())
    change_table.PAGE.write_text(change_table.render())
