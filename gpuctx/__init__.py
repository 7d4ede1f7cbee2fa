"""Which attributes of a table bear on a decision, and how strongly? On the CPU or a GPU."""

from gpuctx import plot
from gpuctx.analysis.importance import importance
from gpuctx.analysis.simplify import Simplification, simplify
from gpuctx.bayes.evidence import attribute_evidence, evidence
from gpuctx.bayes.ratios import posterior
from gpuctx.bayes.rules import rules
from gpuctx.conditions.derivation import extent, intent
from gpuctx.context.context import Context
from gpuctx.context.files import read, scan
from gpuctx.errors import InputError
from gpuctx.linear.covariance import NamedMatrix, correlation, covariance
from gpuctx.linear.independence import Formula, IndependentSet, independent_set
from gpuctx.linear.lagged import lagged_correlation
from gpuctx.linear.pca import PCA, pca
from gpuctx.linear.regression import Fit, least_squares
from gpuctx.linear.standardize import standardize
from gpuctx.networks.network import InferenceNetwork
from gpuctx.networks.propositions import Rule, all_of, any_of, negate
from gpuctx.prediction.classifier import Classifier, classifier
from gpuctx.report.analysis import Analysis, analyze
from gpuctx.results.table import Table
from gpuctx.roughsets.dependency import core, dependency
from gpuctx.roughsets.exhaustive import reducts
from gpuctx.roughsets.greedy import reduct
from gpuctx.roughsets.regions import regions
from gpuctx.selection.attributes import select_attributes
from gpuctx.selection.discretize import discretize
from gpuctx.summaries.counts.partition import Partition, partition
from gpuctx.summaries.loading import load
from gpuctx.summaries.moments.moments import Moments, moments
from gpuctx.version import __version__

__all__ = [
    "PCA",
    "Analysis",
    "Classifier",
    "Context",
    "Fit",
    "Formula",
    "IndependentSet",
    "InferenceNetwork",
    "InputError",
    "Moments",
    "NamedMatrix",
    "Partition",
    "Rule",
    "Simplification",
    "Table",
    "__version__",
    "all_of",
    "analyze",
    "any_of",
    "attribute_evidence",
    "classifier",
    "core",
    "correlation",
    "covariance",
    "dependency",
    "discretize",
    "evidence",
    "extent",
    "importance",
    "independent_set",
    "intent",
    "lagged_correlation",
    "least_squares",
    "load",
    "moments",
    "negate",
    "partition",
    "pca",
    "plot",
    "posterior",
    "read",
    "reduct",
    "reducts",
    "regions",
    "rules",
    "scan",
    "select_attributes",
    "simplify",
    "standardize",
]
