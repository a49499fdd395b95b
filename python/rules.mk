# The Python package. Its tests get an environment of their own, unless PACKAGE_PYTHON names an interpreter to use.
# With ADAPTERS=1, the environment also has PyTorch, PyG, PyNeuraLogic and Jupyter, and no test may skip for a package.
PACKAGE_ENV = $(BUILD)/python$(if $(ADAPTERS),-adapters)
PACKAGE_PYTHON ?= $(PACKAGE_ENV)/bin/python
PACKAGE_REQUIREMENTS = python/requirements.txt $(if $(ADAPTERS),python/requirements-adapters.txt)
WHEEL_ENV = $(BUILD)/wheel-tools
EXTRA_SUITES += python

.PHONY: test-python lint-package python-env wheel test-wheel reference

python-env: $(if $(filter $(PACKAGE_ENV)/%,$(PACKAGE_PYTHON)),$(PACKAGE_ENV)/requirements.txt)

# PyPI's PyTorch brings gigabytes of CUDA, where conda-forge has one for the processor alone. uv installs much faster than pip.
HAS_CONDA = $(and $(ADAPTERS),$(shell command -v micromamba))
CONDA_ENV = micromamba create -q -y -c conda-forge python=3.11 pip 'pytorch=*=cpu_generic*' -p
$(PACKAGE_ENV)/requirements.txt: $(PACKAGE_REQUIREMENTS)
	[ -x $(@D)/bin/pip ] || $(if $(HAS_CONDA),$(CONDA_ENV),$(PYTHON) -m venv) $(abspath $(@D))
	PIP_ROOT_USER_ACTION=ignore $(@D)/bin/pip install --quiet --disable-pip-version-check uv
	$(@D)/bin/uv pip install --quiet --system-certs --python $(@D)/bin/python $(addprefix -r ,$^)
	cat $^ > $@

# An interpreter cannot load a library that was built with the sanitizers.
test-python: all python-env
	@$(if $(SANITIZE),$(error the Python package cannot be tested with SANITIZE))
	@$(TEST_ENV) ADAPTERS=$(ADAPTERS) $(PACKAGE_PYTHON) python/tests/run.py $(ARGS)

# The reference of the package's names, which a test keeps current. It imports lrnn.torch, so give ADAPTERS=1.
reference: python-env
	PYTHONPATH=python $(PACKAGE_PYTHON) python/reference.py > $(BUILD)/reference.md
	mv $(BUILD)/reference.md docs/reference.md

$(WHEEL_ENV)/bin/auditwheel:
	$(PYTHON) -m venv $(WHEEL_ENV)
	$(WHEEL_ENV)/bin/pip install --quiet --disable-pip-version-check auditwheel hatchling patchelf

# The manylinux wheel (docs/install.md).
wheel test-wheel: export PATH := $(abspath $(WHEEL_ENV))/bin:$(PATH)
wheel: all $(WHEEL_ENV)/bin/auditwheel
	rm -rf $(BUILD)/lrnn-*.whl $(BUILD)/unrepaired
	LRNN_MANYLINUX=1 LRNN_BUILD=$(abspath $(BUILD)) pip wheel --quiet --no-deps --no-build-isolation -w $(BUILD)/unrepaired .
	auditwheel repair -w $(BUILD) $(BUILD)/unrepaired/*.whl
	rm -r $(BUILD)/unrepaired

BARE_ROOT ?= $(BUILD)/bare-root
test-wheel: wheel
	packaging/test_wheel.sh $(BUILD)/lrnn-*.whl $(BARE_ROOT)

# The package's types come from its libraries, so it is checked in their environment.
lint: lint-package
lint-package: python-env
	$(MYPY) --config-file python/mypy.ini --python-executable $(PACKAGE_PYTHON)

bench: export LRNN_PACKAGE_PYTHON ?= $(wildcard $(PACKAGE_PYTHON))
