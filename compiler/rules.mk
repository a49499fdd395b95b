# lrnnc carries the sources that it pastes into predictors, and reads their weights with the runtime's loader.
PASTED_LAYERS = base kernels engine data predict
PASTED_SOURCES = $(sort $(wildcard $(PASTED_LAYERS:%=runtime/%/*)))
SOURCES_OBJECT = $(BUILD)/compiler/driver/sources.o
COMPILER_LIBS += $(shell pkg-config --libs jansson) -pthread

$(SOURCES_OBJECT:.o=.c): compiler/driver/embed.sh $(PASTED_SOURCES)
	@mkdir -p $(@D)
	cd runtime && sh ../$< $(PASTED_SOURCES:runtime/%=%) > $(abspath $@)

$(SOURCES_OBJECT): %.o: %.c compiler/driver/predictor.h
	$(CC) $(SOURCE_FLAGS) $(COMPILER_CFLAGS) -c $< -o $@

$(BUILD)/lrnnc $(BUILD)/unit-tests: $(SOURCES_OBJECT)
