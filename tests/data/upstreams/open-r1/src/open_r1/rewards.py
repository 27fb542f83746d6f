# ruff: noqa: F401
# pylint: disable=unused-import
from async_lru import alru_cache
from dotenv import load_dotenv
from e2b_code_interpreter import AsyncSandbox
from latex2sympy2_extended import NormalizationConfig
from math_verify import LatexExtractionConfig, parse, verify
from morphcloud.api import MorphCloudClient
