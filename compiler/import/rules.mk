# The program behind `lrnnc import` (docs/import.md). It stands apart, so that only it needs libcsv and SQLite.
IMPORTER_OBJECTS = $(call objects,$(wildcard compiler/import/*.c))
PROGRAMS += $(BUILD)/lrnn-import
all: $(BUILD)/lrnn-import

$(BUILD)/lrnn-import: $(IMPORTER_OBJECTS) $(BUILD)/compiler/base/cleanup.o $(BUILD)/liblrnn.a
	$(CC) $(SANITIZERS) $(LDFLAGS) $^ -lcsv -ldl $(shell pkg-config --libs sqlite3) $(COMPILER_LIBS) -o $@

$(IMPORTER_OBJECTS): COMPILER_CFLAGS := -Icompiler $(GLIB_CFLAGS) $(call package_flags,sqlite3)

-include $(IMPORTER_OBJECTS:.o=.d)
