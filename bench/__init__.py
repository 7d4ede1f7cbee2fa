"""gpuctx beside its peers. Run `python -m bench`, or name rows: `python -m bench C1 G4`."""
