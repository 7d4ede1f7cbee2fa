"""The report's plots. Each takes Matplotlib axes, or makes new ones, and returns them."""

from gpuctx.plot.evidence import forest, importance, ls_ln
from gpuctx.plot.linear import biplot, correlation, scree
from gpuctx.plot.prediction import calibration, lift

__all__ = ["biplot", "calibration", "correlation", "forest", "importance", "lift", "ls_ln", "scree"]
