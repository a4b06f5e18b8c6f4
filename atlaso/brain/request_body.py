"""What a request's fields are declared with. Unknown fields are ignored, and null is the same as absent."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ValidationError

from atlaso.errors import BadInput


class RequestBody(BaseModel, defer_build=True):
    nullable: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def parse(cls, fields: object) -> Self:
        """From JSON, a query string or a form. The error names each bad field and never quotes its value."""
        if not isinstance(fields, dict):
            raise BadInput("a JSON object is expected here")
        given = {name: value for name, value in fields.items() if value is not None or name in cls.nullable}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise BadInput("; ".join(map(_describe, error.errors()[:3]))) from None


def _describe(problem: Any) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {message[0].lower()}{message[1:]}" if place else str(message)
