"""File formats, one module for each. Opening a file gives a part, whose rows are read later."""
