# make                              build what gets installed, under target/package
# make install, make uninstall      with PREFIX, LIBDIR, DESTDIR and STRIP
# make dist                         a relocatable tarball and a .deb, in target/dist; or make tarball, make deb
#
# See docs/install.md.

PREFIX ?= /usr/local
LIBDIR = lib
CARGO ?= cargo
PROFILE = release
STRIP ?= strip
# The scripts take these from the environment, where spaces and quotes in a path need no care.
export PREFIX LIBDIR DESTDIR CARGO PROFILE STRIP

PARTS := target/package/parts-$(PROFILE)
# Cargo runs only after a change, so that `make && sudo make install` works where root has no Rust.
CHANGED := $(shell find . -name target -prune -o -name .git -prune -o -type f -newer $(PARTS) -print -quit 2>/dev/null)

.PHONY: all install uninstall dist tarball deb changed

all: $(PARTS)

$(PARTS): $(if $(CHANGED),changed)
	@packaging/build $@

install: $(PARTS)
	@packaging/install $<

uninstall:
	@packaging/uninstall

dist: tarball deb

tarball deb: $(PARTS)
	@packaging/$@ $< target/dist
