# The suite `device`: the end-to-end tests of a device, and then conformance cases and random programs on it.
DEVICE ?= opencl
DEVICE_CASES ?= $(if $(FULL),0,3)
DEVICE_PROGRAMS ?= $(if $(FULL),500,2)
DEVICE_LACK = $(shell $(PYTHON) tests/device/devices.py $(DEVICE))
DEVICE_MODULES = $(basename $(notdir $(wildcard tests/cli/test_device*.py)))
# The second seed has a bundle of just two programs, in floats.
DEVICE_LANGUAGE = '$(CONFORMANCE) --device $(DEVICE) --sample $(DEVICE_CASES) --seed device' \
    '$(PACKAGE_PYTHON) tests/random/run.py $(LRNNC) --device $(DEVICE) --programs $(DEVICE_PROGRAMS) \
    --seed $(if $(FULL),0,7)'

.PHONY: test-device
test-device: all python-env
	@$(if $(DEVICE_LACK),echo "SKIP the conformance cases and random programs on a device: $(DEVICE_LACK)")
	@$(TEST_ENV) DEVICE=$(DEVICE) $(PYTHON) tests/tally.py '$(PYTHON) tests/cli/run.py --jobs 1 $(DEVICE_MODULES)' \
	    $(if $(DEVICE_LACK),,$(DEVICE_LANGUAGE))
