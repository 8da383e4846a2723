"""Ways to make training labels noisy."""

from typing import Annotated

from pydantic import Field

type Share = Annotated[float, Field(ge=0, le=1)]
