"""Long-term memory for people and their coding agents, as Markdown files in a git vault."""

from memtool.errors import (
    ConflictError,
    CredentialError,
    MemtoolError,
    ModelError,
    NotFoundError,
    Reporter,
    UsageError,
)

TYPE_CHECKING = False  # typing's own would cost every command the import of typing
if TYPE_CHECKING:
    from memtool.vault import Vault
else:

    def __getattr__(name):
        if name != "Vault":
            raise AttributeError(f"module 'memtool' has no attribute {name!r}")
        from memtool.vault import Vault

        return Vault


__version__ = "0.2.0"
__all__ = [
    "ConflictError",
    "CredentialError",
    "MemtoolError",
    "ModelError",
    "NotFoundError",
    "Reporter",
    "UsageError",
    "Vault",
]
