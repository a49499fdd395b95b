# `make fuzz` runs libFuzzer on each reader for FUZZ_SECONDS, and `make fuzz-NAME` on one. A finding is saved as
# $(BUILD)/fuzz/NAME-crash-*: once it is mended, put it in corpus/NAME/, which `make test-fuzz` replays.
FUZZ_SECONDS ?= 1800
FUZZ_CC ?= clang
FUZZ_CFLAGS ?= -O1 -g
FUZZERS = template search data weights predictor tables
FUZZ_FOLDER = $(BUILD)/fuzzers
FUZZ_PROGRAMS = $(addprefix $(FUZZ_FOLDER)/,$(FUZZERS))
# The replay is skipped unless Clang is there, with its libFuzzer.
FUZZ_RESOURCES = $(shell $(FUZZ_CC) -print-resource-dir 2>/dev/null)
CAN_FUZZ = $(wildcard $(FUZZ_RESOURCES)/lib/*/libclang_rt.fuzzer*)
REPLAY = $(if $(CAN_FUZZ),'$(SUBMAKE) test-fuzz')

.PHONY: fuzz fuzzers covered-fuzzers test-fuzz $(addprefix fuzz-,$(FUZZERS))
fuzz: $(addprefix fuzz-,$(FUZZERS))
fuzzers: $(FUZZ_PROGRAMS)

# A replay needs no coverage, so it shares the build of `test-sanitized`.
test-fuzz:
	+@$(SANITIZED_MAKE) fuzzers
	@$(PYTHON) tests/fuzz/run.py replay $(SANITIZED)/fuzzers $(FUZZERS)

covered-fuzzers:
	+@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) SANITIZE=1 CFLAGS='$(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link' \
	    LDFLAGS=-fsanitize=fuzzer-no-link FUZZ_MODEL_CFLAGS='$(FUZZ_CFLAGS)' fuzzers

$(addprefix fuzz-,$(FUZZERS)): fuzz-%: covered-fuzzers
	@$(PYTHON) tests/fuzz/run.py fuzz $(BUILD)/fuzz/fuzzers $* --seconds $(FUZZ_SECONDS)

FUZZ_MODEL_CFLAGS ?= -O0
$(FUZZ_PROGRAMS): $(FUZZ_FOLDER)/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/tests/fuzz/input.o $(BUILD)/liblrnn.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) -fsanitize=fuzzer $(filter %.o,$^) $(filter %.a,$^) $(COMPILER_LIBS) $(RUNTIME_LIBS) -o $@

$(FUZZ_FOLDER)/template $(FUZZ_FOLDER)/search: $(filter-out %/main.o,$(COMPILER_OBJECTS)) \
    $(BUILD)/compiler/driver/sources.o
$(FUZZ_FOLDER)/tables: $(call objects,$(addprefix compiler/import/,dates.c database.c keys.c columns.c support.c text.c))
$(FUZZ_FOLDER)/data: $(FUZZ_FOLDER)/data-model.o
$(FUZZ_FOLDER)/weights: $(FUZZ_FOLDER)/weights-model.o
$(FUZZ_FOLDER)/predictor: $(FUZZ_FOLDER)/fuzzed.o $(FUZZ_FOLDER)/fuzzed-main.o

$(FUZZ_FOLDER)/data-model.c: tests/fuzz/model.lrnn
$(FUZZ_FOLDER)/weights-model.c: tests/weights/template.lrnn
$(FUZZ_FOLDER)/data-model.c $(FUZZ_FOLDER)/weights-model.c: $(BUILD)/lrnnc
	@mkdir -p $(@D)
	$(BUILD)/lrnnc $(filter %.lrnn,$^) -o $@

$(FUZZ_FOLDER)/fuzzed.c: tests/fuzz/model.lrnn $(BUILD)/lrnnc
	@mkdir -p $(@D)
	$(BUILD)/lrnnc $< --predictor -o $@

COMPILE_FUZZED = $(CC) -Iruntime $(SANITIZERS) $(CFLAGS) $(FUZZ_MODEL_CFLAGS) -c $< -o $@
$(FUZZ_FOLDER)/%.o: $(FUZZ_FOLDER)/%.c
	$(COMPILE_FUZZED)

$(FUZZ_FOLDER)/fuzzed-main.o: $(FUZZ_FOLDER)/fuzzed.c
	$(COMPILE_FUZZED) -DLRNN_MAIN -Dmain=fuzzed_main

$(BUILD)/tests/fuzz/predictor.o tidy/tests/fuzz/predictor.c: $(FUZZ_FOLDER)/fuzzed.c
$(BUILD)/tests/fuzz/predictor.o: private UNIT_CFLAGS += -isystem $(FUZZ_FOLDER)
tidy/tests/fuzz/predictor.c: TIDY_FLAGS += -isystem $(FUZZ_FOLDER)

-include $(wildcard $(BUILD)/tests/fuzz/*.d)
