from .plugin import host, pytest_generate_tests, stack

__all__ = ["host", "pytest_generate_tests", "stack"]
