# Installing, and source archives (docs/install.md). lrnnc finds its runtime relative to itself, so the tree can be moved.
VERSION := $(shell sed -n 's/.*define LRNNC_VERSION "\(.*\)"/\1/p' compiler/driver/driver.h)
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall dist

$(BUILD)/lrnn.pc $(BUILD)/lrnnc.1: $(BUILD)/%: packaging/%.in compiler/driver/driver.h $(BUILD)/liblrnn.a
	sed 's|@VERSION@|$(VERSION)|; s|@LIBS@|$(strip $(RUNTIME_LIBS) $(SANITIZERS))|' $< > $@

# install_into FOLDER, MODE, FILES
install_into = install -d "$(INSTALL_ROOT)/$(1)" && install -m $(2) $(3) "$(INSTALL_ROOT)/$(1)"

install: all $(BUILD)/lrnn.pc $(BUILD)/lrnnc.1
	$(call install_into,bin,755,$(BUILD)/lrnnc)
	$(call install_into,lib/lrnn,755,$(PROGRAMS))
	$(call install_into,lib/lrnn,644,$(BUILD)/liblrnn.a)
	for header in $(HEADERS:$(BUILD)/%=%); do \
	    $(call install_into,lib/lrnn/$${header%/*},644,$(BUILD)/$$header) || exit; \
	done
	$(call install_into,lib/pkgconfig,644,$(BUILD)/lrnn.pc)
	$(call install_into,share/man/man1,644,$(BUILD)/lrnnc.1)
	$(call install_into,share/doc/lrnn,644,LICENSE CHANGELOG.md)
	$(call install_into,share/doc/lrnn/docs,644,$(wildcard docs/*.md docs/*.svg))

uninstall:
	rm -rf $(foreach path,bin/lrnnc lib/lrnn lib/pkgconfig/lrnn.pc share/man/man1/lrnnc.1 share/doc/lrnn,"$(INSTALL_ROOT)/$(path)")

# The parsers are generated inside the archive's own tree, so that they name no path outside.
DIST = lrnn-$(VERSION)
STAGE = $(BUILD)/dist/$(DIST)
dist:
	rm -rf $(BUILD)/dist
	mkdir -p $(STAGE)
	git ls-files -z --error-unmatch . > $(BUILD)/dist/files
	tar -c --null -T $(BUILD)/dist/files -f $(BUILD)/dist/files.tar
	tar -x -f $(BUILD)/dist/files.tar -C $(STAGE)
	$(MAKE) -C $(STAGE) BUILD=$(SHIPPED) $(SHIPPED)/grammar/scanner.c $(SHIPPED)/grammar/schema_parser.c
	cd $(STAGE) && $(GRAMMAR_CHECKSUM) > $(SHIPPED)/checksum
	tar -c -z -f $(BUILD)/$(DIST).tar.gz -C $(BUILD)/dist $(DIST)
	rm -rf $(BUILD)/dist
