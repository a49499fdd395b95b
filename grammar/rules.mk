# The generated scanner and parsers, and what the driver must know of the runtime that is built with it.
BISON ?= bison
FLEX ?= flex

# A source archive holds them ready-made. They serve while the grammar is unchanged.
SHIPPED = grammar/shipped
GRAMMAR_CHECKSUM = cat grammar/parser.y grammar/scanner.l grammar/schema_parser.y | cksum

ifeq ($(shell cat $(SHIPPED)/checksum 2>/dev/null),$(shell $(GRAMMAR_CHECKSUM)))
$(BUILD)/grammar/parser.c:
	@mkdir -p $(@D)
	cp $(SHIPPED)/grammar/* $(@D)

$(BUILD)/grammar/scanner.c $(BUILD)/grammar/schema_parser.c: $(BUILD)/grammar/parser.c ;
else
$(BUILD)/grammar/parser.c $(BUILD)/grammar/schema_parser.c: $(BUILD)/%.c: %.y
	@mkdir -p $(@D)
	$(BISON) -Wall --defines=$(@:.c=.h) -o $@ $<

$(BUILD)/grammar/scanner.c: grammar/scanner.l $(BUILD)/grammar/parser.c
	$(FLEX) -o $@ $<
endif

$(BUILD)/grammar/tokens.o tidy/grammar/tokens.c: $(BUILD)/grammar/parser.c
$(BUILD)/grammar/schema_scanner.o tidy/grammar/schema_scanner.c: $(BUILD)/grammar/schema_parser.c

$(GRAMMAR_OBJECTS): %.o: %.c
	$(CC) $(ALL_CFLAGS) $(COMPILER_CFLAGS) -Wno-unused-but-set-variable -c $< -o $@

# Only its own compiler has the sanitizers that a sanitised runtime calls.
MODEL_CC = $(if $(SANITIZE),$(CC),cc)
TOOLCHAIN_FLAGS = -DLRNN_CC='"$(MODEL_CC)"' -DLRNN_LIBS='"$(RUNTIME_LIBS)"' -DLRNN_SANITIZERS='"$(SANITIZERS)"'
$(BUILD)/compiler/driver/toolchain.o: COMPILER_CFLAGS += $(TOOLCHAIN_FLAGS)
tidy/compiler/driver/toolchain.c: TIDY_FLAGS += $(TOOLCHAIN_FLAGS)
