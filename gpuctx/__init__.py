"""Which attributes of a table bear on a decision, and how strongly? On the CPU or a GPU."""

from gpuctx.analysis.importance import importance
from gpuctx.analysis.simplify import Simplification, simplify
from gpuctx.bayes.evidence import attribute_evidence, evidence
from gpuctx.bayes.ratios import posterior
from gpuctx.context.context import Context
from gpuctx.context.reading import read
from gpuctx.errors import InputError
from gpuctx.linear.covariance import NamedMatrix, correlation, covariance
from gpuctx.linear.independence import Formula, IndependentSet, independent_set
from gpuctx.linear.lagged import lagged_correlation
from gpuctx.linear.pca import PCA, pca
from gpuctx.linear.regression import Fit, least_squares
from gpuctx.linear.standardize import standardize
from gpuctx.report.analysis import Analysis, analyze
from gpuctx.roughsets.dependency import core, dependency
from gpuctx.roughsets.exhaustive import reducts
from gpuctx.roughsets.greedy import reduct
from gpuctx.selection.choosing import select_attributes
from gpuctx.selection.discretize import discretize
from gpuctx.summaries.moments import Moments, moments
from gpuctx.summaries.partition import Partition, partition
from gpuctx.table import Table

__version__ = "0.1.0"

__all__ = [
    "PCA",
    "Analysis",
    "Context",
    "Fit",
    "Formula",
    "IndependentSet",
    "InputError",
    "Moments",
    "NamedMatrix",
    "Partition",
    "Simplification",
    "Table",
    "analyze",
    "attribute_evidence",
    "core",
    "correlation",
    "covariance",
    "dependency",
    "discretize",
    "evidence",
    "importance",
    "independent_set",
    "lagged_correlation",
    "least_squares",
    "moments",
    "partition",
    "pca",
    "posterior",
    "read",
    "reduct",
    "reducts",
    "select_attributes",
    "simplify",
    "standardize",
]
