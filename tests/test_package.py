import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package_and_the_maps_licences(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "-o", tmp_path, ROOT],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = set(wheel.namelist())
    files = (f for f in (ROOT / "urbankg").rglob("*.*") if "__pycache__" not in f.parts)
    assert {file.relative_to(ROOT).as_posix() for file in files} <= packed
    assert sum("vendor" in name and "LICENSE" in name for name in packed) == 2
