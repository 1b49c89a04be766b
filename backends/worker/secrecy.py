"""Which files never leave this machine, even when a job depends on them."""

import re
from collections.abc import Sequence
from pathlib import Path

_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keytab", "*.kdbx", "*.tfstate", "*.tfvars", "kubeconfig"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *("secret.*", "secrets.*", "*.secret", "credentials", "*credentials.*", "client_secret*.json"),
    *("token", "token.txt"),
)
_FOLDERS = frozenset({".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".secrets"})
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)*[\w+/:-]{8}")


def is_secret(path: Path, data: bytes, more_patterns: Sequence[str]) -> bool:
    """A link is as secret as what it leads to."""
    for name in {path, path.resolve()}:
        if _FOLDERS.intersection(name.parts) or any(Path(name.name.lower()).match(pattern) for pattern in _NAMES):
            return True
        if any(place.match(pattern) for pattern in more_patterns for place in (name, *name.parents)):
            return True
    return bool(_PRIVATE_KEY.search(data))
