# The Python package. Its tests get an environment of their own, unless PACKAGE_PYTHON names an interpreter to use:
# one that also has torch, torch_geometric and neuralogic runs the tests of those adapters too.
PACKAGE_ENV = $(BUILD)/python
PACKAGE_PYTHON ?= $(PACKAGE_ENV)/bin/python
EXTRA_SUITES += python

.PHONY: test-python lint-package python-env wheel

python-env: $(if $(filter $(PACKAGE_ENV)/%,$(PACKAGE_PYTHON)),$(PACKAGE_ENV)/requirements.txt)

$(PACKAGE_ENV)/requirements.txt: python/requirements.txt
	$(PYTHON) -m venv $(PACKAGE_ENV)
	$(PACKAGE_ENV)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	cp $< $@

# An interpreter cannot load a library that was built with the sanitizers.
test-python: all python-env
	@$(if $(SANITIZE),$(error the Python package cannot be tested with SANITIZE))
	@$(TEST_ENV) $(PACKAGE_PYTHON) python/tests/run.py $(ARGS)

wheel: python-env
	$(PACKAGE_PYTHON) -m pip wheel --no-deps --wheel-dir $(BUILD) .

# The package's types come from its libraries, so it is checked in their environment.
lint: lint-package
lint-package: python-env
	$(MYPY) --config-file python/mypy.ini --python-executable $(PACKAGE_PYTHON)

bench: export LRNN_PACKAGE_PYTHON ?= $(wildcard $(PACKAGE_PYTHON))
