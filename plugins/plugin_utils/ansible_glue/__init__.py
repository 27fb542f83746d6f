"""What joins the controller's code to Ansible. No other package uses Ansible's private names."""

from . import bytecode, libraries  # noqa: F401  # pylint: disable=unused-import
