"""A virtual AMD GPU. The manual's page on this package is docs/python.md.

    gpu = lanewise.Gpu("mi300x")
    saxpy = gpu.load("saxpy.cl").saxpy
    saxpy[4, 256](y, x, 2.5)
"""

from ._arguments import Local
from ._array import DeviceArray
from ._errors import Error, FindingsError, InputError, LanewiseWarning, UnsupportedError
from ._gpu import Gpu, gpus
from ._module import Kernel, Module
from ._native import version
from ._ranking import Ranking, Result, Variant
from ._report import Finding, Report
from ._sweep import sweep

__all__ = [
    "DeviceArray", "Error", "Finding", "FindingsError", "Gpu", "InputError", "Kernel", "LanewiseWarning", "Local",
    "Module", "Ranking", "Report", "Result", "UnsupportedError", "Variant", "gpus", "sweep", "version",
]
