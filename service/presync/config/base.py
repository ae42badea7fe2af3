"""What all sections of the config share."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel


class Section(BaseModel):
    """Keys are camelCase in the file, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, alias_generator=to_camel, validate_by_name=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, given: Any) -> Any:
        """A key whose entries are all commented out reads as null, and means the default."""
        if not isinstance(given, dict):
            return given
        optional = {field.alias for field in cls.model_fields.values() if not field.is_required()}
        return {key: value for key, value in given.items() if value is not None or key not in optional}
