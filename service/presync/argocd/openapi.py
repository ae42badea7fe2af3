"""This door's part of the service's OpenAPI document."""

from presync.model.objects import Obj

#: An Application's name, with its namespace in front if that is not Argo CD's.
APP_PATTERN = r"^([a-z0-9-]{1,63}_)?[a-z0-9][a-z0-9.-]{0,252}$"

_APP = {
    "type": "string",
    "pattern": APP_PATTERN,
    "description": "The Application's name, or `<namespace>_<name>` for one outside Argo CD's namespace.",
}
_GATE = {
    "type": "object",
    "required": ["holds", "link", "exempt"],
    "properties": {
        "holds": {"type": "boolean", "description": "Whether the sync must not go on."},
        "link": {"type": "string", "description": "The verdict's page. Empty if it was not kept."},
        "exempt": {"type": "boolean", "description": "The config exempts this app, so nothing was checked."},
    },
}
_ANSWER = {
    "allOf": [
        {"$ref": "#/components/schemas/Verdict"},
        {"type": "object", "required": ["gate"], "properties": {"gate": _GATE}},
    ]
}


def _post(name: str, summary: str, description: str, fields: Obj, required: list[str], more: Obj) -> Obj:
    body = {"type": "object", "additionalProperties": False, "required": required, "properties": fields}
    verdict = {
        "description": "The verdict, whatever it decides.",
        "content": {"application/json": {"schema": _ANSWER}},
    }
    return {
        "post": {
            "operationId": name,
            "summary": summary,
            "description": description,
            "security": [{"bearer": []}],
            "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
            "responses": {"200": verdict, **more, "default": {"$ref": "#/components/responses/Problem"}},
        }
    }


PATHS: Obj = {
    "/v1/argocd/hook": _post(
        "argocdHook",
        "Judge the sync that an Application is running",
        "The bearer is a token of the service, or one that the app's destination cluster issued for the "
        "audience `presync` to a service account in the app's destination namespace.",
        {"app": _APP},
        ["app"],
        {},
    ),
    "/v1/argocd/generate": _post(
        "argocdGenerate",
        "Judge what the plugin has rendered",
        "The early verdict, by the Application's own sync settings.",
        {
            "app": _APP,
            "namespace": {"type": "string", "description": "The destination namespace of the render."},
            "revision": {"type": "string", "maxLength": 256},
            "targetRevision": {"type": "string"},
            "objects": {"type": "array", "items": {"type": "object"}},
        },
        ["app", "objects"],
        {"204": {"description": "No Application of this name deploys to this namespace yet."}},
    ),
}
