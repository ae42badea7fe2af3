"""Who sends a request to the API server."""

from typing import NamedTuple


class UserInfo(NamedTuple):
    """An authenticated user, as RBAC and admission see it."""

    name: str
    groups: tuple[str, ...] = ("system:authenticated",)

    @classmethod
    def service_account(cls, namespace: str, name: str) -> "UserInfo":
        groups = ("system:serviceaccounts", f"system:serviceaccounts:{namespace}", "system:authenticated")
        return cls(f"system:serviceaccount:{namespace}:{name}", groups)
