#!/usr/bin/env bash
# Installs a wheel, and then the repository by its git URL, each into a clean environment outside the
# checkout. Each must run the demo, and show its map in Chromium. Usage: benchmarks/install.sh FOLDER
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.venv/bin/uv
mkdir -p "$1" && cd "$1"
"$uv" build --quiet -o dist "$root"
for source in "$PWD"/dist/*.whl "git+file://$root"; do
    rm -rf env urbankg-demo
    "$uv" venv --quiet env
    "$uv" pip install --quiet --python env "$source"
    env/bin/urbankg demo --port 0 >demo.out 2>demo.log &
    demo=$!
    until url=$(grep -om1 'http://127.0.0.1:[0-9]*' demo.log); do kill -0 $demo && sleep 1 || exit 1; done
    "$root/.venv/bin/python" "$root/benchmarks/map.py" "$url" map.png || failed=1
    kill $demo && wait $demo
    [ -z "${failed-}" ] || exit 1
    echo "The demo and its map ran from $source"
done
