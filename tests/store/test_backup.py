import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import dump, edit, urbankg
from urbankg import City
from urbankg.errors import InputError, NotReadyError
from urbankg.jobs.records import Jobs

OWN = """
MATCH (p:Place {id: '007'}) SET p.note = 'mine'
CREATE (p)-[:`MY ``LINK` {at: datetime('2024-10-27T02:30:00.123456789+01:00[Europe/Berlin]')}]->
(:`My Label`:Two {
  days: [date('2024-03-01')], none: [], span: duration('P1M2DT3.5S'), clock: time('10:00+02:00'),
  local: localtime('10:00'), naive: localdatetime('2024-01-01T00:00'), flags: [true],
  high: point({x: 1, y: 2, z: 3}), spots: [point({longitude: 0.1, latitude: 0.2})],
  raw: $raw, big: 9007199254740993, whole: 1.0, infinite: 1.0 / 0, `odd 'key`: '<b>\\n'
}), ()
"""


def add_model(city):
    city.models.add("crashes", lambda folder: (folder / "model.json").write_text('{"scores": {}}'))


def test_a_restore_gives_back_the_graph_the_models_and_the_jobs(village, neo4j, tmp_path):
    village.build()
    edit(tmp_path / "places.csv", "7,=1+1,Bakery,7,10.0062,50.0063\n", "")
    village.build()
    neo4j.write(OWN, raw=b"\x00\xff")
    village.build()
    add_model(village)
    job = Jobs(village.workspace).create("build", {})
    before, models = dump(neo4j), village.models.all()
    result = urbankg("backup", tmp_path / "all.zip", "--json", "--city", village.file)
    assert json.loads(result.stdout)["nodes"] == len(before[0]) - 1

    with pytest.raises(InputError, match="--replace"):
        village.restore(tmp_path / "all.zip")
    shutil.rmtree(village.workspace.root)
    neo4j.write("MATCH (n) DETACH DELETE n")
    neo4j.write("DROP INDEX urbankg_Place")
    assert urbankg("restore", tmp_path / "all.zip", "--city", village.file).returncode == 0
    assert (dump(neo4j), village.models.all(), Jobs(village.workspace).unfinished()) == (
        before,
        models,
        [job],
    )
    assert neo4j.read("SHOW POINT INDEXES WHERE name = 'urbankg_Place'")
    assert not any(village.build().changes.values())

    neo4j.write("MATCH (p:Place) SET p.name = 'spoilt'")
    neo4j.write("CREATE CONSTRAINT later FOR (n:Two) REQUIRE n.big IS UNIQUE")

    def interrupt(stage, *_):
        if stage == "Restoring the graph":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        City(village.file, interrupt).restore(tmp_path / "all.zip", replace=True)
    with pytest.raises(NotReadyError, match="restore was cut short"):
        village.build()
    village.restore(tmp_path / "all.zip")
    assert (dump(neo4j), neo4j.read("SHOW CONSTRAINTS WHERE name = 'later'")) == (before, [])


def test_an_empty_city_does_not_overwrite_a_backup(village, tmp_path):
    (tmp_path / "nightly.zip").write_text("good")
    with pytest.raises(InputError, match="no graph and no model"):
        village.backup(tmp_path / "nightly.zip")
    assert (tmp_path / "nightly.zip").read_text() == "good"


def test_a_backup_that_is_damaged_foreign_or_newer_changes_nothing(village, neo4j, tmp_path):
    village.build()
    village.backup(good := tmp_path / "good.zip")
    before, content = dump(neo4j), good.read_bytes()
    (tmp_path / "bad.zip").write_bytes(content[:500] + bytes(20) + content[520:])
    with pytest.raises(InputError, match="damaged"):
        village.restore(tmp_path / "bad.zip", replace=True)
    with zipfile.ZipFile(tmp_path / "new.zip", "w") as archive:
        archive.writestr("backup.json", '{"format": 99}')
    with pytest.raises(NotReadyError, match="newer urbankg"):
        village.restore(tmp_path / "new.zip", replace=True)
    edit(village.file, "Village", "Other")
    with pytest.raises(InputError, match="a backup of 'Village'"):
        City(village.file).restore(good, replace=True)
    assert dump(neo4j) == before


def test_a_full_disk_gives_a_clear_error_and_no_damage(village, neo4j, tmp_path):
    """The workspace is a small file system of its own, in a private mount namespace."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("a small file system cannot be mounted here")
    (disk := tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=48m none "$1" && export URBANKG_HOME="$1" && '
    mount += 'exec "$2" -m tests.store.full_disk "$3"'
    command = ["unshare", "-rm", "sh", "-c", mount, "sh", disk, sys.executable, village.file]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
