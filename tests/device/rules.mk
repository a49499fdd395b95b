# The suite `device`: the end-to-end tests of a device, and then conformance cases and random programs on it.
DEVICE ?= opencl
DEVICE_CASES ?= $(if $(FULL),0,3)
DEVICE_PROGRAMS ?= $(if $(FULL),500,2)
DEVICE_LACK = $(shell $(PYTHON) tests/device/devices.py $(DEVICE))
DEVICE_MODULES = $(basename $(notdir $(wildcard tests/cli/test_device*.py)))
# The seed 7 has a bundle of just two programs.
DEVICE_LANGUAGE = '$(CONFORMANCE) --device $(DEVICE) --sample $(DEVICE_CASES) --seed device' \
    '$(PACKAGE_PYTHON) tests/random/run.py $(LRNNC) --device $(DEVICE) --programs $(DEVICE_PROGRAMS) \
    --seed $(if $(FULL),0,7)'

.PHONY: test-device
test-device: all python-env
	@$(if $(DEVICE_LACK),echo "SKIP the conformance cases and random programs on a device: $(DEVICE_LACK)")
	@$(TEST_ENV) DEVICE=$(DEVICE) LSAN_OPTIONS=suppressions=$(abspath tests/device/leaks.txt):print_suppressions=0 \
	    $(PYTHON) tests/tally.py '$(PYTHON) tests/cli/run.py --jobs 1 $(DEVICE_MODULES)' \
	    $(if $(DEVICE_LACK),,$(DEVICE_LANGUAGE))

# The same on a stand-in for CUDA, which needs the toolkit's headers and a C++ compiler, but no GPU.
CUDA_HOME ?= /usr/local/cuda
STAND_IN = $(abspath $(BUILD))/cuda-stand-in
STAND_IN_CXX = $(if $(findstring clang,$(CC)),clang++,g++) -O0 \
    $(if $(SANITIZE),-fsanitize=address) -fsanitize=alignment,bounds,null -fsanitize-undefined-trap-on-error
STAND_IN_FLAGS = -DKERNEL_COMPILER='"$(STAND_IN_CXX)"' -isystem $(CUDA_HOME)/include -Wno-unused-parameter -fno-builtin

tidy/tests/device/cuda_stand_in.c: TIDY_FLAGS += $(STAND_IN_FLAGS)
# CUDA's headers decide its parameters, and that an address is an integer.
STAND_IN_CHECKS = -misc-unused-parameters,-readability-inconsistent-declaration-parameter-name,-performance-no-int-to-ptr
tidy/tests/device/cuda_stand_in.c: override CLANG_TIDY += --checks=$(STAND_IN_CHECKS)
ifeq ($(wildcard $(CUDA_HOME)/include/cublas_v2.h),)
tidy/tests/device/cuda_stand_in.c: override CLANG_TIDY = : SKIP, for lack of the headers of CUDA:
endif

.PHONY: test-cuda-stand-in
test-cuda-stand-in: $(STAND_IN)/libcuda.so.1
	+@LD_LIBRARY_PATH=$(STAND_IN) $(SUBMAKE) test-device DEVICE=cuda

$(STAND_IN)/libcuda.so.1: tests/device/cuda_stand_in.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(STAND_IN_FLAGS) -shared -fPIC $< -o $@
	ln -sf $(@F) $(@D)/libnvrtc.so.13
	ln -sf $(@F) $(@D)/libcublas.so.13
