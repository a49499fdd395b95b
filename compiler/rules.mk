# lrnnc carries the sources that it pastes into predictors, and reads their weights with the runtime's loader.
NEVER_PASTED = runtime/data/gzip.% runtime/engine/update.h runtime/kernels/optimizers.h
PASTED_SOURCES = $(filter-out $(NEVER_PASTED),$(sort $(wildcard \
    $(foreach folder,engine kernels data predictor,runtime/$(folder)/*.[ch]) \
    runtime/learn/format.[ch] runtime/learn/recipe.[ch] runtime/learn/utf8.h runtime/trainer/messages.[ch] runtime/predictor/*.in)))
SOURCES_OBJECT = $(BUILD)/compiler/predictor/sources.o
COMPILER_LIBS += $(shell pkg-config --libs jansson) -pthread

$(SOURCES_OBJECT:.o=.c): compiler/predictor/embed.sh $(PASTED_SOURCES)
	@mkdir -p $(@D)
	cd runtime && sh ../$< $(PASTED_SOURCES:runtime/%=%) > $(abspath $@)

$(SOURCES_OBJECT): %.o: %.c compiler/predictor/sources.h
	$(CC) $(SOURCE_FLAGS) -Icompiler -c $< -o $@

$(BUILD)/lrnnc $(BUILD)/unit-tests: $(SOURCES_OBJECT)
