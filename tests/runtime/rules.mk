# Criterion tests of the runtime's modules that need a compiled model. NAME_test.c is linked with NAME_test.lrnn, as a
# program of its own, because a program has one model. It is linked again with that model as `--double -O0` compiles it.
RUNTIME_TEST_NAMES = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/runtime/*_test.c))
RUNTIME_TESTS = $(foreach name,$(RUNTIME_TEST_NAMES),$(name).float $(name).double)

.PHONY: test-runtime
test: $(RUNTIME_TESTS)
test-runtime: $(RUNTIME_TESTS)
	@$(TEST_ENV) $(PYTHON) tests/tally.py $^

$(RUNTIME_TEST_NAMES:=.float.c): $(BUILD)/%.float.c: %.lrnn $(BUILD)/lrnnc
	@mkdir -p $(@D)
	$(BUILD)/lrnnc $< -o $@

$(RUNTIME_TEST_NAMES:=.double.c): $(BUILD)/%.double.c: %.lrnn $(BUILD)/lrnnc
	@mkdir -p $(@D)
	$(BUILD)/lrnnc $< --double -O0 -o $@

$(RUNTIME_TEST_NAMES:=.float): %.float: %.o
$(RUNTIME_TEST_NAMES:=.double): %.double: %.o
$(RUNTIME_TESTS): %: %.c $(BUILD)/liblrnn.a
	$(CC) -Iruntime $(SANITIZERS) $(LDFLAGS) $< $(filter %.o,$^) $(TEST_LIBS) -o $@

-include $(RUNTIME_TEST_NAMES:=.d)
