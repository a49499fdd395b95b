# The tests and the linters. Each test target ends with a line "N passed, N failed".
PYTHON ?= python3
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
RUFF ?= ruff
MYPY ?= mypy

LRNNC = $(abspath $(BUILD)/lrnnc)
UNIT_OBJECTS = $(call objects,$(wildcard tests/unit/*.c))
UNIT_CFLAGS = -Itests $(COMPILER_CFLAGS) $(call package_flags,criterion jansson libxxhash)
# lrnnc compiles models with $CC. Under the sanitizers, allocations that tests expect to fail must not abort,
# and the leak checker of Clang must not follow thread-local blocks, which can crash it at exit.
TEST_ENV = LRNNC=$(LRNNC) CC='$(CC)' $(if $(SANITIZE),ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0)
SUBMAKE = $(MAKE) -s --no-print-directory
# The one sanitised build that the fuzzers' replay, `faults` and `test-sanitized` share. Optimising would double its cost.
SANITIZED = $(BUILD)/sanitized
SANITIZED_MAKE = $(SUBMAKE) BUILD=$(SANITIZED) CC=$(FUZZ_CC) SANITIZE=1 CFLAGS='-O0 -g'

# Where there is a count, a seeded sample is the default. FULL=1 runs all, and compiles models as users do.
ifdef FULL
AS_USERS_DO = CFLAGS=
RANDOM_PROGRAMS ?= 500
CONFORMANCE_SAMPLE ?= 0
else
RANDOM_PROGRAMS ?= 150
CONFORMANCE_SAMPLE ?= 25
ANALYSER_BUDGET = -Xclang -analyzer-config -Xclang max-nodes=20000
endif

# The longest come first, as two run at once.
SUITES ?= cli device $(if $(SANITIZE),,$(EXTRA_SUITES)) random conformance conformance-O0 conformance-double \
    $(if $(FULL),,conformance-optimised) unit runtime reference
CONFORMANCE = $(PYTHON) tests/conformance/run.py $(LRNNC)

.PHONY: test test-all test-sanitized test-unit test-cli test-random test-reference
.PHONY: test-conformance $(addprefix test-conformance-,O0 double optimised predictors)
.PHONY: lint lint-layers lint-c lint-python format sample

test: all $(BUILD)/unit-tests $(if $(filter python random reference,$(SUITES)),python-env)
	+@$(PYTHON) tests/tally.py --jobs 2 $(foreach suite,$(SUITES),'$(SUBMAKE) test-$(suite)')

test-sanitized:
	+@$(PYTHON) tests/tally.py "$(SANITIZED_MAKE) test SUITES='conformance unit faults runtime'" $(REPLAY)

# Everything with GCC and with Clang, each with and without ASan and UBSan, and a predictor for every case.
test-all:
	+@$(PYTHON) tests/tally.py $(foreach cc,gcc clang,\
	    '$(SUBMAKE) test BUILD=$(BUILD)/$(cc) CC=$(cc) FULL=1 WERROR=1' \
	    '$(SUBMAKE) test-conformance-predictors BUILD=$(BUILD)/$(cc) CC=$(cc) FULL=1' \
	    '$(SUBMAKE) test BUILD=$(BUILD)/$(cc)-sanitize CC=$(cc) FULL=1 WERROR=1 SANITIZE=1') \
	    '$(SUBMAKE) faults' $(REPLAY)
	+@$(SUBMAKE) lint-c FULL=1

test-unit: $(BUILD)/unit-tests
	@$(TEST_ENV) $< $(ARGS)

test-cli: all
	@$(TEST_ENV) $(AS_USERS_DO) $(PYTHON) tests/cli/run.py $(ARGS)

test-conformance: all
	@$(TEST_ENV) $(AS_USERS_DO) $(CONFORMANCE) $(ARGS)

# lrnnc's own options: -O0 leaves the network as it is written.
test-conformance-O0 test-conformance-double: test-conformance-%: all
	@$(TEST_ENV) $(AS_USERS_DO) $(CONFORMANCE) --sample $(CONFORMANCE_SAMPLE) --seed $* $(ARGS) \
	    -- $(if $(filter O0,$*),-O0,--double)

# With the C compiler's optimiser, which the other suites leave off unless FULL is set.
test-conformance-optimised: all
	@$(TEST_ENV) CFLAGS= $(CONFORMANCE) --sample $(CONFORMANCE_SAMPLE) --seed optimised $(ARGS)

test-conformance-predictors: all
	@$(TEST_ENV) $(AS_USERS_DO) $(CONFORMANCE) --predictors $(ARGS)

# The random programs are also given to clingo, which the environment of the Python package has.
test-reference: python-env
	@$(PYTHON) tests/tally.py '$(PYTHON) tests/reference/run.py' '$(PACKAGE_PYTHON) tests/random/selftest.py'

test-random: all python-env
	@$(TEST_ENV) $(PACKAGE_PYTHON) tests/random/run.py $(LRNNC) --programs $(RANDOM_PROGRAMS) $(ARGS)

# Criterion comes before the runtime, which has a main of its own.
TEST_LIBS = $(shell pkg-config --libs criterion) $(BUILD)/liblrnn.a $(COMPILER_LIBS) $(RUNTIME_LIBS)
$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(filter-out %/main.o,$(COMPILER_OBJECTS)) $(BUILD)/liblrnn.a
	$(CC) $(SANITIZERS) $(LDFLAGS) $(filter %.o,$^) $(TEST_LIBS) -o $@

$(BUILD)/tests/%.o: tests/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(UNIT_CFLAGS) -c $< -o $@

# The one committed sample of emitted C, which a test keeps current.
sample: all
	@mkdir -p generated
	$(LRNNC) examples/water/water.lrnn -o generated/water.c

C_FILES ?= $(sort $(shell find bench compiler examples grammar runtime tests -name '*.[ch]'))
# These include a predictor's header, which exists only once a model is trained.
PREDICTOR_CLIENTS = bench/predictor.c examples/embedding/screen.c tests/predictor/client.c
TIDY_TARGETS = $(addprefix tidy/,$(filter-out $(PREDICTOR_CLIENTS),$(filter %.c,$(C_FILES))))
.PHONY: $(TIDY_TARGETS)

lint: lint-layers lint-c lint-python

lint-layers:
	$(PYTHON) tests/layers.py

lint-c: $(TIDY_TARGETS)
	$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

$(TIDY_TARGETS): tidy/%: % | $(BUILD)/grammar/parser.o
	@echo $(CLANG_TIDY) $<
	@$(CLANG_TIDY) --quiet $< -- $(SOURCE_FLAGS) $(UNIT_CFLAGS) $(TIDY_FLAGS) $(ANALYSER_BUDGET) -fno-caret-diagnostics

lint-python:
	$(RUFF) check .
	$(RUFF) format --check .
	$(MYPY)

format:
	$(CLANG_FORMAT) -i $(C_FILES)
	$(RUFF) format .

include $(wildcard tests/*/rules.mk)
-include $(UNIT_OBJECTS:.o=.d)
