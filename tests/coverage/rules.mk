# `make coverage` runs COVERAGE_SUITES on a build with line counters, and reports even if one of their tests fails.
COVERAGE_SUITES ?= unit runtime cli device conformance faults
COVERAGE_FOLDER = $(abspath $(BUILD))/coverage

.PHONY: coverage
coverage:
	@rm -rf $(COVERAGE_FOLDER)/scratch $(COVERAGE_FOLDER)/faults && mkdir -p $(COVERAGE_FOLDER)/scratch
	@find $(COVERAGE_FOLDER) -name '*.gcda' -delete
	+@LRNN_COVERAGE=$(COVERAGE_FOLDER)/scratch $(SUBMAKE) BUILD=$(COVERAGE_FOLDER) \
	    CC=$(abspath tests/coverage/cc.py) CFLAGS= EXTRA_LIBS=-lgcov SUITES='$(COVERAGE_SUITES)' test; \
	    status=$$?; $(PYTHON) tests/coverage/report.py $(COVERAGE_FOLDER) && exit $$status
