PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test lint

demo: $(VENV)/installed
	mkdir -p demo
	for tool in esprit trhist kmeans; do bash examples/$$tool/run.sh demo/$$tool || exit; done

test: $(VENV)/installed-test
	$(VENV)/bin/pytest

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy src

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(VENV)/bin/pip install --quiet --editable ".[$*]"
	touch $@
