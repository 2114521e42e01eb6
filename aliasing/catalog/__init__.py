"""What moved: the data files, and the one resolver that answers "where is this name now?"."""
