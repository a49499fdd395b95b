# `make` builds build/lrnnc and its runtime. BUILD=dir CC=clang SANITIZE=1 makes another build beside it.
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -pedantic -Wshadow -Wstrict-prototypes $(if $(WERROR),-Werror)
SANITIZERS = $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
SOURCE_FLAGS = -std=c11 -D_POSIX_C_SOURCE=200809L -Iruntime $(WARNINGS)
ALL_CFLAGS = $(SOURCE_FLAGS) $(SANITIZERS) $(CFLAGS) -MMD -MP

package_flags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1)))
# Calls that the least supported GLib lacks draw a warning.
GLIB_CFLAGS := $(call package_flags,glib-2.0) \
    -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68
COMPILER_CFLAGS := -Icompiler -Igrammar -I$(BUILD)/grammar $(GLIB_CFLAGS)
COMPILER_LIBS := $(shell pkg-config --libs glib-2.0 zlib) -lm
RUNTIME_CFLAGS := -fPIC -fvisibility=hidden -pthread $(call package_flags,jansson libxxhash)
RUNTIME_LIBS := $(shell pkg-config --libs jansson zlib) -pthread -lm $(EXTRA_LIBS)

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
RUNTIME_OBJECTS = $(call objects,$(wildcard runtime/*/*.c))
GRAMMAR_OBJECTS = $(addprefix $(BUILD)/grammar/,parser.o scanner.o schema_parser.o)
COMPILER_OBJECTS = $(call objects,$(filter-out compiler/import/%,$(wildcard compiler/*/*.c grammar/*.c))) $(GRAMMAR_OBJECTS)
HEADERS = $(patsubst runtime/%,$(BUILD)/include/%,$(wildcard runtime/*.h runtime/*.map \
    $(foreach layer,base kernels engine,runtime/$(layer)/*.h)))

# Dates do not show that a file was removed or renamed. So whatever gathers files also depends on this list of their
# names, which is written again when it is wrong. Every program depends on it through liblrnn.a.
FILE_LIST = $(BUILD)/files.txt
FILE_NAMES := $(sort $(wildcard runtime/*.* runtime/*/* compiler/*/*.c grammar/*.c tests/unit/*.c))
ifneq ($(shell cat $(FILE_LIST) 2>/dev/null),$(FILE_NAMES))
.PHONY: $(FILE_LIST)
endif

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/lrnnc $(BUILD)/liblrnn.a $(HEADERS)

$(BUILD)/lrnnc: $(COMPILER_OBJECTS) $(BUILD)/liblrnn.a
	$(CC) $(SANITIZERS) $(LDFLAGS) $^ $(COMPILER_LIBS) -o $@

$(FILE_LIST):
	@mkdir -p $(@D)
	@rm -f $(filter-out $(HEADERS),$(wildcard $(BUILD)/include/*.* $(BUILD)/include/*/*))
	@echo $(FILE_NAMES) > $@

$(BUILD)/liblrnn.a: $(RUNTIME_OBJECTS) $(FILE_LIST)
	rm -f $@
	$(AR) qcs $@ $(filter %.o,$^)

$(HEADERS): $(BUILD)/include/%: runtime/%
	@mkdir -p $(@D)
	cp $< $@

$(BUILD)/runtime/%.o: runtime/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(RUNTIME_CFLAGS) -c $< -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(COMPILER_CFLAGS) -c $< -o $@

clean:
	rm -rf $(BUILD)

-include $(wildcard */rules.mk compiler/*/rules.mk)
$(SOURCES_OBJECT:.o=.c) $(DIGEST_OBJECT:.o=.c): $(FILE_LIST)
-include $(RUNTIME_OBJECTS:.o=.d) $(COMPILER_OBJECTS:.o=.d)
