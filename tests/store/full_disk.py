"""Run by `test_backup`, with the workspace on a disk that can be filled."""

import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.store.test_backup import add_model
from tests.support import dump, edit, one
from urbankg import City
from urbankg.errors import DiskFullError
from urbankg.jobs.records import Jobs
from urbankg.jobs.runner import run_ready

city = City(sys.argv[1])
city.build()
add_model(city)
jobs, filler = Jobs(city.workspace), city.workspace.root / "filler"
job, before = jobs.create("build", {}), (dump(city.database), city.models.all())
edit(Path(sys.argv[1]).with_name("places.csv"), "Café Zoë", "Renamed")
with suppress(OSError):
    filler.write_bytes(bytes(64 * 1024**2))

for work in (city.build, lambda: add_model(city)):
    with pytest.raises(DiskFullError, match="is full"):
        work()
for work in (
    lambda: city.backup(filler.with_name("all.zip")),
    lambda: run_ready(city.file, jobs, ["ingest"]),
):
    with pytest.raises(OSError, match="No space left"):
        work()
assert (dump(city.database), city.models.all()) == before
assert not list(city.workspace.root.rglob(".????????????????*"))

filler.unlink()
run_ready(city.file, jobs, ["ingest"])
assert jobs.get(job.id).state == "done"
assert one(city, "MATCH (p:Place {id: '007'}) RETURN p.name") == "Renamed"
