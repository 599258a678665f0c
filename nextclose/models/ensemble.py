"""A weighted mean of other models' forecasts. It fits nothing itself: see fitting/ensembles.py."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from nextclose.core.forecasters import UntrainedSettings


class Settings(UntrainedSettings):
    members: Annotated[list[str], Field(min_length=2)]
    weights: Literal["equal", "learned"] = "equal"
    search: ClassVar[None] = None  # type: ignore[misc]
    search_budget: ClassVar[None] = None  # type: ignore[misc]

    @field_validator("members")
    @classmethod
    def _each_member_once(cls, members: list[str]) -> list[str]:
        if len(set(members)) < len(members):
            raise ValueError("Name each member once")
        return members

    def member_names(self) -> list[str]:
        return self.members
