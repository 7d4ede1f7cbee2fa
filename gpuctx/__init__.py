"""Which attributes of a table bear on a decision, and how strongly? On the CPU or a GPU."""

from gpuctx.bayes.evidence import attribute_evidence, evidence
from gpuctx.bayes.ratios import posterior
from gpuctx.context.context import Context
from gpuctx.context.reading import read
from gpuctx.errors import InputError
from gpuctx.linear.covariance import NamedMatrix, correlation, covariance
from gpuctx.linear.pca import PCA, pca
from gpuctx.report.analysis import Analysis, analyze
from gpuctx.summaries.moments import Moments, moments
from gpuctx.summaries.partition import Partition, partition
from gpuctx.table import Table

__version__ = "0.1.0"

__all__ = [
    "PCA",
    "Analysis",
    "Context",
    "InputError",
    "Moments",
    "NamedMatrix",
    "Partition",
    "Table",
    "analyze",
    "attribute_evidence",
    "correlation",
    "covariance",
    "evidence",
    "moments",
    "partition",
    "pca",
    "posterior",
    "read",
]
