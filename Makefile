PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test bench lint schema lock vendor

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --compile-bytecode --python $(BIN)/python -c constraints.txt -e . --group dev
	touch $@

demo: install
	$(BIN)/urbankg demo $(ARGS)

# Tests start many commands, and without bytecode each would compile torch and pandas anew.
test: install
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

bench: install
	$(BIN)/python benchmarks/bench.py $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: install
	$(BIN)/python -m urbankg.ontology.page > docs/schema.md

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o constraints.txt

# The map's two libraries are kept in the package, so that users need neither Node nor a network.
VENDOR := urbankg/api/page/vendor
vendor:
	rm -rf $(VENDOR) && mkdir -p $(VENDOR)/maplibre-gl $(VENDOR)/cytoscape
	cd $(VENDOR)/maplibre-gl && tar xzf $$(npm pack -s maplibre-gl@6.23.1) --strip-components=1 \
		package/LICENSE.txt package/dist/maplibre-gl.css package/dist/maplibre-gl.mjs \
		package/dist/maplibre-gl-worker.mjs && mv dist/* . && rm -r dist *.tgz
	cd $(VENDOR)/cytoscape && tar xzf $$(npm pack -s cytoscape@3.35.1) --strip-components=1 \
		package/LICENSE package/dist/cytoscape.esm.min.mjs && mv dist/* . && rm -r dist *.tgz
