"""Optional dependencies."""

import importlib.util


def require(module: str, extra: str) -> None:
    """Raise an ImportError with the install command unless `module` is installed."""
    if importlib.util.find_spec(module) is None:
        raise ImportError(f"this needs {module}; install it with: pip install 'talweg[{extra}]'")
