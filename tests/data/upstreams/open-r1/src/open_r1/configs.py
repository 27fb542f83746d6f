# ruff: noqa: F401
# pylint: disable=unused-import
from trl import GRPOConfig, ScriptArguments, SFTConfig
