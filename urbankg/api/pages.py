"""Long lists come a page at a time."""

import json
from collections.abc import Sized
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import geopandas as gpd
import shapely
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field

Item = TypeVar("Item")
_NEXT = "The address of the next page, if there is one."


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    total: int
    next: str | None = Field(description=_NEXT)


class FeaturePage(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[dict[str, Any]]
    total: int
    next: str | None = Field(description=_NEXT)


FEATURES: dict[str, Any] = {"response_model": FeaturePage}


@dataclass
class _Paging:
    request: Request
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1_000
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0

    @property
    def rows(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def about(self, whole: Sized) -> dict[str, Any]:
        url = self.request.url.include_query_params(offset=self.rows.stop)
        return {
            "total": len(whole),
            "next": f"{url.path}?{url.query}" if self.rows.stop < len(whole) else None,
        }

    def features(self, whole: gpd.GeoDataFrame) -> Response:
        """GeoJSON, to about 10 cm."""
        part = whole.iloc[self.rows]
        shapes = shapely.to_geojson(
            shapely.transform(part.geometry.to_numpy(), lambda xy: xy.round(6))
        )
        rows = part.drop(columns="geometry").to_json(orient="records", lines=True).split("\n")
        features = (
            f'{{"type":"Feature","properties":{row},"geometry":{shape}}}'
            for shape, row in zip(shapes, rows, strict=False)
        )
        head = json.dumps({"type": "FeatureCollection", **self.about(whole)})[:-1]
        return Response(
            f'{head},"features":[{",".join(features)}]}}', media_type="application/json"
        )


Paging = Annotated[_Paging, Depends()]
