"""Routes that list the trained models, and choose which are live."""

from fastapi import APIRouter

from urbankg.api.access import WRITES
from urbankg.api.pages import Page, Paging
from urbankg.api.problems import PROBLEMS
from urbankg.city import City
from urbankg.city.models import Model


def models_router(city: City) -> APIRouter:
    router = APIRouter(prefix="/v1/models", tags=["models"], responses=PROBLEMS)

    @router.get("")
    def every_model(paging: Paging) -> Page[Model]:
        """Newest first."""
        models = city.models.all()
        return Page(items=models[paging.rows], **paging.about(models))

    @router.post("/{name}/use", **WRITES)
    def use(name: str) -> Model:
        """Make it the live one of its kind, from the next request on."""
        return city.models.use(name)

    @router.post("/{name}/rollback", **WRITES)
    def rollback(name: str) -> Model:
        """Go from this live model to the one trained before it."""
        return city.models.rollback(name)

    return router
